import type { PatternId } from "./catalogue.ts";
import type { BoundJob } from "./job.ts";
import type { PatternParameters } from "./parameters.ts";

/** What a pattern usually adds to the whole job, or to each item of a stream. */
export interface Impact {
  calls: number;
  timeMs: number;
  usd: number;
}

/** Model calls for one item: how many, how many of those wait for one another, and the tokens of a reply. */
type Load = [calls: number, serial: number, replyTokens: number];

/** A loop is taken to use half of its allowance. */
const half = (allowance: unknown): number => (1 + Number(allowance)) / 2;
const inTurn = (calls: number, replyTokens: number): Load => [calls, calls, replyTokens];
const FREE: Load = [0, 0, 0];

const PROFILES: Record<PatternId, [load: (given: PatternParameters) => Load, fails: string]> = {
  "semantic-compaction": [() => inTurn(1, 400), "A summary can miss something."],
  "context-triage": [() => inTurn(1, 50), "A ranking can leave out what mattered."],
  "multi-modal-fusion": [() => FREE, "An excerpt can leave out the row that mattered."],
  "progressive-discovery": [
    ({ maxCycles }) => inTurn(half(maxCycles), 100),
    "What nothing refers to is never read.",
  ],
  "rag-pipeline": [() => inTurn(1, 300), "The passage that is needed may not be retrieved."],
  "hierarchical-retention": [() => FREE, "A wrong fact is remembered too."],
  "progress-tracking": [() => FREE, "The active item is done again from its start."],
  "failure-journal": [() => inTurn(0.2, 100), "Likeness is by words, so it misses a paraphrase."],
  "chain-of-thought": [
    ({ effort }) => inTurn(effort === "low" ? 2 : effort === "medium" ? 3 : 6, effort === "low" ? 150 : 400),
    "Nothing checks that the steps are true.",
  ],
  "complexity-based-routing": [() => inTurn(2.2, 300), "A hard item that looks easy gets a poor answer."],
  "parallel-exploration": [() => [3, 1, 400], "Branches that share a model can agree on a wrong answer."],
  "iterative-hypothesis-testing": [
    ({ maxProbes }) => inTurn(1 + half(maxProbes), 150),
    "A wrong refutation loses the true cause.",
  ],
  "prompt-chaining": [() => inTurn(2, 150), "A mistake that no check catches is passed on as fact."],
  "tool-dispatch": [() => inTurn(1, 100), "The search can miss the right tool."],
  "plan-and-execute": [
    ({ maxPlans }) => inTurn(half(maxPlans), 600),
    "A sound plan can still be the wrong one.",
  ],
  "react-loop": [
    ({ maxTurns }) => inTurn(half(maxTurns), 150),
    "New but useless calls go on until the turns run out.",
  ],
  "guardrail-sandwich": [() => inTurn(2, 50), "With no undo, an action that fails its check stands."],
  "skill-package": [() => inTurn(1, 50), "A skill's cases may not cover the item."],
  "reflection-routing": [() => inTurn(2, 100), "A wrong classification gets the wrong critic."],
  "parallel-reflection": [() => [3, 1, 150], "Critics that share a model share its blind spots."],
  "generator-critic": [
    ({ maxRounds }) => inTurn(2 * half(maxRounds), 200),
    "It is only as good as its critic.",
  ],
  "self-heal-loop": [
    ({ maxRepairs }) => inTurn(half(maxRepairs), 400),
    "A repair can satisfy the check and still be wrong.",
  ],
  "experience-replay": [
    () => inTurn(1, 150),
    "A lesson can be credited with an outcome that it did not cause.",
  ],
  "handoff-chain": [() => inTurn(2, 200), "A wrong fact that fits its schema passes."],
  "fan-out-gather": [() => inTurn(1, 200), "It ends done with gaps and conflicts, which someone must read."],
  "adversarial-review": [
    ({ maxRounds }) => [3 * half(maxRounds), 2 * half(maxRounds), 250],
    "An objection that is never dropped blocks the release.",
  ],
  "hierarchical-delegation": [() => inTurn(1, 100), "A brief that is sent back is done again whole."],
  "approval-gate": [() => FREE, "People who are asked too often stop reading."],
  "progressive-commitment": [() => FREE, "Agreeing with the old process is not being right."],
  "observability-harness": [() => FREE, "It sees a run only when it is called."],
  "blast-radius-control": [() => FREE, "An action's stated impact is taken at its word."],
};

const FIRST_TOKEN_MS = 800;
/** What a prompt holds beside the item. */
const INSTRUCTION_TOKENS = 500;

export function failureOf(id: PatternId): string {
  return PROFILES[id][1];
}

/** As if a model made every judgement, at one price and speed. */
export function impactOf(id: PatternId, parameters: PatternParameters, job: BoundJob): Impact {
  const [calls, serial, replyTokens] = PROFILES[id][0](parameters);
  const items = job.volume === "stream" ? 1 : job.volume;
  const callMs = FIRST_TOKEN_MS + (1000 * replyTokens) / job.tokensPerSecond;
  const callUsd =
    ((job.itemTokens + INSTRUCTION_TOKENS) * job.inputPrice + replyTokens * job.outputPrice) / 1e6;
  return {
    calls: Math.round(10 * items * calls) / 10,
    timeMs: Math.round(Math.ceil(items / job.concurrency) * serial * callMs),
    usd: items * calls * callUsd,
  };
}

export function sumOf(impacts: readonly Impact[]): Impact {
  const sum = (name: keyof Impact): number => impacts.reduce((total, each) => total + each[name], 0);
  return { calls: Math.round(10 * sum("calls")) / 10, timeMs: sum("timeMs"), usd: sum("usd") };
}
