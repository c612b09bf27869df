import { type Flow, known, type Plan, type PlanNode, positionOf, routesOf } from "./plan.ts";
import { nodeShape } from "./shape.ts";

/** New names by old, as `node` in the root workflow or `workflow/node`. Null says that a node is gone on purpose. */
export type Renames = Record<string, string | null>;

/** A flow of the earlier plan, and the one that takes its place. */
export interface Pair {
  from: number;
  to: number;
  /** The nodes that have another name now, or null for those that have no counterpart. */
  renamed: Renames;
}

function own<Value>(record: Record<string, Value>, key: string): Value | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

/** What a node is called now, or null. */
export function nameNow({ renamed }: Pair, name: string): string | null {
  const now = own(renamed, name);
  return now === undefined ? name : now;
}

/** What a person has said of a node. */
export function saidOf(
  renames: Renames,
  flow: Flow,
  isRoot: boolean,
  node: string,
): string | null | undefined {
  const said = own(renames, `${flow.name}/${node}`);
  return said === undefined && isRoot ? own(renames, node) : said;
}

/** The flows that a node may open, each under a label that holds from one version to the next. */
function slotsOf(node: PlanNode): Map<string, number> {
  const slots = new Map<string, number>();
  for (const { label, target } of routesOf(node))
    if ("flow" in target) slots.set(`route ${label}`, target.flow);
  const labelled = node.kind === "parallel" ? node.branches : node.kind === "orchestrate" ? node.tools : [];
  for (const { label, flow } of labelled) slots.set(`branch ${label}`, flow);
  if ("flow" in node) slots.set("body", node.flow);
  if (node.undo !== undefined) slots.set("undo", node.undo);
  return slots;
}

/** Nodes are counterparts if they have one kind and, renames apart, one name. */
function pairOf(before: Plan, after: Plan, from: number, to: number, renames: Renames): Pair {
  const [old, now] = [known(before.flows[from], "a flow"), known(after.flows[to], "a flow")];
  const said = old.nodes.map(({ name }) => saidOf(renames, old, from === 0, name));
  const taken = new Set(said);
  const renamed = old.nodes.flatMap(({ name, kind }, index): [string, string | null][] => {
    const wanted = said[index] !== undefined ? said[index] : taken.has(name) ? null : name;
    const found = wanted !== null && now.nodes[positionOf(now, wanted)]?.kind === kind ? wanted : null;
    return found === name ? [] : [[name, found]];
  });
  return { from, to, renamed: Object.fromEntries(renamed) };
}

/** Walks two plans side by side. A flow that was used in several places may now have several counterparts. */
export function pairsOf(before: Plan, after: Plan, renames: Renames): Map<number, Pair[]> {
  const pairs = new Map<number, Pair[]>();
  const queue: [number, number][] = [[0, 0]];
  for (const [from, to] of queue) {
    const found = pairs.get(from) ?? [];
    if (found.some((pair) => pair.to === to)) continue;
    const pair = pairOf(before, after, from, to, renames);
    pairs.set(from, [...found, pair]);
    const now = known(after.flows[to], "a flow");
    for (const node of known(before.flows[from], "a flow").nodes) {
      const other = now.nodes[positionOf(now, nameNow(pair, node.name) ?? "")];
      const slots = other && slotsOf(other);
      for (const [label, flow] of slotsOf(node)) {
        const next = slots?.get(label);
        if (next !== undefined) queue.push([flow, next]);
      }
    }
  }
  return pairs;
}

/** These say where a node leads or what it opens, which its work so far does not depend on. */
const ASIDE = new Set(["name", "on", "undo", "flow", "target", "looksUp", "checked", "evidence", "final"]);

/** Whether work that began at one node can be finished at its counterpart. */
export function doesTheSame(pair: Pair, old: PlanNode, now: PlanNode): boolean {
  const renamed: Record<string, unknown> = { ...old };
  const fresh: Record<string, unknown> = { ...now };
  if ("of" in old && old.of !== undefined) renamed.of = nameNow(pair, old.of);
  if ("given" in old && old.given !== undefined) renamed.given = nameNow(pair, old.given);
  if (old.kind === "effect") renamed.requires = old.requires.map((guard) => nameNow(pair, guard));
  if (old.kind === "route") renamed.branches = fresh.branches = undefined;
  const timers = (node: PlanNode): string =>
    node.kind === "wait" ? node.timers.map(({ name }) => name).join() : "";
  return nodeShape(renamed, ASIDE) === nodeShape(fresh, ASIDE) && timers(old) === timers(now);
}

/** Whether every route of a node that led to another node still does. */
export function jumpsAlike(pair: Pair, old: PlanNode, now: PlanNode): boolean {
  const present = new Map(routesOf(now).map(({ label, target }) => [label, "to" in target && target.to]));
  return routesOf(old).every(
    ({ label, target }) => "flow" in target || present.get(label) === nameNow(pair, target.to),
  );
}
