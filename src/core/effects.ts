import type { Decision } from "./decision.ts";
import type { PassRecord, ReceiptSource, TaskResult } from "./events.ts";
import { precedentOf } from "./forks.ts";
import { openReview } from "./guards.ts";
import { type Answer, type Conclusion, type Refusal, STALE } from "./inputs.ts";
import { type EffectNode, known, positionOf } from "./plan.ts";
import { type Failure, failure } from "./ref.ts";
import { endingOf, MAX_LOSSES, retryDelayMs, tooManyLosses } from "./retries.ts";
import { goWrong } from "./routes.ts";
import { endIfSettled, stopScope, withdrawTask } from "./scopes.ts";
import { type Effect, flowOf, type Scope, scopeAround, timekeeperOf, visitOf } from "./state.ts";

/** A request may still be on its way when its sender dies, so a look-up that finds nothing is repeated. */
const LOOKUP_DELAYS_MS = [0, 200, 800];

function effectOf(scope: Scope): Effect {
  return known(visitOf(scope).effect, "a visit's effect");
}

/** Records the intent to send, once each required guard is found to have passed this very digest. */
export function intend(decision: Decision, scope: Scope, node: EffectNode, result: TaskResult): void {
  const flow = flowOf(decision.plan, scope);
  const digest = known(result.digest, "a digest");
  const passes: PassRecord[] = [];
  for (const guard of node.requires) {
    const pass = scope.passes?.[positionOf(flow, guard)];
    if (pass?.record.digest !== digest || pass.spentOn !== undefined) {
      const message = `"${node.name}" was not sent: it has no unspent pass from "${guard}" for the digest ${digest}.`;
      stopScope(decision, scope, failure("failed", "guard_missing", message, visitOf(scope).id));
      return;
    }
    passes.push(pass.record);
  }
  const precedent = precedentOf(decision, scope, node, digest);
  if (precedent === "ask") {
    openReview(decision, scope, node, { digest });
    return;
  }
  if (precedent?.receipt) {
    const { key, receipt } = precedent;
    decision.emit({ type: "effect.intended", scope: scope.id, key, digest, passes });
    decision.emit({ type: "effect.confirmed", scope: scope.id, key, ...receipt, reused: true });
    decision.proceed(scope);
    return;
  }
  const { key, resource, idempotent } = result;
  decision.emit({
    type: "effect.intended",
    scope: scope.id,
    key: known(key, "a key"),
    digest,
    passes,
    resource,
    idempotent,
  });
  if (resource === undefined) decision.schedule(scope, "send");
}

/** The last word before the call. Committing it is also the check that the sender still owns the run. */
export function permitSend(decision: Decision, scope: Scope, attempt: number): Refusal | undefined {
  const { task, effect } = visitOf(scope);
  if (task?.role !== "send" || effect?.inFlight || scope.stopping) return STALE;
  for (let at: Scope | undefined = scope; at; at = timekeeperOf(decision.state, at)) {
    if (!at.waits && (at.deadline ?? Infinity) <= decision.now)
      return { code: "budget_exhausted", message: "Its time has run out." };
  }
  decision.emit({ type: "effect.sending", scope: scope.id, attempt });
  return undefined;
}

/** Acts on the end of a send. `outcome` is absent if the attempt was lost. */
export function concludeSend(
  decision: Decision,
  scope: Scope,
  node: EffectNode,
  wasInFlight: boolean,
  outcome?: Conclusion,
): void {
  const visit = visitOf(scope);
  if (outcome?.kind === "succeeded") {
    confirm(decision, scope, "response", outcome.result);
    return;
  }
  if (wasInFlight && !outcome?.unsent) {
    const lost = failure("failed", "worker_lost", "Its worker died or stalled while sending.", visit.id);
    decision.emit({ type: "effect.doubted", scope: scope.id, fault: outcome?.fault ?? lost.fault });
  }
  const { doubt, idempotent } = effectOf(scope);
  const delayMs = outcome ? retryDelayMs(node, visit, outcome) : visit.losses < MAX_LOSSES ? 0 : undefined;
  if (delayMs !== undefined && !scope.stopping && (!doubt || idempotent))
    decision.schedule(scope, "send", delayMs);
  // A later attempt's rejection says nothing about an earlier one, so doubt outlives it.
  else if (doubt) investigate(decision, scope, node);
  else reject(decision, scope, outcome ? endingOf(outcome.fault) : tooManyLosses(visit));
}

/** Acts on the end of a look-up. `outcome` is absent if the attempt was lost. */
export function concludeLookup(
  decision: Decision,
  scope: Scope,
  node: EffectNode,
  outcome?: Conclusion,
): void {
  const result = outcome?.kind === "succeeded" ? outcome.result : undefined;
  if (result?.label === "found") {
    confirm(decision, scope, "lookup", result);
  } else if (result?.label === "never") {
    const visit = visitOf(scope);
    const { key, doubt } = effectOf(scope);
    const fault = known(doubt, "a doubt");
    decision.emit({ type: "effect.cleared", scope: scope.id, key, source: "lookup" });
    const mayRetry = visit.failures < (node.retry?.attempts ?? 1) && visit.losses < MAX_LOSSES;
    if (mayRetry && !scope.stopping) decision.schedule(scope, "send");
    else reject(decision, scope, { status: "failed", fault });
  } else {
    investigate(decision, scope, node);
  }
}

function investigate(decision: Decision, scope: Scope, node: EffectNode): void {
  const visit = visitOf(scope);
  const effect = effectOf(scope);
  if (effect.waiting !== undefined) return;
  const delayMs = node.looksUp && visit.losses <= MAX_LOSSES ? LOOKUP_DELAYS_MS[effect.lookups] : undefined;
  if (delayMs !== undefined) decision.schedule(scope, "lookup", delayMs);
  else
    decision.emit({
      type: "effect.unknown",
      scope: scope.id,
      key: effect.key,
      id: `${visit.id}:${effect.unknowns + 1}`,
    });
}

function confirm(
  decision: Decision,
  scope: Scope,
  source: ReceiptSource,
  result: TaskResult,
  by?: string,
): void {
  const { key } = effectOf(scope);
  withdrawTask(decision, scope);
  decision.emit({ type: "effect.confirmed", scope: scope.id, key, source, value: result.value, by });
  if (scope.stopping) endIfSettled(decision, scope);
  // It did happen, so no error route may treat it as if it had not.
  else if (result.fault) stopScope(decision, scope, { status: "failed", fault: result.fault });
  else decision.proceed(scope);
}

function reject(decision: Decision, scope: Scope, ending: Failure): void {
  decision.emit({ type: "effect.rejected", scope: scope.id, key: effectOf(scope).key, fault: ending.fault });
  goWrong(decision, scope, ending);
}

/** A receipt from an attempt that had been given up on settles the effect, unless another is in flight. */
export function settleByLateReceipt(
  decision: Decision,
  scope: Scope,
  attempt: number,
  result: TaskResult,
): void {
  const { effect, task } = visitOf(scope);
  if (effect?.sends.includes(attempt) && (!effect.inFlight || task?.attempt === attempt)) {
    confirm(decision, scope, "response", result);
  }
}

export function resolveUnknown(
  decision: Decision,
  answer: Extract<Answer, { type: "resolve" }>,
): Refusal | undefined {
  const { id, resolution, by, note, value } = answer;
  const scope = scopeAround(decision.state, id);
  const effect = scope?.visit?.effect;
  if (!scope || effect?.waiting !== id) return { code: "not_open", message: "It is not an unknown effect." };
  withdrawTask(decision, scope);
  decision.emit({ type: "effect.resolved", scope: scope.id, id, resolution, by, note });
  if (resolution === "happened") {
    confirm(decision, scope, "person", { value }, by);
  } else if (resolution === "absent") {
    decision.emit({ type: "effect.cleared", scope: scope.id, key: effect.key, source: "person" });
    if (scope.stopping) reject(decision, scope, scope.stopping);
    else decision.schedule(scope, "send");
  } else {
    decision.emit({ type: "effect.abandoned", scope: scope.id, key: effect.key });
    const message = `${by} gave up on the effect with the key ${effect.key}. It may or may not have happened.`;
    stopScope(decision, scope, failure("unknown", "effect_abandoned", message, visitOf(scope).id), by);
  }
  return undefined;
}
