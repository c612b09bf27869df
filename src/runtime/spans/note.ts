import type { Fault } from "../../core/ref.ts";
import { usageOf } from "../../executor/meter.ts";
import type { TraceEvent } from "../../ports/host.ts";
import type { CallPlan, CallUse } from "../../ports/model.ts";
import type { Span } from "./span.ts";

export function errorOf({ name, message, code }: Fault): Span["error"] {
  return { name, message, code };
}

function noteAttempt(span: Span, event: TraceEvent): void {
  switch (event.type) {
    case "budget.reserved":
      if (event.call)
        span.modelCalls.push({
          model: (event.call as CallPlan).model,
          attempt: event.attempt,
          startedAt: event.at,
        });
      return;
    case "attempt.succeeded":
      span.error = event.fault && errorOf(event.fault);
      if (span.kind === "step" || span.kind === "done") span.output = event.value ?? span.output;
      break;
    case "attempt.failed":
      span.error = errorOf(event.fault);
      span.failures++;
      break;
    case "attempt.lost":
      span.failures++;
      break;
    case "attempt.paused":
    case "task.withdrawn":
      break;
    default:
      return;
  }
  const spent = usageOf(event.spent);
  for (const name of ["tokens", "usd", "calls", "bytes"] as const) span.usage[name] += spent[name];
  const reported = ("calls" in event ? event.calls : undefined) as (CallUse | null)[] | undefined;
  for (const [index, call] of span.modelCalls.filter(({ attempt }) => attempt === event.attempt).entries()) {
    call.endedAt = event.at;
    call.use = reported?.[index] ?? undefined;
  }
}

function noteReview(span: Span, event: TraceEvent): void {
  if (event.type === "review.opened") span.review = { digest: event.digest, outcome: "open" };
  if (span.review?.outcome !== "open") return;
  if (event.type === "review.closed") span.review.outcome = event.reason;
  if (event.type !== "review.answered" && event.type !== "review.edited") return;
  const outcome = event.type === "review.edited" ? "edited" : event.answer === "deny" ? "denied" : "approved";
  span.review = { digest: span.review.digest, outcome, by: event.by, note: event.note };
}

const EFFECT_OUTCOMES = {
  "effect.cleared": "intended",
  "effect.confirmed": "confirmed",
  "effect.rejected": "rejected",
  "effect.unknown": "unknown",
  "effect.abandoned": "abandoned",
} as const;

function noteEffect(span: Span, event: TraceEvent): void {
  if (event.type === "effect.intended") {
    const guards = event.passes.map(({ guard }) => guard);
    span.effect = { key: event.key, digest: event.digest, outcome: "intended", sends: 0, guards };
  }
  if (!span.effect) return;
  if (event.type === "effect.sending") span.effect.sends++;
  if (event.type in EFFECT_OUTCOMES)
    span.effect.outcome = EFFECT_OUTCOMES[event.type as keyof typeof EFFECT_OUTCOMES];
  if (event.type === "effect.confirmed") span.output = event.value;
}

/** Writes what an event says about a node into its open span. */
export function note(span: Span, event: TraceEvent): void {
  if (event.type === "node.completed" || event.type === "node.replayed") span.output = event.value;
  if (event.type === "node.routed") span.route = event.label;
  if (event.type === "review.edit_refused") span.error = errorOf(event.fault);
  noteAttempt(span, event);
  noteReview(span, event);
  noteEffect(span, event);
}
