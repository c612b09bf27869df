import { applyMigration } from "./apply-migration.ts";
import { applyToEffect, applyToNode } from "./apply-node.ts";
import { applyToTask } from "./apply-task.ts";
import { commit, refundUnused, setLimit, sum } from "./envelope.ts";
import type { Envelope, Event, EventOf, Sent } from "./events.ts";
import { isBusy } from "./pending.ts";
import { known, type Plan, positionOf } from "./plan.ts";
import { type Ref, refOf } from "./ref.ts";
import { type Fan, flowOf, nodeOf, parentOf, planOf, type Scope, type State, visitOf } from "./state.ts";
import { markDone } from "./steps.ts";
import { handUp, recordDeed } from "./undo.ts";

/** Folds one event into the state, in place. Nothing else changes a state. */
export function apply(begun: Plan, state: State, event: Event): void {
  const plan = planOf(begun, state);
  switch (event.type) {
    case "run.migrated":
      applyMigration(plan, state, event);
      return;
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
    case "signal.received":
      keepSignal(state, event);
      return;
    case "run.claimed":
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
    case "scope.undoing":
      scope.deeds?.sort((a, b) => a.order - b.order);
      scope.undoing = 0;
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
    case "wait.closed":
      visitOf(scope).wait = undefined;
      if (state.signals)
        state.signals.kept = state.signals.kept.filter(({ number }) => !event.taken?.includes(number));
      return;
    case "node.entered":
      enter(plan, scope, event);
      return;
    default:
      applyToTask(state, scope, event);
      applyToNode(plan, scope, event);
      if (event.type.startsWith("effect.")) applyToEffect(plan, scope, event);
      // What a fork takes over is its source's work, and not its own to undo.
      if (event.type === "effect.confirmed" && !event.reused) recordDeed(plan, state, scope, "effect");
      if (event.type === "attempt.succeeded") recordDeed(plan, state, scope, "step");
      if (state.fork) markUsed(state.fork.sent, nodeOf(plan, scope).name, event);
  }
}

function keepSignal(state: State, { to, name, value, by, key, digest }: EventOf<"signal.received">): void {
  state.signals ??= { count: 0, kept: [], keys: {} };
  state.signals.kept.push({ number: ++state.signals.count, to, name, value, by });
  if (key !== undefined) state.signals.keys[`${name}:${key}`] = to + digest;
}

function markUsed(sent: Sent[], node: string, event: Event): void {
  if (event.type !== "node.replayed" && event.type !== "effect.confirmed") return;
  for (const each of sent) {
    if (event.type === "effect.confirmed" ? each.key === event.key : each.under === node) each.used = true;
  }
}

function newScope(event: Envelope & { scope: string }, flow: number, input: Ref): Scope {
  const { scope: id, limit, deadline, waits } = event;
  // What most scopes will have is there from the start, so that they share one layout in memory.
  return {
    id,
    flow,
    parent: undefined,
    opener: undefined,
    branch: undefined,
    visit: undefined,
    values: [input],
    revisions: [1],
    visits: [],
    childCount: 0,
    limit,
    deadline,
    waits,
  };
}

function branchInput({ input, planned, endings }: Fan, branch: number): Ref | undefined {
  const item = "items" in input ? input.items[branch] : input;
  if (!planned || !item) return item;
  const outputs = known(planned.order.needs[branch], "a step's needs").map((need): [string, Ref] => [
    known(planned.steps[need], "a needed step").id,
    refOf(known(endings[need], "a needed step's ending")),
  ]);
  return { record: { planned: item, outputs: { record: Object.fromEntries(outputs) } } };
}

function open(state: State, event: EventOf<"scope.opened">): void {
  const parent = known(state.scopes[event.parent], "a scope's parent");
  const visit = visitOf(parent);
  let input = event.input;
  if (event.undoes !== undefined) {
    input = parent.deeds?.pop()?.input;
    parent.undoing = (parent.undoing ?? 0) + 1;
  } else if (event.branch === undefined) {
    visit.child = event.scope;
  } else {
    const fan = known(visit.fan, "a branch's fan");
    fan.opened++;
    input = branchInput(fan, event.branch);
  }
  const scope = newScope(event, event.flow, known(input, "a scope's input"));
  scope.parent = parent.id;
  if (event.undoes === undefined) scope.opener = { id: visit.id, node: visit.node };
  else scope.undoes = event.undoes;
  scope.branch = event.branch;
  state.scopes[scope.id] = scope;
  parent.children ??= {};
  parent.children[scope.id] = true;
  parent.childCount++;
  if (event.limit) commit(state, parent, event.limit, 1);
}

function fold(plan: Plan, state: State, scope: Scope, event: EventOf<"scope.ended">): void {
  const { ending } = event;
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
  handUp(plan, state, scope, parent, event);
  const visit = parent.visit;
  if (!visit || visit.id !== scope.opener?.id) return;
  if (scope.branch !== undefined && visit.fan) {
    visit.fan.endings[scope.branch] = ending;
    visit.fan.ended++;
    if (ending.status === "done") visit.fan.succeeded++;
    else visit.fan.firstMiss ??= scope.branch;
    if (ending.status === "done" && visit.fan.planned) markDone(visit.fan.planned.order, scope.branch);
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
