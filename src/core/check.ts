import { arrow, type Edge, edgesOf, reach, spellPath } from "./paths.ts";
import {
  causesEffect,
  type EffectNode,
  type Flow,
  flowsOf,
  type Plan,
  type PlanNode,
  positionOf,
  routesOf,
  subjectOf,
} from "./plan.ts";

/** One reason to refuse a plan. */
export interface Problem {
  code:
    | "missing_node"
    | "duplicate_node"
    | "unreachable_node"
    | "unbounded_cycle"
    | "guard_bypass"
    | "effect_crossed"
    | "approval_reused"
    | "evidence_missing"
    | "quorum_impossible"
    | "tool_not_allowed";
  message: string;
  /** The offending path, where there is one. */
  path?: string;
}

/** Checks one flow of a plan. The flows that it opens must have been checked already. */
export function checkFlow(plan: Plan, flow: Flow): Problem[] {
  const missing = [...checkNames(flow)];
  if (missing.length > 0) return missing;
  const edges = edgesOf(flow);
  const problems = [...checkReachable(flow, edges), ...checkEvidence(plan, flow)];
  flow.nodes.forEach((node, index) => {
    problems.push(...checkReturns(plan, flow, edges, index), ...checkTools(plan, flow, node));
    const of = subjectOf(node);
    if (of !== undefined) problems.push(...checkSubject(plan, flow, edges, index, { ...node, of }));
    if (node.kind === "effect") problems.push(...checkGuards(flow, edges, index, node));
    if (node.kind === "parallel" && node.join.kind === "quorum" && node.join.count > node.branches.length) {
      const message = `"${node.name}" needs a quorum of ${node.join.count} from ${node.branches.length} branches.`;
      problems.push({ code: "quorum_impossible", message });
    }
  });
  return problems;
}

function* checkNames(flow: Flow): Generator<Problem> {
  for (const [index, node] of flow.nodes.entries()) {
    if (positionOf(flow, node.name) !== index) {
      yield { code: "duplicate_node", message: `Two nodes are named "${node.name}".` };
    }
    for (const { label, target } of routesOf(node)) {
      if ("to" in target && positionOf(flow, target.to) < 1) {
        const message = `"${node.name}" leads to "${target.to}", which is not a node that can be entered.`;
        yield { code: "missing_node", message, path: `${node.name} ${arrow(label)} ${target.to}` };
      }
    }
    for (const name of [subjectOf(node), ...(node.kind === "effect" ? node.requires : [])]) {
      if (name === undefined) continue;
      const position = positionOf(flow, name);
      if (position < 0 || position >= index) {
        const message = `"${node.name}" names "${name}", which is not a node before it.`;
        yield { code: "missing_node", message, path: `${name} -> ${node.name}` };
      }
    }
  }
}

function* checkReachable(flow: Flow, edges: Edge[][]): Generator<Problem> {
  const reached = reach(edges, 0, () => true);
  const lost = flow.nodes.find((_, index) => !reached.has(index));
  if (lost) yield { code: "unreachable_node", message: `No path leads to "${lost.name}".` };
}

function* checkReturns(plan: Plan, flow: Flow, edges: Edge[][], from: number): Generator<Problem> {
  const node = flow.nodes[from];
  for (const { label, target } of node ? routesOf(node) : []) {
    if (!("to" in target) || positionOf(flow, target.to) > from) continue;
    const to = positionOf(flow, target.to);
    const cycle = flow.nodes.slice(to, from + 1);
    const path = `${cycle.map(({ name }) => name).join(" -> ")} ${arrow(label)} ${target.to}`;
    if (target.max === undefined) {
      yield {
        code: "unbounded_cycle",
        message: `The return to "${target.to}" has no allowance. Give it a max.`,
        path,
      };
    }
    const effect = cycle.find((other) => causesEffect(plan, other));
    if (effect) {
      const message = `The return to "${target.to}" would repeat the effect in "${effect.name}". Use a loop to send more than once.`;
      yield { code: "effect_crossed", message, path };
    }
    const around = reach(edges, 0, (edge) => edge.to !== to);
    if (around.has(from)) {
      const message = `"${node?.name}" returns to "${target.to}", which a run may never have entered.`;
      yield { code: "missing_node", message, path: spellPath(flow, around, from) };
    }
  }
}

function* checkSubject(
  plan: Plan,
  flow: Flow,
  edges: Edge[][],
  index: number,
  node: PlanNode & { of: string },
): Generator<Problem> {
  const subject = positionOf(flow, node.of);
  const without = reach(edges, 0, (edge) => !(edge.from === subject && edge.writes));
  if (without.has(index)) {
    const message = `"${node.name}" can be reached without a value for "${node.of}".`;
    yield { code: "missing_node", message, path: spellPath(flow, without, index) };
  }
  if (node.kind !== "review" || !node.editable) return;
  const crossed = flow.nodes.slice(subject + 1, index);
  const effect = crossed.find((other) => causesEffect(plan, other));
  if (effect) {
    const message = `An edit to "${node.of}" at "${node.name}" would repeat the effect in "${effect.name}".`;
    yield {
      code: "effect_crossed",
      message,
      path: [node.of, ...crossed.map(({ name }) => name), node.name].join(" -> "),
    };
  }
}

function* checkGuards(flow: Flow, edges: Edge[][], index: number, effect: EffectNode): Generator<Problem> {
  for (const name of effect.requires) {
    const position = positionOf(flow, name);
    const guard = flow.nodes[position];
    if ((guard?.kind !== "validate" && guard?.kind !== "review") || guard.of !== effect.of) {
      const message = `"${effect.name}" requires "${name}", which is not a validation or review of "${effect.of}".`;
      yield { code: "guard_bypass", message, path: `${name} -> ${effect.name}` };
      continue;
    }
    const bypass = reach(edges, 0, (edge) => edge.from !== position || edge.label !== undefined);
    if (bypass.has(index)) {
      const message = `"${effect.name}" can be reached without passing "${name}".`;
      yield { code: "guard_bypass", message, path: spellPath(flow, bypass, index) };
    }
    if (guard.kind !== "review") continue;
    const onward = reach(edges, index, () => true);
    for (const later of onward.keys()) {
      const other = flow.nodes[later];
      if (later === index || other?.kind !== "effect" || !other.requires.includes(name)) continue;
      const message = `"${effect.name}" and "${other.name}" would both spend the approval of "${name}". Give each its own review.`;
      yield { code: "approval_reused", message, path: spellPath(flow, onward, later) };
    }
  }
}

/** Whether a node can go on from a child that was cut short, or that failed its own acceptance check. */
function absorbsEffect(plan: Plan, node: PlanNode): boolean {
  const absorbs = node.on !== undefined || ("join" in node && node.join.kind !== "all");
  return absorbs && causesEffect(plan, { ...node, on: undefined, undo: undefined });
}

/** The first node whose effects no acceptance check inside it is sure to cover. */
export function unacceptedEffect(plan: Plan, flow: Flow): PlanNode | undefined {
  const defers = (index: number): boolean => {
    const inner = plan.flows[index];
    const done = inner?.nodes.at(-1);
    return !!inner && done?.kind === "done" && done.evidence === "caller" && !!unacceptedEffect(plan, inner);
  };
  return flow.nodes.find(
    (node) =>
      node.kind === "effect" ||
      absorbsEffect(plan, node) ||
      flowsOf({ ...node, undo: undefined }).some(defers),
  );
}

function* checkEvidence(plan: Plan, flow: Flow): Generator<Problem> {
  const done = flow.nodes.at(-1);
  const effect = done?.kind === "done" && done.evidence === undefined && unacceptedEffect(plan, flow);
  if (effect) {
    const message = `"${effect.name}" changes the world in a way that nothing else is sure to check, so done needs an acceptance check: .done(output, { evidence }).`;
    yield { code: "evidence_missing", message, path: `${effect.name} -> done` };
  }
}

function* checkTools(plan: Plan, flow: Flow, node: PlanNode): Generator<Problem> {
  for (const allowed of [flow.budget?.tools, "budget" in node ? node.budget?.tools : undefined]) {
    const found = allowed && forbiddenTool(plan, node, allowed, new Set());
    if (found) {
      const message = `The tool "${found.tool}" is outside the envelope, which allows [${allowed.join(", ")}].`;
      yield { code: "tool_not_allowed", message, path: found.path };
    }
  }
}

function forbiddenTool(
  plan: Plan,
  node: PlanNode,
  allowed: string[],
  seen: Set<number>,
): { tool: string; path: string } | undefined {
  if ("tool" in node && node.tool !== undefined && !allowed.includes(node.tool))
    return { tool: node.tool, path: node.name };
  for (const flow of flowsOf(node)) {
    if (seen.has(flow)) continue;
    seen.add(flow);
    for (const inner of plan.flows[flow]?.nodes ?? []) {
      const found = forbiddenTool(plan, inner, allowed, seen);
      if (found) return { tool: found.tool, path: `${node.name} -> ${found.path}` };
    }
  }
  return undefined;
}
