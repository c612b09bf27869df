import { nameNow, type Pair } from "./counterparts.ts";
import type { EventOf } from "./events.ts";
import { type Flow, known, type Plan, positionOf } from "./plan.ts";
import { flowOf, type Scope, type State, visitOf } from "./state.ts";

type Migrated = EventOf<"run.migrated">;

/** The plan that a run follows after a migration. */
export function planAfter(before: Plan, { flows }: Migrated): Plan {
  return {
    flows: flows.map((flow) => (typeof flow === "number" ? known(before.flows[flow], "a flow") : flow)),
  };
}

/** Ids and effects' keys are made of names and counts, so a count stays with its name, even while no node has it. */
function carryVisits(scope: Scope, old: Flow, now: Flow): void {
  const counts = new Map(Object.entries(scope.formerVisits ?? {}));
  for (const [index, { name }] of old.nodes.entries()) {
    const count = scope.visits[index];
    if (count) counts.set(name, count);
  }
  scope.visits = now.nodes.map(({ name }) => counts.get(name) ?? null);
  scope.formerVisits = Object.fromEntries([...counts].filter(([name]) => positionOf(now, name) < 0));
}

function move(state: State, scope: Scope, pair: Pair, [old, now]: [Flow, Flow], enters?: string): void {
  const named = (name: string): string => nameNow(pair, name) ?? name;
  const placeOf = (index: number): number =>
    positionOf(now, nameNow(pair, old.nodes[index]?.name ?? "") ?? "");
  const visit = visitOf(scope);
  const end = enters === undefined ? placeOf(visit.node) + 1 : positionOf(now, enters);
  const carried = <Item>(items: (Item | null)[], before: number): (Item | null)[] => {
    const moved: (Item | null)[] = [];
    for (const [index, item] of items.entries()) {
      const place = placeOf(index);
      if (item && place >= 0 && place < before) moved[place] = item;
    }
    return moved;
  };

  scope.values = carried(scope.values, end);
  scope.revisions = carried(scope.revisions, Infinity);
  scope.passes &&= carried(scope.passes, end).map(
    (pass) =>
      pass && {
        ...pass,
        record: { ...pass.record, guard: named(pass.record.guard), of: named(pass.record.of) },
      },
  );
  scope.returns &&= Object.fromEntries(
    Object.entries(scope.returns).map(([allowance, used]) => [allowance.replace(/^[^:]+/, named), used]),
  );
  const reworker = scope.rework ? placeOf(scope.rework.from) : -1;
  scope.rework = scope.rework && reworker >= 0 ? { ...scope.rework, from: reworker } : undefined;
  carryVisits(scope, old, now);
  for (const id of Object.keys(scope.children ?? {})) {
    const opener = state.scopes[id]?.opener;
    if (opener) opener.node = placeOf(opener.node);
  }
  scope.flow = pair.to;
  visit.node = placeOf(visit.node);
  if (enters !== undefined) scope.visit = undefined;
}

export function applyMigration(before: Plan, state: State, event: Migrated): void {
  const plan = planAfter(before, event);
  const pairs = new Map(event.pairs.map((pair) => [pair.from, pair]));
  for (const { id, enters } of event.scopes) {
    const scope = known(state.scopes[id], "a migrated scope");
    const pair = known(pairs.get(scope.flow), "a flow's counterpart");
    move(state, scope, pair, [flowOf(before, scope), known(plan.flows[pair.to], "a flow")], enters);
    for (const deed of scope.deeds ?? []) deed.flow = known(pairs.get(deed.flow), "an undo's counterpart").to;
  }
  state.plan = plan;
  state.stranded = undefined;
}
