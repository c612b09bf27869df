import type { Context } from "../../graph/context.ts";
import type { Awaitable, Effect } from "../../graph/effect.ts";
import type { Attempts } from "../../graph/options.ts";
import type { Workflow } from "../../graph/program.ts";
import type { Schema } from "../../graph/schema.ts";
import type { Budget, Duration } from "../../graph/settings.ts";

/** Which calls wait for a person, who can approve, deny or edit each one. */
export type ToolReview<Input> =
  | boolean
  | ((input: Input) => Awaitable<boolean>)
  | { when?: (input: Input) => Awaitable<boolean>; role?: string; expires?: Duration };

interface Described<Input> {
  description: string;
  input: Schema<unknown, Input>;
  /** The pattern that its calls belong to, as for a workflow. */
  pattern?: string;
}

/** A tool that only looks. It may run more than once. `shared` comes from its agent's input. */
export interface ReadTool<Input = never, Shared = never> extends Described<Input>, Attempts {
  kind: "read";
  execute: (input: Input, context: Context, shared: Shared) => unknown;
}

/** A tool that may change the world. Each call is an effect, with all of an effect's guarantees. */
export interface EffectTool<Input = never> extends Described<Input>, Attempts, Omit<Effect<Input>, "send"> {
  kind?: "effect";
  execute: (input: Input, context: Context) => unknown;
  review?: ToolReview<Input>;
}

/** A workflow or an agent as a tool. Each call is a nested run. */
export interface WorkflowTool<Input = never> extends Partial<Described<Input>> {
  description: string;
  workflow: Workflow<Input>;
  /** The envelope of each call. */
  budget?: Budget;
  review?: ToolReview<Input>;
}

/** A tool made with the AI SDK's `tool()`. It is an effect, unless given as `{ ...sdkTool, kind: "read" }`. */
export interface SdkTool extends Attempts {
  inputSchema: unknown;
  kind?: "read" | "effect";
  review?: ToolReview<never>;
}

declare const SHARED: unique symbol;

/** A tool, ready for an agent. It may return text, bytes, a stream of either, data, or a `toolOutput`. */
export interface Tool<Shared = unknown> {
  readonly description: string;
  /** Only for the type checker. */
  readonly [SHARED]: (shared: Shared) => void;
}

/** Declares a tool. One that does not say it is a read is an effect. */
export function tool<Input, Shared = unknown>(definition: ReadTool<Input, Shared>): Tool<Shared>;
export function tool<Input>(definition: EffectTool<Input> | WorkflowTool<Input>): Tool;
export function tool(definition: object): object {
  return definition;
}
