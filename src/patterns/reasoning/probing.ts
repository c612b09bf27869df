import { z } from "zod";
import {
  type Attempts,
  type List,
  type RunError,
  type Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement, type Rule } from "../judgement.ts";
import { byLabel, labelled } from "../labels.ts";
import {
  type Hypothesis,
  type HypothesisFinding,
  type ProposedHypothesis,
  standing,
  withFindings,
  withProposed,
} from "./hypotheses.ts";

/** What a probe is given. `target` is the hypothesis that it should try to refute. */
export interface ProbeRequest<Task = unknown> {
  task: Task;
  target: Hypothesis;
  query: string;
}

export interface HypothesisProbe<Task = unknown, Seen = unknown> {
  description?: string;
  /** The ids of the hypotheses that it could refute; any unless set. */
  tests?: readonly string[];
  run: Rule<ProbeRequest<Task>, Seen> | Workflow<ProbeRequest<Task>, Seen>;
}

/** What a probe saw, or why it saw nothing. A probe that fails is evidence of nothing. */
export interface ProbeObservation<Seen = unknown> {
  probe: string;
  query: string;
  target: string;
  value?: Seen;
  failure?: string;
}

/** What is known so far. `standing` has the favourite first. */
export interface Inquiry<Task = unknown, Seen = unknown> {
  task: Task;
  standing: readonly Hypothesis[];
  observations: readonly ProbeObservation<Seen>[];
}

type Assessment = { findings: readonly HypothesisFinding[]; added?: readonly ProposedHypothesis[] };
type Choice = { probe: string | null; query?: string };

export interface ProbingOptions<Task, Seen> extends Pick<Attempts, "retry" | "timeout"> {
  probes: Readonly<Record<string, HypothesisProbe<Task, Seen>>>;
  /** Picks the next probe, or `null` to stop; `{}` is the runtime's model. Without it each runs once at most, the favourite's first. */
  choose?: { by?: Judge<Inquiry<Task, Seen>, Choice> };
  /** Says what an observation supports and refutes, and adds any hypothesis that it suggests. The runtime's model unless set. */
  assess?: Judge<Inquiry<Task, Seen> & { observation: ProbeObservation<Seen> & { value: Seen } }, Assessment>;
  /** What models should know of the field. */
  instructions?: string;
}

export interface State {
  task: unknown;
  hypotheses: readonly Hypothesis[];
  observations: List<ProbeObservation>;
  /** Nothing new is left to try. */
  spent?: boolean;
}

type Options = ProbingOptions<unknown, unknown>;
type Probes = [string, HypothesisProbe][];

/** A new hypothesis as a model gives it, and as code may. */
export const TOLD = z.object({ id: z.string(), statement: z.string(), prior: z.number() });
export const GIVEN = z.strictObject({ ...TOLD.shape, prior: z.number().optional() });
const FINDINGS = z.array(
  z.object({ hypothesis: z.string(), reason: z.string(), effect: z.enum(["supports", "refutes"]) }),
);

function inquiryOf({ task, hypotheses, observations }: State): Inquiry {
  return { task, standing: standing(hypotheses), observations: observations.toArray() };
}

function bearsOn({ tests }: HypothesisProbe, { id }: Hypothesis): boolean {
  return tests?.includes(id) ?? true;
}

function chooserOf(
  { choose, instructions, retry, timeout }: Options,
  probes: Probes,
): Workflow<Inquiry, Choice> {
  const inOrder = ({ standing, observations }: Inquiry): Choice => {
    const used = new Set(observations.map(({ probe }) => probe));
    for (const hypothesis of standing) {
      const next = probes.find(([label, probe]) => !used.has(label) && bearsOn(probe, hypothesis));
      if (next) return { probe: next[0] };
    }
    return { probe: null };
  };
  const by = choose ? choose.by : inOrder;
  const probe = z.enum(probes.map(([label]) => label)).nullable();
  return judgement<Inquiry, Choice>("choose", by, {
    instructions: instructionsOf(
      instructions,
      "The first standing hypothesis is the favourite. Pick the probe, and the query for it, most likely to refute the favourite or else a rival. Do not repeat one. Give null if none can tell them apart. The probes:",
      probes.map(([label, { description = label }]) => `- ${label}: ${description}`).join("\n"),
    ),
    output: z.object({ probe, query: isModel(by) ? z.string() : z.string().optional() }),
    stream: false,
    retry,
    timeout,
  });
}

function assessmentOf({ assess, instructions, retry, timeout }: Options): Workflow<State, State> {
  const assessor = judgement("assess", assess as Judge<Inquiry, Assessment>, {
    instructions: instructionsOf(
      instructions,
      "Say what the new observation means for the standing hypotheses, by their ids. It refutes one only if the two cannot both be true. Leave out any on which it has no bearing. Add a hypothesis only if none of these explains it.",
    ),
    output: isModel(assess)
      ? z.object({ findings: FINDINGS, added: z.array(TOLD) })
      : z.strictObject({ findings: FINDINGS, added: z.array(GIVEN).optional() }),
    stream: false,
    retry,
    timeout,
  });
  return workflow<State>("weigh")
    .child("assessed", assessor, {
      input: ({ input }) => {
        const { observations, ...rest } = inquiryOf(input);
        return { ...rest, observations: observations.slice(0, -1), observation: observations.at(-1) };
      },
    })
    .validate("known", {
      of: "assessed",
      check: ({ findings, added = [] }, { input }) => {
        const ids = new Set([...input.hypotheses, ...added].map(({ id }) => id));
        return findings.flatMap(({ hypothesis }) =>
          ids.has(hypothesis) ? [] : `No hypothesis has the id ${JSON.stringify(hypothesis)}.`,
        );
      },
      rework: isModel(assess) ? { to: "assessed", max: 2 } : undefined,
    })
    .done(
      ({ input, assessed: { findings, added = [] } }): State => ({
        ...input,
        hypotheses: withFindings(
          withProposed(input.hypotheses, added),
          findings,
          input.observations.length - 1,
        ),
      }),
      { evidence: "caller" },
    );
}

/** Chooses one probe, runs it, and weighs what it saw. */
export function roundOf(settings: Settings, options: Options): Workflow<State, State> {
  settings.only(options.choose ?? {}, ["by"], "the settings of choose");
  const probes = labelled(settings, options.probes, "probes");
  for (const [label, probe] of probes) {
    settings.only(probe, ["description", "tests", "run"], `the settings of "${label}"`);
    if (isModel(probe.run)) settings.refuse(`the probe "${label}" must run a function or a workflow.`);
    if (!Array.isArray(probe.tests ?? [])) settings.refuse(`the tests of "${label}" must be a list of ids.`);
  }
  const { retry, timeout } = options;
  type Aimed = { state: State; probe: string; query: string; target: Hypothesis };
  const runs = byLabel(probes, ({ run }, label) =>
    workflow<ProbeRequest>(label)
      .child("seen", judgement(label, run, { instructions: "", retry, timeout }))
      .done(({ seen }): Pick<ProbeObservation, "value" | "failure"> => ({ value: seen }), {
        evidence: "caller",
      }),
  );
  const probing = workflow<Aimed>("probing")
    .route("seen", ({ input }) => input.probe, runs, {
      input: ({ input: { state, target, query } }) => ({ task: state.task, target, query }),
      onError: ({ message }: RunError) => ({ failure: message }),
    })
    .step(
      "noted",
      ({ input: { state, probe, query, target }, seen }): State => ({
        ...state,
        observations: state.observations.append({ probe, query, target: target.id, ...seen }),
      }),
    )
    .route(
      "weighed",
      ({ seen }) => (seen.failure === undefined ? "observed" : "failed"),
      { observed: assessmentOf(options), failed: ({ noted }) => noted },
      { input: ({ noted }) => noted },
    )
    .done(({ weighed }) => weighed, { evidence: "caller" });
  const aim = ({
    input,
    choice: { probe, query = "" },
  }: {
    input: State;
    choice: Choice;
  }): Aimed | undefined => {
    const chosen = probes.find(([label]) => label === probe);
    const rivals = standing(input.hypotheses);
    const target = chosen && (rivals.find((each) => bearsOn(chosen[1], each)) ?? rivals[0]);
    // Seeing the same thing twice is not more evidence.
    const repeats = input.observations
      .toArray()
      .some((past) => past.probe === probe && past.query === query && past.failure === undefined);
    return chosen && target && !repeats ? { state: input, probe: chosen[0], query, target } : undefined;
  };
  return workflow<State>("round")
    .child("choice", chooserOf(options, probes), { input: ({ input }) => inquiryOf(input) })
    .route(
      "next",
      (scope) => (aim(scope) ? "probe" : "stop"),
      { probe: probing, stop: ({ input }): State => ({ ...input, spent: true }) },
      { input: (scope) => aim(scope) as Aimed },
    )
    .done(({ next }) => next, { evidence: "caller" });
}
