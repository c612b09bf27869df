import type { Flow, Limits, Plan, PlanNode } from "../core/plan.ts";
import type { Context } from "./context.ts";
import type { Effect } from "./effect.ts";
import type { ReadPlan } from "./planned-steps.ts";
import type { Schema } from "./schema.ts";

/** The values of earlier nodes, by name. */
export type ScopeView = Readonly<Record<string, unknown>>;

export type OfScope = (scope: ScopeView, context: Context) => unknown;
export type OfValue = (value: unknown, scope: ScopeView, context: Context) => unknown;

/** The user code of one node. A plan refers to it by position alone. */
export interface NodeCode {
  run?: OfScope;
  /** The body of an inline flow: it gets that flow's input, and the scope of its parent. */
  inline?: OfValue;
  /** Checks the flow's input, the node's output or a reviewer's edit. */
  schema?: Schema;
  /** Gives the input of the node's children. */
  input?: OfScope;
  choose?: OfScope;
  readPlan?: (data: unknown, maxSteps: number) => Promise<ReadPlan>;
  until?: OfValue;
  /** A validation's check, or done's evidence. */
  check?: OfValue;
  /** The schemas of a wait's signals, and the functions that give its times. */
  signals?: Record<string, Schema>;
  times?: OfScope;
  preview?: (payload: unknown) => string;
  effect?: Effect<unknown>;
  retryWhen?: (error: unknown) => boolean;
}

/** A node before the flows that it opens have their places in a plan. */
export interface NodeDraft {
  compile(place: (flow: FlowDraft) => number): PlanNode;
  code: NodeCode;
}

export interface FlowDraft {
  name: string;
  nodes: NodeDraft[];
  budget?: Limits;
  inline?: true;
  agent?: Flow["agent"];
  pattern?: string;
  version?: string;
}

/** A plan, with its code by flow and node. */
export interface Program {
  plan: Plan;
  code: NodeCode[][];
}

const DEFINITION = Symbol.for("keelson.workflow");
declare const TYPES: unique symbol;

/** A finished workflow. It is a value: run it, or use it as a child, branch, loop body or handler. */
export interface Workflow<
  Input = never,
  Output = unknown,
  Unaccepted extends boolean = boolean,
  Scope = unknown,
> {
  readonly name: string;
  readonly plan: Plan;
  /** Only for the type checker. `unaccepted` says that its caller must give evidence for its effects. */
  readonly [TYPES]: { accepts: (input: Input) => void; gives: Output; unaccepted: Unaccepted; scope: Scope };
}

export interface Definition extends Program {
  draft: FlowDraft;
}

export function asWorkflow(definition: Definition): Workflow<never, never, never, never> {
  const workflow = { name: definition.draft.name, plan: definition.plan };
  return Object.freeze(Object.defineProperty(workflow, DEFINITION, { value: definition })) as Workflow<
    never,
    never,
    never,
    never
  >;
}

export function isWorkflow(value: unknown): value is Workflow {
  return typeof value === "object" && value !== null && DEFINITION in value;
}

export function definitionOf(workflow: Workflow): Definition {
  return Reflect.get(workflow, DEFINITION);
}
