import { type Flow, positionOf, routesOf } from "./plan.ts";

/** One way from a node to another. `label` is absent when the node simply finished its work. */
export interface Edge {
  from: number;
  to: number;
  label?: string;
  /** The node has a value afterwards, its own or a handler's. */
  writes: boolean;
}

/** Every edge of a flow, by the node that it leaves. Edges to missing nodes are left out. */
export function edgesOf(flow: Flow): Edge[][] {
  return flow.nodes.map((node, from) => {
    if (node.kind === "done") return [];
    const edges: Edge[] = node.kind === "route" ? [] : [{ from, to: from + 1, writes: true }];
    for (const { label, target } of routesOf(node)) {
      const to = "flow" in target ? from + 1 : positionOf(flow, target.to);
      if (to >= 0) edges.push({ from, to, label, writes: "flow" in target });
    }
    return edges;
  });
}

/**
 * Finds, for each node, the last edge of a shortest path to it from `start` that uses only `allowed`
 * edges. Going back voids all that it crosses, so it opens no path that going forward does not.
 */
export function reach(
  edges: Edge[][],
  start: number,
  allowed: (edge: Edge) => boolean,
): Map<number, Edge | null> {
  const reached = new Map<number, Edge | null>([[start, null]]);
  for (const node of reached.keys()) {
    for (const edge of edges[node] ?? []) {
      if (edge.to > edge.from && !reached.has(edge.to) && allowed(edge)) reached.set(edge.to, edge);
    }
  }
  return reached;
}

/** Spells out the path that `reach` found to a node, as in `draft -> cited -(on error)-> published`. */
export function spellPath(flow: Flow, reached: Map<number, Edge | null>, end: number): string {
  let text = flow.nodes[end]?.name ?? "";
  for (let edge = reached.get(end); edge; edge = reached.get(edge.from)) {
    text = `${flow.nodes[edge.from]?.name} ${arrow(edge.label)} ${text}`;
  }
  return text;
}

export function arrow(label?: string): string {
  return label === undefined ? "->" : `-(${label})->`;
}
