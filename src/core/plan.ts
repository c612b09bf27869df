/** A compiled workflow: plain JSON, with no user code. `flows[0]` is the root. */
export interface Plan {
  flows: Flow[];
}

/** One workflow of a plan. Its first node is `input` and its last is `done`. */
export interface Flow {
  name: string;
  /** Sets it apart from code that has the same nodes. */
  version?: string;
  nodes: PlanNode[];
  budget?: Limits;
  /** A plain function used as a branch, loop body or handler. It reads the scope of its parent. */
  inline?: true;
  /** For tools that read a plan. The core treats an agent's flows like any other. */
  agent?: AgentPart;
  /** The pattern that its nodes belong to, as do those of the flows beneath it that name none. */
  pattern?: string;
}

/** An agent's loop, one turn, the choice of a tool for one call, or a tool of one of three kinds. */
export type AgentPart =
  | { part: "loop" | "call" | "read" | "effect" | "workflow" }
  | { part: "turn"; promptTokens: number; outputTokens: number };

export const RESOURCES = ["tokens", "microUsd", "calls", "bytes"] as const;
export type Resource = (typeof RESOURCES)[number];

/** Amounts are whole numbers, so that sums are exact. An absent amount is zero. */
export type Spend = { [R in Resource]?: number };

/** An envelope. An absent amount is unlimited. */
export interface Limits extends Spend {
  timeMs?: number;
  tools?: string[];
  /** When it runs out, its work waits for a person to raise it. */
  waits?: true;
}

export interface RetryPolicy {
  attempts: number;
  delayMs: number;
  factor: number;
  maxDelayMs: number;
}

/** A move to another node of the same flow. One that goes back needs `max`, its allowance. */
export interface Jump {
  to: string;
  max?: number;
}

/** Where a route leads: to another node, or into a flow whose output becomes the node's own. */
export type Target = Jump | { flow: number };

/** The ways in which a node can go wrong, each of which may have a route. */
export const TROUBLES = ["error", "timeout", "denied", "exhausted", "invalid"] as const;
export type Trouble = (typeof TROUBLES)[number];

export type JoinPolicy = { kind: "all" } | { kind: "partial" } | { kind: "quorum"; count: number };

interface Common {
  name: string;
  retry?: RetryPolicy;
  timeoutMs?: number;
  /** The longest that an attempt may go without reporting progress. */
  idleMs?: number;
  on?: { [T in Trouble]?: Target };
  /** The flow that undoes a step, a child or an effect. */
  undo?: number;
}

interface Parent extends Common {
  /** User code computes the children's input; otherwise they get this flow's input. */
  prepares: boolean;
  /** The envelope of each child. */
  budget?: Limits;
}

export interface InputNode extends Common {
  kind: "input";
  checked: boolean;
}

export interface StepNode extends Common {
  kind: "step";
  /** The join whose assertions it resolves. */
  of?: string;
  /** The node whose value its undo is given as `input`, if not the flow's input. */
  given?: string;
  /** The tool that this node runs, which every envelope above it must allow. */
  tool?: string;
}

export interface RouteNode extends Common {
  kind: "route";
  branches: { label: string; target: Target }[];
  budget?: Limits;
}

export interface ChildNode extends Parent {
  kind: "child";
  flow: number;
}

export interface LoopNode extends Parent {
  kind: "loop";
  flow: number;
  max: number;
}

interface Fan extends Parent {
  join: JoinPolicy;
  losers: "cancel" | "keep";
  concurrency: number;
  withinMs?: number;
}

export interface ParallelNode extends Fan {
  kind: "parallel";
  branches: { label: string; flow: number }[];
}

export interface MapNode extends Fan {
  kind: "map";
  flow: number;
}

/** What a step of a plan may use. `requires` names the tools that must have passed the step's input. */
export interface PlannedTool {
  label: string;
  flow: number;
  requires: string[];
  budget?: Limits;
}

/** Runs its flow's input, a plan of at most `max` steps, as branches that start when their needs are done. */
export interface OrchestrateNode extends Fan {
  kind: "orchestrate";
  tools: PlannedTool[];
  max: number;
}

export interface ValidateNode extends Common {
  kind: "validate";
  of: string;
}

export interface ReviewNode extends Common {
  kind: "review";
  of: string;
  editable: boolean;
  /** A denial opens the review again instead of ending the run. */
  pauses: boolean;
  role?: string;
  expiresMs?: number;
}

export interface EffectNode extends Common {
  kind: "effect";
  of: string;
  requires: string[];
  looksUp: boolean;
  sendWithinMs: number;
  tool?: string;
}

/** Waits for the first, or all, of some signals and timers. */
export interface WaitNode extends Common {
  kind: "wait";
  for: "first" | "all";
  signals: string[];
  /** The signals that have a schema. */
  checked: string[];
  /** User code gives the time of one that has no `afterMs`. */
  timers: { name: string; afterMs?: number }[];
  computes: boolean;
  withinMs?: number;
}

export interface DoneNode extends Common {
  kind: "done";
  /** Who accepts this flow's effects: its own check, or the check of the flow that calls it. */
  evidence?: "own" | "caller";
  /** Once the flow is done, nothing in it is undone. */
  final?: true;
}

export type FanNode = ParallelNode | MapNode | OrchestrateNode;

export type PlanNode =
  | InputNode
  | StepNode
  | RouteNode
  | ChildNode
  | LoopNode
  | FanNode
  | ValidateNode
  | ReviewNode
  | EffectNode
  | WaitNode
  | DoneNode;

/** For values that the plan checks or the order of events guarantee. A miss stops that run alone. */
export function known<T>(value: T | null | undefined, what: string): T {
  if (value === undefined || value === null) throw new Error(`Broken invariant: ${what} is missing.`);
  return value;
}

const positions = new WeakMap<Flow, Map<string, number>>();

/** The index of a node in its flow, or -1. */
export function positionOf(flow: Flow, name: string): number {
  let byName = positions.get(flow);
  if (!byName) {
    byName = new Map(flow.nodes.map((node, index) => [node.name, index]));
    positions.set(flow, byName);
  }
  return byName.get(name) ?? -1;
}

/** The node whose value this one checks, sends or resolves. */
export function subjectOf(node: PlanNode): string | undefined {
  return "of" in node ? node.of : undefined;
}

/** Every labelled way out of a node, apart from carrying on to the next one. */
export function routesOf(node: PlanNode): { label: string; target: Target }[] {
  const routes = node.kind === "route" ? [...node.branches] : [];
  for (const trouble of TROUBLES) {
    const target = node.on?.[trouble];
    if (target) routes.push({ label: `on ${trouble}`, target });
  }
  return routes;
}

/** Every flow that a node may open. */
export function flowsOf(node: PlanNode): number[] {
  const flows = routesOf(node).flatMap(({ target }) => ("flow" in target ? [target.flow] : []));
  if (node.kind === "parallel") flows.push(...node.branches.map((branch) => branch.flow));
  if (node.kind === "orchestrate") flows.push(...node.tools.map((tool) => tool.flow));
  if ("flow" in node) flows.push(node.flow);
  if (node.undo !== undefined) flows.push(node.undo);
  return flows;
}

const effectful = new WeakMap<PlanNode, boolean>();

/** Whether a node is an effect or has an undo, or may open a flow that holds such a node. */
export function causesEffect(plan: Plan, node: PlanNode): boolean {
  let answer = effectful.get(node);
  if (answer === undefined) {
    answer =
      node.kind === "effect" ||
      node.undo !== undefined ||
      flowsOf(node).some((flow) => plan.flows[flow]?.nodes.some((inner) => causesEffect(plan, inner)));
    effectful.set(node, answer);
  }
  return answer;
}
