import type { Graph } from "../../src/client/index.ts";

/** An edge that runs beside the nodes, from one row to a lower one. Lane 0 is next to them. */
export interface Arc {
  edge: Graph["edges"][number];
  top: number;
  bottom: number;
  lane: number;
}

/** Gives each edge the innermost lane in which it crosses no shorter one. */
export function arcsOf({ nodes }: Graph, edges: Graph["edges"]): Arc[] {
  const rows = new Map(nodes.map(({ name }, row) => [name, row]));
  const arcs = edges
    .map((edge) => {
      const ends = [rows.get(edge.from) ?? 0, rows.get(edge.to) ?? 0];
      return { edge, top: Math.min(...ends), bottom: Math.max(...ends), lane: 0 };
    })
    .filter(({ edge, top, bottom }) => bottom - top > (edge.kind === "onward" ? 1 : 0))
    .sort((a, b) => a.bottom - a.top - (b.bottom - b.top));
  const lanes: Arc[][] = [];
  for (const arc of arcs) {
    while (lanes[arc.lane]?.some(({ top, bottom }) => top <= arc.bottom && arc.top <= bottom)) arc.lane++;
    lanes[arc.lane] = [...(lanes[arc.lane] ?? []), arc];
  }
  return arcs;
}
