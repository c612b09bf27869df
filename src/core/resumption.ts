import { doesTheSame, jumpsAlike, type Pair } from "./counterparts.ts";
import { causesEffect, type Flow, known, type Plan, type PlanNode } from "./plan.ts";
import { flowOf, type Scope, type State, visitOf } from "./state.ts";

// A scope stays where it is if the way there is the same in the new flow. Otherwise it goes back to the first node that
// is new or that the change affects. Like any return, that may not cross an effect.

/** One open scope, between its flow and the one that takes its place. */
export interface Move {
  plan: Plan;
  state: State;
  scope: Scope;
  pair: Pair;
  old: Flow;
  now: Flow;
  /** The new index of each old node, or -1. */
  places: number[];
  /** Whether a person has said that a node is gone. */
  isDropped(node: string): boolean;
}

/** A node of the new flow, and whether the scope enters it afresh. */
export interface Resumption {
  index: number;
  enters: boolean;
}

/** Whether a node may have changed the world. A finished one that could have is taken to. */
function hasActed(plan: Plan, state: State, scope: Scope, index: number): boolean {
  const node = known(flowOf(plan, scope).nodes[index], "a node");
  const visit = visitOf(scope);
  if (index > visit.node || !scope.visits[index] || !causesEffect(plan, node)) return false;
  if (index < visit.node || visit.effect || visit.handling || visit.loop || visit.fan?.ended) return true;
  // One that is stopping has closed its join, and so forgotten which branches ended. It may be undoing them now.
  if (scope.stopping) return true;
  return Object.keys(scope.children ?? {}).some((id) => {
    const child = known(state.scopes[id], "an open child");
    return (
      child.opener?.id === visit.id &&
      flowOf(plan, child).nodes.some((_, at) => hasActed(plan, state, child, at))
    );
  });
}

/** An approval stands only for the review that was shown, and the effects that it was then known to allow. */
function isAffected({ scope, pair, old, now, places }: Move, index: number, lastActed: number): boolean {
  const [review, present] = [
    known(old.nodes[index], "a node"),
    known(now.nodes[places[index] ?? -1], "a node"),
  ];
  const visit = visitOf(scope);
  const unsent = visit.effect || visit.handling ? visit.node + 1 : visit.node;
  const requires = (node: PlanNode, guard: string): boolean =>
    node.kind === "effect" && node.requires.includes(guard);
  const users = now.nodes.flatMap((node, place) => {
    const source = requires(node, present.name) ? places.indexOf(place) : undefined;
    return source === undefined || (source >= 0 && source < unsent) ? [] : [{ node, was: old.nodes[source] }];
  });
  if (users.some(({ node, was }) => was?.name !== node.name || !doesTheSame(pair, was, node))) return true;
  const matters = scope.passes?.[index]?.spentOn === undefined && (users.length > 0 || index > lastActed);
  return matters && (review.name !== present.name || !doesTheSame(pair, review, present));
}

/** Whether what a node has done, or is doing, does not count in the new flow. */
function isOutdated(move: Move, index: number, lastActed: number): boolean {
  const { scope, pair } = move;
  const old = known(move.old.nodes[index], "a node");
  const now = known(move.now.nodes[move.places[index] ?? -1], "a node");
  const visit = visitOf(scope);
  if (index === visit.node) {
    const lacksCode =
      (visit.task?.role === "lookup" && now.kind === "effect" && !now.looksUp) ||
      (visit.task?.role === "evidence" && now.kind === "done" && now.evidence !== "own");
    return lacksCode || !doesTheSame(pair, old, now) || (old.kind === "review" && old.name !== now.name);
  }
  if (!scope.values[index]) return Boolean(scope.visits[index]) && !jumpsAlike(pair, old, now);
  if (old.kind === "review") return isAffected(move, index, lastActed);
  return old.kind === "validate" && !doesTheSame(pair, old, now);
}

function firstToRun(move: Move, sources: number[], lastActed: number): Resumption {
  const { values } = move.scope;
  const cursor = visitOf(move.scope).node;
  for (let index = 0; ; index++) {
    const source = sources[index] ?? -1;
    const inOrder = source > (sources[index - 1] ?? -1) && source <= cursor;
    const outdated = inOrder && source > 0 && isOutdated(move, source, lastActed);
    if (source === cursor || (outdated && values[source])) return { index, enters: outdated };
    if (inOrder && !outdated) continue;
    // The way here may have led past this place, so the node that chose that way chooses again.
    let back = index;
    while (!values[sources[back - 1] ?? 0]) back--;
    return { index: back, enters: true };
  }
}

/** Where a scope carries on in its new flow, or why it cannot. */
export function placeToResume(move: Move): Resumption | string {
  const { plan, state, scope, old, now, places, isDropped } = move;
  const cursor = visitOf(scope).node;
  const nameOf = (node?: PlanNode): string => `"${node?.name}"${scope.id && ` in "${old.name}"`}`;
  const waitsAt = known(old.nodes[cursor], "a visit's node");
  if (scope.edit) return `An edit for ${nameOf(old.nodes[scope.edit.review])} is still being checked.`;
  if (places[cursor] === -1 && !isDropped(waitsAt.name))
    return `It is at ${nameOf(waitsAt)}, and the new version has no such ${waitsAt.kind}. Rename it, or drop it.`;

  const sources = now.nodes.map(() => -1);
  for (const [index, place] of places.entries()) if (place >= 0) sources[place] = index;
  const acted = old.nodes.flatMap((_, index) => (hasActed(plan, state, scope, index) ? [index] : []));
  const resumption = firstToRun(move, sources, acted.at(-1) ?? 0);
  const { index, enters } = resumption;
  if (enters && scope.stopping) return `It is being stopped at ${nameOf(waitsAt)}, which the change affects.`;

  for (const each of acted) {
    const node = known(old.nodes[each], "a node");
    const place = places[each] ?? -1;
    if (!enters && place > index)
      return `${nameOf(node)} may have changed the world, and would be run again.`;
    // A node that is simply missing may be there under another name, and would then act twice.
    const vanished =
      place < 0 && each > (sources[index - 1] ?? 0) && (each === cursor || !isDropped(node.name));
    if (enters && (place >= index || vanished))
      return `It would have to go back to ${nameOf(now.nodes[index])}, and "${node.name}" may have changed the world.`;
  }
  return resumption;
}
