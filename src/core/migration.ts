import { nameNow, type Pair, pairsOf, saidOf } from "./counterparts.ts";
import type { Decision } from "./decision.ts";
import type { EventOf } from "./events.ts";
import { type Input, type Refusal, STALE } from "./inputs.ts";
import { known, positionOf } from "./plan.ts";
import { failure } from "./ref.ts";
import { type Move, placeToResume } from "./resumption.ts";
import { interrupt, stopScope } from "./scopes.ts";
import { shapeDifference, shapeOf } from "./shape.ts";
import { flowOf, type Scope, type State } from "./state.ts";

type Order = Extract<Input, { type: "migrate" }>;
type Migrated = EventOf<"run.migrated">;

interface Outline extends Pick<Migrated, "pairs" | "scopes" | "dropped"> {
  /** Their work so far is void. Each comes before its children. */
  voided: Scope[];
}

function childrenOf(state: State, scope: Scope): Scope[] {
  return Object.keys(scope.children ?? {}).map((id) => known(state.scopes[id], "an open child"));
}

/** Where every open scope stands in the new plan, or why one of them cannot. */
function outlineOf({ plan, state }: Decision, order: Order): Outline | string {
  const all = pairsOf(plan, order.plan, order.renames);
  const used = new Map<number, Pair>();
  const pairFor = (flow: number, what: string): Pair | string => {
    const [pair, another] = all.get(flow) ?? [];
    if (!pair) return `${what} has no place in the new version.`;
    if (another) return `${what} runs "${plan.flows[flow]?.name}", which is now several workflows.`;
    used.set(flow, pair);
    return pair;
  };
  const outline: Outline = { pairs: [], scopes: [], dropped: [], voided: [] };
  const drop = (scope: Scope, isVoid: (index: number) => boolean): void => {
    for (const [index, pass] of scope.passes?.entries() ?? []) {
      const { review, by } = pass?.record ?? {};
      if (review && by && pass?.spentOn === undefined && isVoid(index)) outline.dropped.push({ review, by });
    }
  };

  const kept = [known(state.scopes[""], "the root scope")];
  for (const scope of kept) {
    const pair = pairFor(scope.flow, `"${scope.id.slice(1)}"`);
    if (typeof pair === "string") return pair;
    for (const { flow, at } of scope.deeds ?? []) {
      const undo = pairFor(flow, `The undo that "${at.slice(1)}" may yet need`);
      if (typeof undo === "string") return undo;
    }
    const [old, now] = [flowOf(plan, scope), known(order.plan.flows[pair.to], "a flow")];
    const places = old.nodes.map(({ name }) => positionOf(now, nameNow(pair, name) ?? ""));
    const isDropped = (node: string): boolean => saidOf(order.renames, old, scope.flow === 0, node) === null;
    const move: Move = { plan, state, scope, pair, old, now, places, isDropped };
    const resumption = placeToResume(move);
    if (typeof resumption === "string") return resumption;

    const { index, enters } = resumption;
    const isVoid = (node: number): boolean => {
      const place = places[node] ?? -1;
      return place < 0 || place > index || (enters && place === index);
    };
    outline.scopes.push({ id: scope.id, flow: pair.to, enters: enters ? now.nodes[index]?.name : undefined });
    drop(scope, isVoid);
    for (const child of childrenOf(state, scope)) {
      if (!child.opener || !isVoid(child.opener.node)) kept.push(child);
      else if (enters) outline.voided.push(child);
      else return `"${child.id.slice(1)}" is still running, and the node that began it is gone.`;
    }
  }
  for (const scope of outline.voided) {
    drop(scope, () => true);
    for (const child of childrenOf(state, scope)) outline.voided.push(child);
  }
  return { ...outline, pairs: [...used.values()] };
}

/** Moves a run to another plan. Nothing changes unless all of it can be moved. */
export function migrate(decision: Decision, order: Order): Refusal | undefined {
  const { plan, state } = decision;
  if (state.ending) return { code: "not_open", message: "It has ended." };
  if (shapeOf(plan) === shapeOf(order.plan)) return STALE;
  const outline = state.fork
    ? "It is a fork. Fork its source again, with the new version."
    : outlineOf(decision, order);
  if (typeof outline === "string") return { code: "not_migratable", message: outline };

  const { voided, ...rest } = outline;
  const reason = failure("cancelled", "cancelled", "A migration voided it.");
  for (const scope of voided.toReversed()) stopScope(decision, scope, reason);
  // Their parents start afresh, and so must not hear of them.
  decision.agenda.length = 0;
  const entering = rest.scopes.flatMap(({ id, enters }) =>
    enters === undefined ? [] : [{ scope: known(state.scopes[id], "a migrated scope"), enters }],
  );
  for (const { scope } of entering) interrupt(decision, scope, reason);

  const earlier = new Map(plan.flows.map((flow, index) => [JSON.stringify(flow), index]));
  const { shape, origin, by, note } = order;
  decision.emit({
    type: "run.migrated",
    scope: "",
    difference: shapeDifference(plan, order.plan),
    flows: order.plan.flows.map((flow) => earlier.get(JSON.stringify(flow)) ?? flow),
    ...rest,
    shape,
    origin,
    by,
    note,
  });
  for (const { scope, enters } of entering)
    decision.enter(scope, positionOf(flowOf(decision.plan, scope), enters));
  return undefined;
}
