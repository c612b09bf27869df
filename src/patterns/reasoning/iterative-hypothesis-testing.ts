import { z } from "zod";
import { type Budget, List, Settings, type Workflow, workflow } from "../../index.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";
import { giveUp, type OtherwiseOptions, otherwiseOf } from "../otherwise.ts";
import { type Hypothesis, type ProposedHypothesis, standing, winnerOf, withProposed } from "./hypotheses.ts";
import { GIVEN, type ProbeObservation, type ProbingOptions, roundOf, type State, TOLD } from "./probing.ts";

export interface HypothesisTestingOptions<Task, Seen> extends ProbingOptions<Task, Seen>, OtherwiseOptions {
  /** Gives the first hypotheses. It is the runtime's model unless set. */
  propose?: Judge<Task, readonly ProposedHypothesis[]>;
  /** The most probes; 8 unless set. */
  maxProbes?: number;
  budget?: Budget;
}

export type HypothesisTestingResult<Seen = unknown> = {
  hypotheses: readonly Hypothesis[];
  observations: readonly ProbeObservation<Seen>[];
} & (
  | { status: "confirmed"; winner: Hypothesis }
  /** A person chose among the rivals. */
  | { status: "chosen"; winner: Hypothesis; by?: string }
  /** `none` stands, or with `otherwise: "return"` some still do. */
  | { status: "none" | "undecided"; winner?: undefined }
);

type Options = HypothesisTestingOptions<unknown, unknown>;
type Result = HypothesisTestingResult;

const OPTIONS = ["propose", "probes", "choose", "assess", "instructions", "maxProbes", "otherwise", "review"];

/** A person approves the favourite, or edits `winner` to name a rival. */
function referral({ review }: Options): Workflow<Result, Result> {
  const rivalsIn = ({ input }: { input: Result }): Hypothesis[] => standing(input.hypotheses);
  return workflow<Result>("referral")
    .step("question", (scope): { winner: string } => {
      const rivals = rivalsIn(scope);
      return { winner: rivals[0]?.id ?? "", ...{ rivals, observations: scope.input.observations } };
    })
    .validate("stands", {
      of: "question",
      check: ({ winner }, scope) =>
        rivalsIn(scope).some(({ id }) => id === winner) || [
          `${JSON.stringify(winner)} is not one of the rivals.`,
        ],
    })
    .review("person", { of: "question", ...review, edit: z.looseObject({ winner: z.string() }) })
    .done((scope): Result => {
      const winner = rivalsIn(scope).find(({ id }) => id === scope.question.winner) as Hypothesis;
      return { ...scope.input, status: "chosen", winner, by: scope.person.by };
    });
}

function resultOf({ hypotheses, observations }: State): Result {
  const record = { hypotheses, observations: observations.toArray() };
  const winner = winnerOf(hypotheses);
  if (winner) return { ...record, status: "confirmed", winner };
  return { ...record, status: standing(hypotheses).length === 0 ? "none" : "undecided" };
}

/** Probes rival explanations until one alone stands. Rivals that are left at the end go to a person. */
export function iterativeHypothesisTesting<Task = string, Seen = unknown>(
  name: string,
  given: HypothesisTestingOptions<Task, Seen>,
): Workflow<Task, HypothesisTestingResult<Seen>> {
  const settings = new Settings(`The Iterative Hypothesis Testing "${String(name)}"`);
  settings.only(given, [...OPTIONS, "retry", "timeout", "budget"]);
  const options = given as Options;
  const { propose, instructions, retry, timeout, budget } = options;
  const max = settings.count(options.maxProbes ?? 8, "maxProbes");
  const proposer = judgement("propose", propose, {
    instructions: instructionsOf(
      instructions,
      "List the rival explanations of the task, the dull ones too. Give each a short id, a statement that evidence could refute, and its prior probability.",
    ),
    prompt: (task) => JSON.stringify({ task }),
    output: z
      .array(isModel(propose) ? TOLD : GIVEN)
      .min(1)
      .refine((all) => new Set(all.map(({ id }) => id)).size === all.length, "two hypotheses have one id"),
    stream: false,
    retry,
    timeout,
  });
  const undecided = {
    review: referral(options),
    return: ({ result }: { result: Result }): Result => result,
    end: ({ result }: { result: Result }): Result =>
      giveUp(
        `"${name}" has no winner. These still stand: ${standing(result.hypotheses)
          .map(({ id }) => id)
          .join(", ")}.`,
        result,
      ),
  }[otherwiseOf(settings, options, "review")];

  return workflow<unknown>(name, { pattern: "iterative-hypothesis-testing", budget })
    .child("proposed", proposer)
    .loop(
      "rounds",
      ({ input, proposed }): State => ({
        task: input,
        hypotheses: withProposed([], proposed),
        observations: List.of(),
      }),
      roundOf(settings, options),
      {
        until: (state) =>
          state.spent === true || state.observations.length >= max || resultOf(state).status !== "undecided",
        max,
      },
    )
    .step("result", ({ rounds }) => resultOf(rounds))
    .route(
      "outcome",
      ({ result }) => (result.status === "undecided" ? "undecided" : "decided"),
      { decided: ({ result }) => result, undecided },
      { input: ({ result }) => result },
    )
    .done(({ outcome }) => outcome, { evidence: "caller" }) as Workflow<Task, HypothesisTestingResult<Seen>>;
}
