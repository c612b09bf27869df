import type { Event } from "./events.ts";
import { known, type Plan, positionOf } from "./plan.ts";
import type { Ref } from "./ref.ts";
import { type Effect, flowOf, nodeNamedBy, nodeOf, type Scope, visitOf, write } from "./state.ts";
import { orderOf } from "./steps.ts";

/** What an event means for the node that a scope is at: its value, its fan or its review. */
export function applyToNode(plan: Plan, scope: Scope, event: Event): void {
  const visit = visitOf(scope);
  switch (event.type) {
    case "attempt.succeeded":
      if ("join" in nodeOf(plan, scope)) visit.prepared = event.value;
      if (event.steps) visit.planned = event.steps;
      return;
    case "node.routed":
      if (event.label.startsWith("on ")) visit.handling = true;
      return;
    case "node.completed":
    case "node.replayed":
      write(scope, visit.node, event.value);
      return;
    case "fan.opened": {
      const { size, deadline } = event;
      const input = known(visit.prepared ?? scope.values[0], "a fan's input");
      const planned = visit.planned && { steps: visit.planned, order: orderOf(visit.planned) };
      visit.prepared = visit.planned = undefined;
      visit.fan = { input, planned, size, deadline, opened: 0, ended: 0, succeeded: 0, endings: [] };
      return;
    }
    case "join.closed": {
      const { size, opened, endings, planned } = known(visit.fan, "a join's fan");
      const node = nodeOf(plan, scope);
      const labels =
        node.kind === "parallel"
          ? node.branches.map((branch) => branch.label)
          : planned?.steps.map(({ id }) => id);
      const join = { visit: visit.id, labels, size, opened, endings, unfinished: event.unfinished };
      if (event.fired) write(scope, visit.node, { join });
      visit.fan = undefined;
      return;
    }
    case "wait.opened":
      visit.wait = { signals: event.signals, timer: event.timer, deadline: event.deadline };
      return;
    case "wait.rang":
      known(visit.wait, "a wait").rung = true;
      return;
    case "guard.passed": {
      scope.passes ??= [];
      scope.passes[visit.node] = { record: event.pass };
      const fields = Object.entries(event.pass).filter(([, value]) => value !== undefined);
      write(scope, visit.node, { json: Object.fromEntries(fields) });
      return;
    }
    case "review.opened": {
      const { digest, revision, expiresAt, preview } = event;
      visit.review = { digest, revision, expiresAt, preview };
      if (scope.edit && visit.node < scope.edit.review) return;
      visit.review.notice = scope.notice;
      scope.notice = scope.edit = undefined;
      return;
    }
    case "review.answered": {
      visit.review = undefined;
      const node = nodeOf(plan, scope);
      if (event.answer === "approve" && node.kind === "effect") visit.mayRepeat = true;
      if (event.answer === "deny" && node.kind === "review" && node.pauses) {
        scope.notice = { denial: { by: event.by, note: event.note } };
      }
      return;
    }
    case "review.closed":
      visit.review = undefined;
      return;
    case "review.edited": {
      const flow = flowOf(plan, scope);
      const of = positionOf(flow, event.of);
      const review = positionOf(flow, nodeNamedBy(event.review));
      const previous =
        scope.edit?.of === of ? scope.edit.previous : known(scope.values[of], "an edited value");
      scope.edit = { of, review, previous };
      write(scope, of, event.value);
      if (visit.id === event.review) visit.review = undefined;
      return;
    }
    case "review.edit_refused": {
      const { of, previous } = known(scope.edit, "a refused edit");
      write(scope, of, previous);
      scope.edit = undefined;
      scope.notice = { refusedEdit: event.fault.message };
      return;
    }
    default:
  }
}

export function applyToEffect(plan: Plan, scope: Scope, event: Event): void {
  const visit = visitOf(scope);
  if (event.type === "effect.intended") {
    const { key, digest, passes, resource, idempotent } = event;
    visit.effect = { key, digest, passes, resource, idempotent, sends: [], lookups: 0, unknowns: 0 };
    for (const { guard, review } of passes) {
      const pass = scope.passes?.[positionOf(flowOf(plan, scope), guard)];
      if (pass && review !== undefined) pass.spentOn = key;
    }
    return;
  }
  const effect: Effect = known(visit.effect, `the effect of ${event.type}`);
  switch (event.type) {
    case "effect.blocked":
      effect.blockedBy = event.heldBy;
      return;
    case "effect.unblocked":
      effect.blockedBy = undefined;
      return;
    case "effect.acquired":
      effect.held = true;
      effect.blockedBy = undefined;
      return;
    case "effect.sending":
      effect.sends.push(event.attempt);
      effect.inFlight = true;
      return;
    case "effect.doubted":
      effect.doubt = event.fault;
      effect.lookups = 0;
      return;
    case "effect.cleared":
      effect.doubt = effect.waiting = undefined;
      return;
    case "effect.unknown":
      effect.waiting = event.id;
      effect.unknowns++;
      return;
    case "effect.confirmed": {
      const { key, source, by, value } = event;
      const record: Record<string, Ref> = {
        key: { json: key },
        digest: { json: effect.digest },
        source: { json: source },
      };
      if (by !== undefined) record.by = { json: by };
      if (value) record.value = value;
      write(scope, visit.node, { record });
      visit.effect = undefined;
      return;
    }
    case "effect.rejected":
    case "effect.abandoned":
      visit.effect = undefined;
      return;
    default:
  }
}
