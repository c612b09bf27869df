import { starve } from "./budgets.ts";
import type { Decision } from "./decision.ts";
import { envelopeOf, narrower, shortfall } from "./envelope.ts";
import { known, type Limits } from "./plan.ts";
import { type Ending, type Failure, failure, type Ref } from "./ref.ts";
import { parentOf, type Scope } from "./state.ts";
import { accountedFor, UNDO_FAILED } from "./undo.ts";

export interface Opening {
  id: string;
  flow: number;
  input?: Ref;
  branch?: number;
  undoes?: string;
  budget?: Limits;
}

/** Opens a child. One whose envelope does not fit in its parent's ends `exhausted`, or waits. */
export function openScope(
  decision: Decision,
  parent: Scope,
  { id, flow, input, branch, undoes, budget }: Opening,
): void {
  const own = decision.plan.flows[flow]?.budget;
  const limits = budget || own ? narrower(budget, own) : undefined;
  const short = limits && shortfall(decision.state, parent, limits);
  const envelope = limits && !short ? envelopeOf(decision.now, limits) : {};
  decision.emit({
    type: "scope.opened",
    scope: id,
    parent: parent.id,
    flow,
    input,
    branch,
    undoes,
    ...envelope,
  });
  const scope = known(decision.state.scopes[id], "an opened scope");
  if (!limits || !short) {
    decision.enter(scope, 0);
    return;
  }
  const reason = `Not admitted: it ${short.lack}.`;
  if (short.envelope === undefined) {
    endScope(decision, scope, failure("exhausted", "budget_exhausted", reason, id));
  } else {
    decision.emit({ type: "node.entered", scope: id, node: "input" });
    starve(decision, scope, short.envelope, reason, { admit: limits });
  }
}

export function endScope(decision: Decision, scope: Scope, ending: Ending): void {
  const visit = parentOf(decision.state, scope)?.visit;
  const missedJoin = scope.branch !== undefined && !(visit?.fan && visit.id === scope.opener?.id);
  const late = missedJoin && ending.status !== "cancelled" ? true : undefined;
  decision.emit({ type: "scope.ended", scope: scope.id, ending, spent: scope.spent, late });
  decision.agenda.push({ ended: scope, ending });
  // No join or route may absorb an abandoned effect or a failed undo: it is how every scope above it ends.
  const parent = parentOf(decision.state, scope);
  if (!parent || ending.status === "done") return;
  if (ending.status === "unknown" || ending.fault.code === UNDO_FAILED) stopScope(decision, parent, ending);
}

/** Stops a scope and all beneath it. It ends once none of them has an effect in flight or in doubt. */
export function stopScope(decision: Decision, scope: Scope, ending: Failure, by?: string): void {
  const stopped = scope.stopping;
  // An abandoned effect outranks any other reason: the ending must not claim that nothing happened.
  if (!stopped || (ending.status === "unknown" && stopped.status !== "unknown")) {
    decision.emit({ type: "scope.stopping", scope: scope.id, ending, by });
  }
  if (!stopped) {
    interrupt(decision, scope, ending);
    stopChildren(decision, scope, "Its parent stopped.");
  }
  endIfSettled(decision, scope);
}

export function stopChildren(
  decision: Decision,
  scope: Scope,
  reason: string,
  chosen: (child: Scope) => boolean = () => true,
): void {
  if (scope.childCount === 0) return;
  for (const id of Object.keys(scope.children ?? {})) {
    const child = decision.state.scopes[id];
    if (child && chosen(child)) stopScope(decision, child, failure("cancelled", "cancelled", reason, id));
  }
}

/** Once nothing is under way in a stopped scope, undoes its latest deed or, with none left, ends it. */
export function endIfSettled(decision: Decision, scope: Scope): void {
  const open = decision.state.scopes[scope.id] === scope;
  if (!open || !scope.stopping || scope.childCount > 0 || scope.visit?.effect) return;
  // After an abandoned effect no one knows what the world is like, so nothing more is done to it.
  const deeds = scope.stopping.status === "unknown" ? [] : (scope.deeds ?? []);
  if (deeds.length === 0) {
    endScope(decision, scope, accountedFor(scope, scope.stopping));
    return;
  }
  if (scope.undoing === undefined)
    decision.emit({ type: "scope.undoing", scope: scope.id, deeds: deeds.length });
  const { flow, at } = known(deeds.at(-1), "a deed");
  openScope(decision, scope, { id: `${scope.id}/undo:${(scope.undoing ?? 0) + 1}`, flow, undoes: at });
}

/** Drops whatever the present node is doing, unless that is an effect that may have happened. */
export function interrupt(decision: Decision, scope: Scope, reason: Failure): void {
  const visit = scope.visit;
  if (!visit || visit.effect?.inFlight || visit.effect?.doubt) return;
  withdrawTask(decision, scope);
  if (visit.review)
    decision.emit({ type: "review.closed", scope: scope.id, review: visit.id, reason: "withdrawn" });
  if (visit.wait) decision.emit({ type: "wait.closed", scope: scope.id, reason: "withdrawn" });
  if (visit.effect)
    decision.emit({ type: "effect.rejected", scope: scope.id, key: visit.effect.key, fault: reason.fault });
}

/** No one will report what a withdrawn attempt used, so it is charged all that it reserved. */
export function withdrawTask(decision: Decision, scope: Scope): void {
  const task = scope.visit?.task;
  if (task)
    decision.emit({ type: "task.withdrawn", scope: scope.id, attempt: task.attempt, spent: task.reserved });
}
