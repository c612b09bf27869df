import { starve } from "./budgets.ts";
import type { Decision } from "./decision.ts";
import { concludeLookup, concludeSend } from "./effects.ts";
import type { Outcome } from "./inputs.ts";
import { concludeTask } from "./nodes.ts";
import { known } from "./plan.ts";
import { endingOf, MAX_LOSSES, retryDelayMs, tooManyLosses } from "./retries.ts";
import { goWrong } from "./routes.ts";
import { nodeOf, type Scope, visitOf } from "./state.ts";

/** Records the end of the running attempt and acts on it. `outcome` is absent if it was lost. */
export function concludeAttempt(decision: Decision, scope: Scope, attempt: number, outcome?: Outcome): void {
  const visit = visitOf(scope);
  const { role, reserved } = known(visit.task, "a running task");
  const node = nodeOf(decision.plan, scope);
  const wasInFlight = visit.effect?.inFlight === true;
  const ended = { scope: scope.id, attempt, spent: outcome?.spent ?? reserved, calls: outcome?.calls };

  if (outcome?.kind === "paused") {
    decision.emit({ type: "attempt.paused", ...ended });
    if ("envelope" in outcome) starve(decision, scope, outcome.envelope, outcome.reason, { role });
    else
      decision.emit({
        type: "task.scheduled",
        scope: scope.id,
        role,
        notBefore: outcome.turnAt,
        booked: true,
      });
    return;
  }
  if (!outcome) decision.emit({ type: "attempt.lost", ...ended });
  else if (outcome.kind === "failed")
    decision.emit({
      type: "attempt.failed",
      ...ended,
      fault: outcome.fault,
      unsent: (wasInFlight && outcome.unsent) || undefined,
    });
  else decision.emit(Object.assign({ type: "attempt.succeeded" as const }, ended, outcome.result));

  if (node.kind === "effect" && role === "send") {
    concludeSend(decision, scope, node, wasInFlight, outcome);
  } else if (node.kind === "effect" && role === "lookup") {
    concludeLookup(decision, scope, node, outcome);
  } else if (!outcome) {
    if (visit.losses < MAX_LOSSES) decision.schedule(scope, role);
    else goWrong(decision, scope, tooManyLosses(visit));
  } else if (outcome.kind === "succeeded") {
    concludeTask(decision, scope, role, outcome.result);
  } else {
    const delayMs = retryDelayMs(node, visit, outcome);
    if (delayMs === undefined) goWrong(decision, scope, endingOf(outcome.fault));
    else decision.schedule(scope, role, delayMs);
  }
}
