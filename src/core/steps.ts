import { known, type OrchestrateNode, type PlannedTool, RESOURCES, type Spend } from "./plan.ts";

/** One step of a plan that arrived as data. */
export interface PlannedStep {
  id: string;
  tool: string;
  /** The steps that must be done before it starts. */
  needs: string[];
  /** Of its input as the plan gives it. */
  digest: string;
}

/** One reason to refuse a plan that arrived as data. */
export type StepProblem = {
  code:
    | "malformed"
    | "too_many_steps"
    | "duplicate_step"
    | "missing_step"
    | "unknown_tool"
    | "invalid_input"
    | "cycle"
    | "guard_skipped"
    | "over_budget";
  message: string;
  step?: string;
};

/** The order that a plan's steps impose on one another, by their places in the plan. */
export interface StepOrder {
  needs: number[][];
  /** The steps that need each one. */
  next: number[][];
  /** How many of its needs each step still waits for. */
  unmet: number[];
  /** The steps whose needs are met, in the order in which they were. They start in this order. */
  ready: number[];
}

export function toolOf(node: OrchestrateNode, { tool }: PlannedStep): PlannedTool | undefined {
  return node.tools.find(({ label }) => label === tool);
}

/** A need that names no step is left out. */
export function orderOf(steps: readonly PlannedStep[]): StepOrder {
  const places = new Map(steps.map(({ id }, index) => [id, index]));
  const needs = steps.map((step) => step.needs.flatMap((id) => places.get(id) ?? []));
  const next = steps.map((): number[] => []);
  for (const [index, earlier] of needs.entries()) for (const each of earlier) next[each]?.push(index);
  const unmet = needs.map(({ length }) => length);
  return { needs, next, unmet, ready: unmet.flatMap((count, index) => (count === 0 ? index : [])) };
}

export function markDone({ next, unmet, ready }: StepOrder, step: number): void {
  for (const later of next[step] ?? []) {
    unmet[later] = known(unmet[later], "a step's needs") - 1;
    if (unmet[later] === 0) ready.push(later);
  }
}

function* checkNames(node: OrchestrateNode, steps: readonly PlannedStep[]): Generator<StepProblem> {
  const ids = new Set<string>();
  for (const { id } of steps) {
    if (ids.has(id)) yield { code: "duplicate_step", step: id, message: `Two steps have the id "${id}".` };
    ids.add(id);
  }
  const tools = node.tools.map(({ label }) => label).join(", ");
  for (const each of steps) {
    const { id: step, tool, needs } = each;
    if (!toolOf(node, each))
      yield {
        code: "unknown_tool",
        step,
        message: `"${step}" uses "${tool}", which is not one of the tools: ${tools}.`,
      };
    for (const need of needs.filter((id) => !ids.has(id)))
      yield {
        code: "missing_step",
        step,
        message: `"${step}" needs "${need}", which is not a step of the plan.`,
      };
  }
}

function* checkCycles(steps: readonly PlannedStep[]): Generator<StepProblem> {
  const order = orderOf(steps);
  // The loop also visits what its own body adds.
  for (const step of order.ready) markDone(order, step);
  // Each step that is left waits for another that is left, so following them must come round.
  const isLeft = (step: number): boolean => order.unmet[step] !== 0;
  const walk = new Set<number>();
  let at = order.unmet.findIndex((count) => count > 0);
  if (at < 0) return;
  for (; !walk.has(at); at = known(order.needs[at]?.find(isLeft), "a waiting step's need")) walk.add(at);
  const ids = [...[...walk].slice([...walk].indexOf(at)), at].map((step) => steps[step]?.id);
  yield { code: "cycle", step: ids[0], message: `The steps wait for each other: ${ids.join(" needs ")}.` };
}

/** A guard's step passes one input, for one step. */
function* checkGuards(node: OrchestrateNode, steps: readonly PlannedStep[]): Generator<StepProblem> {
  const unspent = new Map(steps.map((step) => [step.id, step]));
  for (const each of steps) {
    for (const guard of toolOf(node, each)?.requires ?? []) {
      const pass = each.needs.find(
        (id) => unspent.get(id)?.tool === guard && unspent.get(id)?.digest === each.digest,
      );
      if (pass !== undefined) {
        unspent.delete(pass);
        continue;
      }
      const message = `"${each.id}" uses "${each.tool}", so its needs must name a step of its own that uses "${guard}" on the very same input.`;
      yield { code: "guard_skipped", step: each.id, message };
    }
  }
}

/** The sum of the envelopes that a plan's steps are given. */
export function costOfSteps(node: OrchestrateNode, steps: readonly PlannedStep[]): Spend {
  const cost: Spend = {};
  for (const step of steps) {
    const budget = toolOf(node, step)?.budget;
    for (const resource of RESOURCES) cost[resource] = (cost[resource] ?? 0) + (budget?.[resource] ?? 0);
  }
  return cost;
}

/** What is wrong with a plan's structure. */
export function checkSteps(node: OrchestrateNode, steps: readonly PlannedStep[]): StepProblem[] {
  return [...checkNames(node, steps), ...checkCycles(steps), ...checkGuards(node, steps)];
}
