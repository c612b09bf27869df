import { z } from "zod";
import {
  type Attempts,
  type Budget,
  type Duration,
  KeelsonError,
  List,
  quorum,
  type RunError,
  type Schema,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { embed } from "../embed.ts";
import { instructionsOf } from "../instructions.ts";
import { type Judge, judgement } from "../judgement.ts";
import { giveUp, type OtherwiseOptions, otherwiseOf } from "../otherwise.ts";
import { type Critic, type CritiqueIssue, critic, type Rubric, spellBlockers } from "./critique.ts";
import {
  type Caution,
  type Drafting,
  type DraftingRound,
  type DraftingStop,
  proposalIn,
  standingDraft,
  withCritique,
  withDraft,
} from "./drafting.ts";

/** What a generator is given. After the first round it has its last draft, and what was wrong with it. */
export interface DraftRequest<Task = unknown, Draft = unknown> {
  task: Task;
  round: number;
  previous?: Draft;
  issues: readonly CritiqueIssue[];
}

export interface GeneratorCriticOptions<Task, Draft>
  extends OtherwiseOptions,
    Pick<Attempts, "retry" | "timeout"> {
  /** Each of the two is the runtime's model unless set. */
  generator?: Judge<DraftRequest<Task, Draft>, Draft>;
  critic?: Critic<Task, Draft>;
  /** For a model that generates. */
  instructions?: string;
  /** For a model that criticises. */
  rubric?: Rubric;
  /** The schema of a draft, whoever writes it. Without it a model writes text. */
  output?: Schema<unknown, Draft>;
  /** The least score that is accepted. */
  threshold?: number;
  /** The most drafts that the critic sees; 3 unless set. */
  maxRounds?: number;
  /** The time for all rounds together. It does not count a person's review. */
  within?: Duration;
  /** No draft may rank below the one before it. `toward` tells a model which way is safe, as in "higher urgency". */
  bias?: { rank: (draft: Draft) => number; toward?: string };
  budget?: Budget;
}

export interface GeneratorCriticResult<Draft> {
  /** `accepted` by the critic or `approved` by a person. `unaccepted` comes only with `otherwise: "return"`. */
  status: "accepted" | "approved" | "unaccepted";
  draft: Draft;
  rounds: readonly DraftingRound<Draft>[];
  /** Why the critic accepted nothing, and the error if that was a `failure`. */
  stopped?: DraftingStop;
  error?: RunError;
  approvedBy?: string;
}

type Move = Workflow<Drafting, Drafting>;
type Result = GeneratorCriticResult<unknown>;

const OPTIONS = [
  "generator",
  "critic",
  "instructions",
  "rubric",
  "output",
  "threshold",
  "maxRounds",
  "within",
];
const MORE_OPTIONS = ["bias", "otherwise", "review", "retry", "timeout", "budget"];
const REASONS: Record<DraftingStop, string> = {
  rounds: "its rounds ran out",
  oscillation: "a draft that had been turned down came back",
  overruled: "the next draft was less cautious",
  deadline: "its time ran out",
  failure: "a step failed",
};

function cautionOf(
  settings: Settings,
  bias: GeneratorCriticOptions<unknown, unknown>["bias"],
): Caution | undefined {
  if (bias === undefined) return undefined;
  settings.only(bias, ["rank", "toward"], "the bias's settings");
  const rank = settings.function(bias.rank, "bias.rank");
  return (draft) => {
    const value = rank(draft);
    // Every comparison with NaN is false, which would let any draft through.
    if (Number.isFinite(value)) return value;
    throw new KeelsonError("invalid_option", `bias.rank must give a number, and gave ${String(value)}.`);
  };
}

/** A move whose failure stops the rounds and keeps the drafts so far. */
function surviving(move: Move): Move {
  const stop = (error: RunError, { input }: { input: Drafting }): Drafting => ({
    ...input,
    stopped: "failure",
    error,
  });
  return workflow<Drafting>(move.name)
    .child("moved", move, { onError: stop, onExhausted: stop })
    .done(({ moved }) => moved, { evidence: "caller" });
}

/** A move that races the deadline. A time budget would end the whole scope, and the drafts with it. */
function timed(move: Move): Move {
  const late = workflow<Drafting>("late")
    .sleep("deadline", ({ input }) => new Date(input.deadline ?? 0))
    .done(({ input }): Drafting => ({ ...input, stopped: "deadline" }));
  return workflow<Drafting>(move.name)
    .parallel("race", { move, late }, { join: quorum(1) })
    .done(
      ({ input, race }): Drafting => {
        const error = race.missing.find((branch) => branch.error)?.error;
        return race.results.move ?? race.results.late ?? { ...input, stopped: "failure", error };
      },
      { evidence: "caller" },
    );
}

function explain({ stopped = "rounds", rounds, error }: Result): string {
  const last = rounds.at(-1)?.critique;
  return `No draft was accepted: ${REASONS[stopped]}. ${error?.message ?? (last ? spellBlockers(last) : "")}`.trim();
}

function referral(options: GeneratorCriticOptions<unknown, unknown>): Workflow<Result, Result> {
  const edit = options.output && z.object({ draft: embed(options.output), why: z.string().default("") });
  return workflow<Result>("referral")
    .step("referred", ({ input }) => ({ draft: input.draft, why: explain(input) }))
    .review("person", { of: "referred", ...options.review, edit })
    .done(
      ({ input, referred, person }): Result => ({
        ...input,
        status: "approved",
        draft: referred.draft,
        approvedBy: person.by,
      }),
    );
}

/** Writes a draft, has a critic judge it, and writes again until the critic passes one. */
export function generatorCritic<Task = string, Draft = string>(
  name: string,
  given: GeneratorCriticOptions<Task, Draft> = {},
): Workflow<Task, GeneratorCriticResult<Draft>> {
  const settings = new Settings(`The Generator-Critic "${String(name)}"`);
  settings.only(given, [...OPTIONS, ...MORE_OPTIONS]);
  const options = given as GeneratorCriticOptions<unknown, unknown>;
  const { output, bias, rubric, threshold, retry, timeout, budget } = options;
  const maxRounds = settings.count(options.maxRounds ?? 3, "maxRounds");
  const withinMs = settings.duration(options.within, "within");
  const otherwise = otherwiseOf(settings, options, "end");
  const caution = cautionOf(settings, bias);
  const leaning =
    bias?.toward && `The two errors do not cost the same. When in doubt, err toward ${bias.toward}.`;

  const generator = judgement("generator", options.generator, {
    instructions: instructionsOf(
      options.instructions ?? "Do the task.",
      "If there is a previous draft, mend each of its issues. Answer with the whole new draft and nothing else.",
      leaning,
    ),
    output,
    retry,
    timeout,
  });
  const judge = critic("critic", {
    by: options.critic,
    instructions: leaning && `${leaning} Never ask for a change the other way.`,
    proposes: bias && output,
    rubric,
    threshold,
    retry,
    timeout,
  });

  const criticise = workflow<Drafting>("criticise")
    .child("critique", judge, { input: ({ input: { task, draft } }) => ({ task, draft }) })
    .done(({ input, critique }) => withCritique(input, critique), { evidence: "caller" });
  const adopt = workflow<Drafting>("adopt")
    .step("draft", ({ input }) => proposalIn(input, caution)?.draft, { output })
    .done(({ input, draft }) => withDraft(input, draft, caution));
  const rewrite = workflow<Drafting>("rewrite")
    .child("draft", generator, {
      input: ({ input: { task, draft, rounds } }) => ({
        task,
        round: rounds.length + 1,
        previous: draft,
        issues: rounds.at(-1)?.critique.issues ?? [],
      }),
    })
    .done(({ input, draft }) => withDraft(input, draft, caution), { evidence: "caller" });
  // In a race, a move that failed outright would leave the run waiting for the deadline.
  const guarded = (move: Move): Move =>
    withinMs !== undefined ? timed(surviving(move)) : otherwise === "end" ? move : surviving(move);
  const nextMove = ({ seen }: { seen: Drafting }): "stop" | "adopt" | "rewrite" => {
    if (seen.stopped) return "stop";
    const more = seen.rounds.length < maxRounds;
    // Under a bias even the last critique's proposal is taken up, so that a person is handed the safer draft.
    if (proposalIn(seen, caution) && (more || caution)) return "adopt";
    return more ? "rewrite" : "stop";
  };
  const round = workflow<Drafting>("round")
    .child("seen", guarded(criticise))
    .route(
      "next",
      nextMove,
      {
        stop: ({ seen }) => seen,
        adopt: otherwise === "end" ? adopt : surviving(adopt),
        rewrite: guarded(rewrite),
      },
      { input: ({ seen }) => seen },
    )
    .done(({ next }) => next, { evidence: "caller" });

  const resultOf = ({ rounds: state }: { rounds: Drafting }): Result => {
    const { stopped = "rounds", error } = state;
    const work = { draft: standingDraft(state, caution), rounds: state.rounds.toArray() };
    if (stopped === "accepted") return { status: "accepted", ...work };
    return { status: "unaccepted", ...work, stopped, ...(error && { error }) };
  };
  const unaccepted = {
    end: ({ result }: { result: Result }): Result => giveUp(`"${name}": ${explain(result)}`, result),
    return: ({ result }: { result: Result }): Result => result,
    review: referral(options),
  }[otherwise];

  return workflow<unknown>(name, { pattern: "generator-critic", budget })
    .step("deadline", (_, context) => (withinMs === undefined ? undefined : context.now() + withinMs))
    .child("first", generator, {
      input: ({ input }) => ({ task: input, round: 1, issues: [] }),
      budget: withinMs === undefined ? undefined : { time: withinMs },
    })
    .loop(
      "rounds",
      ({ input, first, deadline }): Drafting => ({ task: input, draft: first, rounds: List.of(), deadline }),
      round,
      { until: ({ stopped, rounds }) => stopped !== undefined || rounds.length >= maxRounds, max: maxRounds },
    )
    .step("result", resultOf)
    .route(
      "outcome",
      ({ result }) => (result.status === "accepted" ? "accepted" : "unaccepted"),
      { accepted: ({ result }) => result, unaccepted },
      { input: ({ result }) => result },
    )
    .done(({ outcome }) => outcome, { evidence: "caller" }) as Workflow<Task, GeneratorCriticResult<Draft>>;
}
