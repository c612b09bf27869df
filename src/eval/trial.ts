import type { Score } from "./score.ts";

/** How a trial can come out. `wrong` and `scorer_error` are runs that ended `done`; `invalid_input` never ran. */
export const OUTCOMES = [
  "accepted",
  "wrong",
  "scorer_error",
  "waiting",
  "failed",
  "denied",
  "exhausted",
  "cancelled",
  "unknown",
  "invalid_input",
] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** One run of one case by one variant, and its scores. */
export interface Trial<Input = unknown, Output = unknown, Expected = unknown> {
  case: string;
  line?: number;
  variant: string;
  /** From 1. */
  repeat: number;
  outcome: Outcome;
  /** Why it was not accepted. */
  reason?: string;
  /** Absent if the workflow refused the input. */
  run?: string;
  input: Input;
  expected?: Expected;
  output?: Output;
  /** Empty unless the run ended `done`. */
  scores: Record<string, Score>;
  /** Null if any call went to a model whose price is not known. */
  usd: number | null;
  /** What the runs of its scorers cost. */
  scoringUsd: number | null;
  tokens: number;
  /** The models that it called. */
  models: string[];
  latencyMs: number;
  /** An earlier eval with the same key had begun the run. */
  reused: boolean;
}

/** A sum of costs, which is unknown if any of them is. */
export function totalUsd(costs: readonly (number | null)[]): number | null {
  let microUsd = 0;
  for (const usd of costs) {
    if (usd === null) return null;
    microUsd += Math.round(usd * 1e6);
  }
  return microUsd / 1e6;
}
