import type { Event } from "../../core/events.ts";
import { arrow, edgesOf } from "../../core/paths.ts";
import type { Flow, Plan } from "../../core/plan.ts";
import { plumbingOf } from "./plumbing.ts";

export interface Covered {
  covered: number;
  total: number;
  missed: string[];
}

/** An agent counts as its tools. A function branch counts as the edge that leads into it. */
export interface Coverage {
  nodes: Covered;
  edges: Covered;
}

/** Whether a flow is the user's own, and not a part of an agent or a function branch. */
function isOwn({ agent, inline }: Flow): boolean {
  return !agent && !inline;
}

/** Follows one path's events, and collects a mark for each node and edge that it passes. */
export class Tracks {
  readonly marks = new Set<string>();
  readonly #plan: Plan;
  readonly #scopes = new Map<string, { flow: number; node: string; routed?: boolean }>();

  constructor(plan: Plan) {
    this.#plan = plan;
  }

  see(event: Event): void {
    if (event.type === "run.started" || event.type === "scope.opened") {
      const flow = event.type === "scope.opened" ? event.flow : 0;
      this.#scopes.set(event.scope, { flow, node: "input" });
      this.marks.add(`${flow}`);
    }
    const at = this.#scopes.get(event.scope);
    if (!at || !isOwn(this.#plan.flows[at.flow] as Flow)) return;
    if (event.type === "node.routed" || event.type === "scope.rewound") {
      if (event.type === "node.routed") this.marks.add(`${at.flow} ${at.node} ${event.label}`);
      at.routed = true;
    } else if (event.type === "node.entered" && event.node !== "input") {
      if (!at.routed) this.marks.add(`${at.flow} ${at.node} `);
      this.marks.add(`${at.flow} ${event.node}`);
      Object.assign(at, { node: event.node, routed: false });
    }
  }
}

/** The marks whose first sight makes a path worth a search of its own: the user's nodes, and tools that act. */
export function landmarksOf(plan: Plan): Set<string> {
  const plumbing = plumbingOf(plan);
  return new Set(
    plan.flows.flatMap((flow, index) => {
      if (isOwn(flow)) return flow.nodes.map(({ name }) => `${index} ${name}`);
      return !plumbing.has(index) || flow.agent?.part === "effect" || flow.agent?.part === "workflow"
        ? [`${index}`]
        : [];
    }),
  );
}

export function coverageOf(plan: Plan, marks: ReadonlySet<string>): Coverage {
  const nodes: [string, string][] = [];
  const edges: [string, string][] = [];
  for (const [index, flow] of plan.flows.entries()) {
    const part = flow.agent?.part;
    if (part === "read" || part === "effect" || part === "workflow") {
      const reviewed = flow.nodes.some(({ kind }) => kind === "review");
      nodes.push([`${index}`, `the tool ${flow.name}${reviewed ? ", reviewed" : ""}`]);
    }
    if (!isOwn(flow)) continue;
    const prefix = index === 0 ? "" : `${flow.name}/`;
    const nameOf = (position: number): string => flow.nodes[position]?.name ?? "";
    for (const { name } of flow.nodes.slice(1)) nodes.push([`${index} ${name}`, prefix + name]);
    for (const { from, to, label } of edgesOf(flow).flat())
      edges.push([
        `${index} ${nameOf(from)} ${label ?? ""}`,
        `${prefix}${nameOf(from)} ${arrow(label)} ${nameOf(to)}`,
      ]);
  }
  const count = (all: [string, string][]): Covered => {
    const missed = all.filter(([mark]) => !marks.has(mark)).map(([, name]) => name);
    return { covered: all.length - missed.length, total: all.length, missed };
  };
  return { nodes: count(nodes), edges: count(edges) };
}
