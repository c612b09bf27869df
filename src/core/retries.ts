import type { Outcome } from "./inputs.ts";
import type { PlanNode } from "./plan.ts";
import { type Failure, type Fault, failure } from "./ref.ts";
import type { Visit } from "./state.ts";

/** Lost attempts cost no retries, but a task that kills its worker every time must stop somewhere. */
export const MAX_LOSSES = 25;

const EXHAUSTING = new Set<unknown>([
  "budget_exhausted",
  "output_limit",
  "context_overflow",
  "repairs_exhausted",
]);

export type Failed = Extract<Outcome, { kind: "failed" }>;

/** How long to wait before trying a failed task again, or nothing if it may not be. */
export function retryDelayMs({ retry }: PlanNode, visit: Visit, outcome: Failed): number | undefined {
  if (!retry || !outcome.retryable || visit.failures >= retry.attempts) return undefined;
  const backoffMs = Math.min(retry.delayMs * retry.factor ** (visit.failures - 1), retry.maxDelayMs) || 0;
  return Math.ceil(outcome.retryAfterMs ?? backoffMs * (1 + (outcome.jitter ?? 0) / 4));
}

export function endingOf(fault: Fault): Failure {
  if (EXHAUSTING.has(fault.code)) return { status: "exhausted", fault };
  return { status: fault.code === "unauthorized" ? "denied" : "failed", fault };
}

export function tooManyLosses(visit: Visit): Failure {
  return failure("failed", "attempts_lost", `Its worker died or stalled ${visit.losses} times.`, visit.id);
}
