import type { Flow, Plan, PlanNode } from "../core/plan.ts";

/** The nodes at which a moment can come, with their flows. An ending has none. */
export function placesOf(
  plan: Plan,
  { kind, subject }: { kind: string; subject: string },
): Map<PlanNode, Flow> {
  const cut = subject.lastIndexOf("/");
  const places = new Map<PlanNode, Flow>();
  for (const [index, flow] of kind === "ended" ? [] : plan.flows.entries()) {
    const named = !flow.inline && (cut < 0 ? index === 0 : flow.name === subject.slice(0, cut));
    for (const node of flow.nodes)
      if (kind === "called" ? toolAt(flow, node) === subject : named && node.name === subject.slice(cut + 1))
        places.set(node, flow);
  }
  return places;
}

/** An agent's tool is called by its read, its effect or its workflow, and not by the step that holds its arguments. */
export function toolAt({ agent, name }: Flow, node: PlanNode): string | undefined {
  if (!agent) return "tool" in node ? node.tool : undefined;
  const acting: Record<string, PlanNode["kind"]> = { read: "step", effect: "effect", workflow: "child" };
  return acting[agent.part] === node.kind ? name : undefined;
}

/** The flows that a node may open, at any depth. */
function flowsUnder(plan: Plan, node: PlanNode, found = new Set<Flow>()): Set<Flow> {
  const leads = [node, ...Object.values(node.on ?? {}), ...("branches" in node ? node.branches : [])];
  for (const lead of leads) {
    const target = "target" in lead ? lead.target : lead;
    const flow = "flow" in target ? plan.flows[target.flow] : undefined;
    if (!flow || found.has(flow)) continue;
    found.add(flow);
    for (const inner of flow.nodes) flowsUnder(plan, inner, found);
  }
  return found;
}

/** Whether one of some places is at a node, or anywhere under it. */
export function encloses(plan: Plan, node: PlanNode, places: ReadonlyMap<PlanNode, Flow>): boolean {
  const under = flowsUnder(plan, node);
  return places.has(node) || [...places.values()].some((flow) => under.has(flow));
}
