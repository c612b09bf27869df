import {
  type Flow,
  flowsOf,
  known,
  type Limits,
  type Plan,
  type PlanNode,
  positionOf,
  routesOf,
} from "../core/plan.ts";

export interface Box {
  id: string;
  kind: PlanNode["kind"] | "agent";
  lines: string[];
}

export interface Arrow {
  from: string;
  to: string;
  /** It leads onward, leads back, opens a branch or child, or ties a guard to the effect that requires it. */
  kind: "onward" | "return" | "opens" | "requires";
  label?: string;
}

/** A plan as a picture, in no format yet. Ids are made up, so no name can be taken for syntax. */
export interface Diagram {
  name: string;
  /** The boxes outside any group. */
  boxes: Box[];
  /** One for each workflow beneath the root, however many nodes use it. */
  groups: { id: string; title: string; boxes: Box[] }[];
  arrows: Arrow[];
}

function budgetLines({ tokens, microUsd, calls, bytes, timeMs, waits }: Limits = {}): string[] {
  const usd = microUsd === undefined ? undefined : microUsd / 1e6;
  const limits = Object.entries({ tokens, usd, calls, bytes, ms: timeMs }).flatMap(([unit, amount]) =>
    amount === undefined ? [] : `${amount} ${unit}`,
  );
  return limits.length > 0 ? [`budget: ${limits.join(", ")}${waits ? ", then waits" : ""}`] : [];
}

function patternLines({ pattern }: Flow): string[] {
  return pattern === undefined ? [] : [`pattern: ${pattern}`];
}

function detailOf(node: PlanNode): string[] {
  switch (node.kind) {
    case "step":
      return node.of === undefined ? [] : [`resolves ${node.of}`];
    case "loop":
      return [`loop, at most ${node.max}`];
    case "parallel":
    case "map": {
      const { join, withinMs, losers } = node;
      const policy = join.kind === "quorum" ? `quorum of ${join.count}` : join.kind;
      const deadline = withinMs === undefined ? "" : `, within ${withinMs} ms`;
      return [`${node.kind}, join: ${policy}${deadline}${losers === "keep" ? ", losers kept" : ""}`];
    }
    case "orchestrate":
      return [`a plan of at most ${node.max} steps`];
    case "validate":
      return [`validates ${node.of}`];
    case "review":
      return [`review of ${node.of}${node.role === undefined ? "" : ` by ${node.role}`}`];
    case "effect":
      return [`sends ${node.of}`];
    case "wait":
      return [
        `waits for ${[...node.signals, ...node.timers.map(({ name }) => name)].join(node.for === "all" ? " and " : " or ")}`,
      ];
    case "done":
      return node.evidence === "own" ? ["with an acceptance check"] : [];
    default:
      return [];
  }
}

/** The tools of an agent, each with its kind and whether a person sees its calls. */
function toolsOf(plan: Plan, agent: Flow): string[] {
  const beneath = ({ nodes }: Flow): Flow[] =>
    nodes.flatMap(flowsOf).flatMap((index) => plan.flows[index] ?? []);
  const byName = new Map<string, Flow[]>();
  for (const flow of beneath(agent).flatMap(beneath).flatMap(beneath))
    if (flow.agent) byName.set(flow.name, [...(byName.get(flow.name) ?? []), flow]);
  return [...byName].map(([name, flows]) => {
    const acting = flows.filter((flow) => flow.agent?.part !== "read");
    const reviewed = acting.filter(({ nodes }) => nodes.some(({ kind }) => kind === "review")).length;
    const kinds = [...new Set(flows.map((flow) => flow.agent?.part))].join(" or ");
    const review = reviewed === 0 ? "" : reviewed < acting.length ? ", some reviewed" : ", reviewed";
    return `${name} (${kinds}${review})`;
  });
}

/** Lays out what a plan says. An agent is one box, and so is a function that stands for a branch or a handler. */
export function diagramOf(plan: Plan): Diagram {
  const diagram: Diagram = {
    name: known(plan.flows[0], "a root flow").name,
    boxes: [],
    groups: [],
    arrows: [],
  };
  const drawn = new Set<number>();
  const idOf = (flow: number, position: number): string => `n${flow}_${position}`;

  /** Draws a flow unless it is drawn already, and gives the id of its first box. */
  const draw = (index: number, around: Box[]): string => {
    const id = idOf(index, 0);
    if (drawn.has(index)) return id;
    drawn.add(index);
    const flow = known(plan.flows[index], "a flow");
    if (flow.inline) {
      around.push({ id, kind: "step", lines: [flow.name] });
    } else if (flow.agent) {
      const turns = flow.nodes.flatMap((node) =>
        node.kind === "loop" ? `agent, at most ${node.max} turns` : [],
      );
      const lines = [
        flow.name,
        ...patternLines(flow),
        ...turns,
        ...budgetLines(flow.budget),
        ...toolsOf(plan, flow),
      ];
      around.push({ id, kind: "agent", lines });
    } else {
      const boxes = index === 0 ? around : [];
      if (index > 0) diagram.groups.push({ id: `g${index}`, title: flow.name, boxes });
      for (const position of flow.nodes.keys()) drawNode(index, flow, position, boxes);
    }
    return id;
  };

  const drawNode = (index: number, flow: Flow, position: number, boxes: Box[]): void => {
    const node = known(flow.nodes[position], "a node");
    const from = idOf(index, position);
    const lead = (to: string, kind: Arrow["kind"], label?: string): void =>
      void diagram.arrows.push({ from, to, kind, label });
    const budget = node.kind === "input" ? flow.budget : "budget" in node ? node.budget : undefined;
    const tries = (node.retry?.attempts ?? 1) > 1 ? [`${node.retry?.attempts} attempts`] : [];
    boxes.push({
      id: from,
      kind: node.kind,
      lines: [
        node.name,
        ...(node.kind === "input" ? patternLines(flow) : detailOf(node)),
        ...tries,
        ...budgetLines(budget),
      ],
    });

    const routes = routesOf(node);
    if (node.kind === "route" ? routes.some(({ target }) => "flow" in target) : node.kind !== "done")
      lead(idOf(index, position + 1), "onward");
    if ("flow" in node && !plan.flows[node.flow]?.inline) lead(draw(node.flow, boxes), "opens");
    if (node.kind === "parallel")
      for (const { label, flow: branch } of node.branches) lead(draw(branch, boxes), "opens", label);
    for (const { label, flow: tool, requires } of node.kind === "orchestrate" ? node.tools : [])
      lead(
        draw(tool, boxes),
        "opens",
        requires.length > 0 ? `${label}, after ${requires.join(" and ")}` : label,
      );
    if (node.undo !== undefined) lead(draw(node.undo, boxes), "opens", "undo");
    for (const { label, target } of routes) {
      if ("flow" in target) {
        lead(draw(target.flow, boxes), "opens", label);
        continue;
      }
      const to = positionOf(flow, target.to);
      if (to > position) lead(idOf(index, to), "onward", label);
      else lead(idOf(index, to), "return", `${label}, at most ${target.max}`);
    }
    for (const guard of node.kind === "effect" ? node.requires : [])
      diagram.arrows.push({
        from: idOf(index, positionOf(flow, guard)),
        to: from,
        kind: "requires",
        label: "required",
      });
  };

  draw(0, diagram.boxes);
  return diagram;
}
