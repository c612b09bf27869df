import { charge, commit, refundUnused, setLimit, sum } from "./envelope.ts";
import type { Envelope, Event, EventOf, Sent } from "./events.ts";
import { isBusy } from "./pending.ts";
import { known, type Plan, positionOf } from "./plan.ts";
import type { Ref } from "./ref.ts";
import { type Effect, flowOf, nodeOf, parentOf, type Scope, type State, visitOf } from "./state.ts";

/** Folds one event into the state, in place. Nothing else changes a state. */
export function apply(plan: Plan, state: State, event: Event): void {
  switch (event.type) {
    case "run.started":
      state.scopes[""] = newScope(event, 0, event.input);
      state.fork = event.fork && { ...event.fork, sent: event.fork.sent.map((sent) => ({ ...sent })) };
      return;
    case "run.stranded":
      state.stranded = event.difference;
      return;
    case "run.resumed":
      state.stranded = undefined;
      return;
    case "scope.opened":
      open(state, event);
      return;
    case "attempt.late":
    case "attempt.emitted":
      return;
    default: {
      const scope = known(state.scopes[event.scope], `the scope of ${event.type}`);
      if (isBusy(scope)) state.busy--;
      applyToScope(plan, state, scope, event);
      if (isBusy(scope)) state.busy++;
    }
  }
}

function applyToScope(plan: Plan, state: State, scope: Scope, event: Event): void {
  switch (event.type) {
    case "scope.stopping":
      scope.stopping = event.ending;
      if (scope.visit) scope.visit.starved = undefined;
      return;
    case "scope.admitted":
      setLimit(state, scope, event.limit);
      scope.deadline = event.deadline;
      scope.waits = event.waits;
      visitOf(scope).starved = undefined;
      return;
    case "budget.raised":
      scope.raises = (scope.raises ?? 0) + 1;
      scope.deadline = event.deadline ?? scope.deadline;
      return;
    case "budget.widened":
      setLimit(state, scope, sum(scope.limit, event.amount));
      return;
    case "scope.ended":
      fold(plan, state, scope, event);
      return;
    case "scope.rewound":
      rewind(plan, scope, event);
      if (state.fork && scope.parent === undefined && event.to !== nodeOf(plan, scope).name)
        state.fork.recorded = {};
      return;
    case "node.entered":
      enter(plan, scope, event);
      return;
    default:
      applyToTask(state, scope, event);
      applyToNode(plan, scope, event);
      if (event.type.startsWith("effect.")) applyToEffect(plan, scope, event);
      if (state.fork) markUsed(state.fork.sent, nodeOf(plan, scope).name, event);
  }
}

function markUsed(sent: Sent[], node: string, event: Event): void {
  if (event.type !== "node.replayed" && event.type !== "effect.confirmed") return;
  for (const each of sent) {
    if (event.type === "effect.confirmed" ? each.key === event.key : each.under === node) each.used = true;
  }
}

function newScope(event: Envelope & { scope: string }, flow: number, input: Ref): Scope {
  const { scope: id, limit, deadline, waits } = event;
  return { id, flow, values: [input], revisions: [1], visits: [], childCount: 0, limit, deadline, waits };
}

function open(state: State, event: EventOf<"scope.opened">): void {
  const parent = known(state.scopes[event.parent], "a scope's parent");
  const visit = visitOf(parent);
  let input = event.input;
  if (event.branch === undefined) {
    visit.child = event.scope;
  } else {
    const fan = known(visit.fan, "a branch's fan");
    fan.opened++;
    input = "items" in fan.input ? fan.input.items[event.branch] : fan.input;
  }
  const scope = newScope(event, event.flow, known(input, "a scope's input"));
  scope.parent = parent.id;
  scope.opener = { id: visit.id, node: visit.node };
  scope.branch = event.branch;
  state.scopes[scope.id] = scope;
  parent.children ??= {};
  parent.children[scope.id] = true;
  parent.childCount++;
  if (event.limit) commit(state, parent, event.limit, 1);
}

function fold(plan: Plan, state: State, scope: Scope, { ending }: EventOf<"scope.ended">): void {
  refundUnused(state, scope);
  delete state.scopes[scope.id];
  const parent = parentOf(state, scope);
  if (!parent) {
    state.ending = ending;
    state.stranded = undefined;
    return;
  }
  delete parent.children?.[scope.id];
  parent.childCount--;
  const visit = parent.visit;
  if (!visit || visit.id !== scope.opener?.id) return;
  if (scope.branch !== undefined && visit.fan) {
    visit.fan.endings[scope.branch] = ending;
    visit.fan.ended++;
    if (ending.status === "done") visit.fan.succeeded++;
    else visit.fan.firstMiss ??= scope.branch;
  } else if (ending.status === "done" && !visit.handling && nodeOf(plan, parent).kind === "loop") {
    visit.loop = { passes: (visit.loop?.passes ?? 0) + 1, last: ending.output };
  }
}

function enter(plan: Plan, scope: Scope, event: EventOf<"node.entered">): void {
  const node = positionOf(flowOf(plan, scope), event.node);
  const count = (scope.visits[node] ?? 0) + 1;
  scope.visits[node] = count;
  const id = count === 1 ? `${scope.id}/${event.node}` : `${scope.id}/${event.node}@${count}`;
  scope.visit = { id, node, failures: 0, losses: 0, task: event.role && { role: event.role } };
  if (scope.edit && node > scope.edit.review) scope.edit = undefined;
  if (scope.rework && node > scope.rework.from) scope.rework = undefined;
}

function rewind(plan: Plan, scope: Scope, event: EventOf<"scope.rewound">): void {
  const to = positionOf(flowOf(plan, scope), event.to);
  scope.values.length = Math.min(scope.values.length, to);
  if (scope.passes) scope.passes.length = Math.min(scope.passes.length, to);
  if (scope.edit && to <= scope.edit.of) scope.edit = undefined;
  // What the node was waiting for is void, so its children's endings must not reach it.
  const visit = visitOf(scope);
  visit.child = visit.fan = undefined;
  if (event.allowance === undefined) return;
  scope.returns ??= {};
  const round = (scope.returns[event.allowance] ?? 0) + 1;
  scope.returns[event.allowance] = round;
  scope.rework = { from: visit.node, round, fault: event.fault, previous: event.previous };
}

function write(scope: Scope, node: number, value: Ref): void {
  scope.values[node] = value;
  scope.revisions[node] = (scope.revisions[node] ?? 0) + 1;
}

function applyToTask(state: State, scope: Scope, event: Event): void {
  const visit = visitOf(scope);
  const task = visit.task;
  switch (event.type) {
    case "task.scheduled":
      visit.task = { role: event.role, notBefore: event.notBefore, booked: event.booked };
      visit.starved = undefined;
      return;
    case "budget.starved": {
      const { envelope, reason, role, admit } = event;
      visit.starved = { envelope, reason, role, admit };
      visit.task = undefined;
      return;
    }
    case "task.due":
      known(task, "a due task").notBefore = undefined;
      return;
    case "attempt.started":
      known(task, "a started task").attempt = event.attempt;
      state.attempts = event.attempt;
      return;
    case "budget.reserved":
      known(task, "a reserving task").reserved = sum(task?.reserved, event.amount);
      commit(state, scope, event.amount, 1);
      return;
    case "attempt.succeeded":
      if (task?.role === "run" && event.value) {
        // Parsing an input gives the same revision its final form.
        if (visit.node === 0) scope.values[0] = event.value;
        else write(scope, visit.node, event.value);
      }
      if (!visit.effect) visit.failures = visit.losses = 0;
      break;
    case "attempt.failed":
      if (task?.role !== "lookup") visit.failures++;
      break;
    case "attempt.lost":
      visit.losses++;
      break;
    case "attempt.paused":
    case "task.withdrawn":
      break;
    default:
      return;
  }
  if (task?.reserved) commit(state, scope, task.reserved, -1);
  if (event.spent) charge(state, scope, event.spent);
  if (visit.effect) {
    visit.effect.inFlight = undefined;
    if (task?.role === "lookup" && event.type !== "attempt.lost") visit.effect.lookups++;
  }
  visit.task = undefined;
}

function applyToNode(plan: Plan, scope: Scope, event: Event): void {
  const visit = visitOf(scope);
  switch (event.type) {
    case "attempt.succeeded":
      if ("join" in nodeOf(plan, scope)) visit.prepared = event.value;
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
      visit.prepared = undefined;
      visit.fan = { input, size, deadline, opened: 0, ended: 0, succeeded: 0, endings: [] };
      return;
    }
    case "join.closed": {
      const { size, opened, endings } = known(visit.fan, "a join's fan");
      const node = nodeOf(plan, scope);
      const labels = node.kind === "parallel" ? node.branches.map((branch) => branch.label) : undefined;
      const join = { visit: visit.id, labels, size, opened, endings, unfinished: event.unfinished };
      if (event.fired) write(scope, visit.node, { join });
      visit.fan = undefined;
      return;
    }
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

/** The name of the node in a visit's id. */
export function nodeNamedBy(visit: string): string {
  return visit.slice(visit.lastIndexOf("/") + 1).replace(/@\d+$/, "");
}

function applyToEffect(plan: Plan, scope: Scope, event: Event): void {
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
