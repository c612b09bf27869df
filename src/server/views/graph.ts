import type { CheckedRequestOf, ReplyOf } from "../../api/routes.ts";
import type { Graph, NestedRun } from "../../api/task-shapes.ts";
import { edgesOf } from "../../core/paths.ts";
import { known } from "../../core/plan.ts";
import type { Host } from "../../ports/host.ts";
import { encode } from "../../values/encode.ts";
import { splitId } from "../../values/run-id.ts";
import { type Nest, type Outline, type Stay, staysIn } from "./outline.ts";

const NESTED_SHOWN = 12;

function edgesIn({ flow, stays }: Nest): Graph["edges"] {
  const nameOf = (index: number): string => known(flow.nodes[index], "a node").name;
  const taken = new Set<string>();
  for (const [at, { index }] of stays.entries()) {
    const before = stays[at - 1];
    taken.add(`${before?.index ?? 0} ${index} ${before?.span.route}`);
  }
  const intended = new Set(
    stays
      .filter(({ events }) => events.some(({ type }) => type === "effect.intended"))
      .map(({ node }) => node),
  );
  const ways = edgesOf(flow)
    .flat()
    .map(({ from, to, label }): Graph["edges"][number] => ({
      from: nameOf(from),
      to: nameOf(to),
      kind: to > from ? "onward" : "return",
      label,
      taken: taken.has(`${from} ${to} ${label}`),
    }));
  const guards = flow.nodes.flatMap((node): Graph["edges"] =>
    node.kind === "effect"
      ? node.requires.map((from) => ({ from, to: node.name, kind: "requires", taken: intended.has(node) }))
      : [],
  );
  return [...ways, ...guards];
}

/** One scope's nodes with their present state. What is beneath them is only counted, so its size is the plan's. */
export async function graphOf(host: Host, outline: Outline, id: string): Promise<Graph> {
  const nest = outline.nest(id);
  const parents: NestedRun[] = [];
  for (let at = nest.opener; at; at = at.nest.opener) parents.unshift(outline.describeNest(at.nest));
  const visits = nest.flow.nodes.map((): Stay[] => []);
  for (const stay of nest.stays) visits[stay.index]?.push(stay);
  const nodes = nest.flow.nodes.map((definition, index) => {
    const latest = visits[index]?.at(-1);
    return {
      name: definition.name,
      definition,
      visits: visits[index]?.length ?? 0,
      task: latest && outline.describeStay(latest),
      nested: latest?.children.slice(0, NESTED_SHOWN).map((child) => outline.describeNest(child)) ?? [],
    };
  });
  const input = encode(await host.value(id, nest.input));
  return {
    run: outline.describeNest(nest),
    parents,
    input,
    nodes,
    edges: edgesIn(nest),
    cursor: outline.cursor,
  };
}

export function nestedIn(
  outline: Outline,
  { id, direct, kind, status, offset, limit }: CheckedRequestOf<"nested">,
): ReplyOf<"nested"> {
  const task = outline.stays.get(splitId(id).path);
  const own = (task ? [task] : outline.nest(id).stays).flatMap(({ children }) => children);
  const all = direct
    ? own
    : own.flatMap((nest) => [nest, ...[...staysIn(nest)].flatMap(([{ children }]) => children)]);
  const runs = all
    .map((nest) => outline.describeNest(nest))
    .filter((run) => run.kind === (kind ?? run.kind) && run.status === (status ?? run.status));
  return { runs: runs.slice(offset, offset + limit), total: runs.length };
}
