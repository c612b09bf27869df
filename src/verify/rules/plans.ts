import type { OrchestrateNode } from "../../core/plan.ts";
import type { PlannedStep } from "../../core/steps.ts";
import { amountsOf, type Frame, upFrom } from "../frame.ts";
import type { Complaint, Rule } from "../rule.ts";

/** A step that can never start, found by starting all that can. */
function stuckStep(steps: PlannedStep[]): string | undefined {
  const waiting = new Map(steps.map(({ id, needs }) => [id, new Set(needs)]));
  const neededBy = new Map<string, string[]>(steps.map(({ id }) => [id, []]));
  for (const { id, needs } of steps) for (const need of needs) neededBy.get(need)?.push(id);
  const done = new Set(steps.filter(({ needs }) => needs.length === 0).map(({ id }) => id));
  for (const id of done) {
    for (const later of neededBy.get(id) ?? []) {
      waiting.get(later)?.delete(id);
      if (waiting.get(later)?.size === 0) done.add(later);
    }
  }
  return steps.find(({ id }) => !done.has(id))?.id;
}

function overdraws(frame: Frame, node: OrchestrateNode, steps: PlannedStep[]): Complaint {
  for (const { limit, waits } of upFrom(frame)) {
    if (waits) return false;
    for (const [resource, most] of amountsOf(limit)) {
      const cost = (tool: string): number =>
        node.tools.find(({ label }) => label === tool)?.budget?.[resource] ?? 0;
      const total = steps.reduce((sum, { tool }) => sum + cost(tool), 0);
      if (total > most) return `Its steps take ${total} ${resource}, in an envelope of ${most}.`;
    }
  }
  return false;
}

function flawIn(frame: Frame, node: OrchestrateNode, steps: PlannedStep[]): Complaint {
  const byId = new Map(steps.map((step) => [step.id, step]));
  if (byId.size < steps.length) return "Two of its steps share an id.";
  if (steps.length > node.max) return `It has ${steps.length} steps, and may have ${node.max}.`;
  const spent = new Set<string>();
  for (const { id, tool, needs, digest } of steps) {
    const { requires } = node.tools.find(({ label }) => label === tool) ?? {};
    if (!requires) return `"${id}" uses "${tool}", which is not one of its tools.`;
    for (const guard of requires) {
      const passed = (need: string): boolean =>
        !spent.has(need) && byId.get(need)?.tool === guard && byId.get(need)?.digest === digest;
      const pass = needs.find(passed);
      if (pass === undefined) return `"${id}" has no pass of its own from "${guard}" for its input.`;
      spent.add(pass);
    }
  }
  const stuck = stuckStep(steps);
  return stuck === undefined ? overdraws(frame, node, steps) : `"${stuck}" needs what can never be done.`;
}

export const PLAN_RULES: Rule[] = [
  {
    name: "plan-checked-first",
    guarantee: "no bypass",
    on: {
      "fan.opened": (_, { frame, stay }) => {
        if (stay?.node.kind !== "orchestrate") return false;
        const { steps = [], problems: [problem] = [] } = stay.result ?? {};
        const flaw = problem?.message ?? flawIn(frame, stay.node, steps);
        return flaw && `A plan was accepted that should not have been. ${flaw}`;
      },
    },
  },
  {
    name: "steps-follow-their-needs",
    guarantee: "explicit joins",
    on: {
      "scope.opened": ({ branch, flow }, { stay }) => {
        if (stay?.node.kind !== "orchestrate" || branch === undefined) return false;
        const { fan, node, result } = stay;
        const step = result?.steps?.[branch];
        if (!step || node.tools.find(({ label }) => label === step.tool)?.flow !== flow)
          return `Step ${branch + 1} ran with another tool than the plan gave it.`;
        const unmet = step.needs.find((id) => fan?.endings[fan.places.get(id) ?? -1]?.status !== "done");
        return unmet !== undefined && `"${step.id}" started, and "${unmet}" was not done.`;
      },
    },
  },
];
