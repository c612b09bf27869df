import type { Context } from "../graph/context.ts";
import type { Effect } from "../graph/effect.ts";
import type { Attempts } from "../graph/options.ts";
import type { Schema } from "../graph/schema.ts";

interface Described<Input> extends Attempts {
  description: string;
  input: Schema<unknown, Input>;
}

/** A tool that only looks. It may run more than once. `shared` comes from its agent's input. */
export interface ReadTool<Input = never, Shared = never> extends Described<Input> {
  kind: "read";
  execute: (input: Input, context: Context, shared: Shared) => unknown;
}

/** A tool that may change the world. Each call is an effect, with all of an effect's guarantees. */
export interface EffectTool<Input = never> extends Described<Input>, Omit<Effect<Input>, "send"> {
  kind?: "effect";
  execute: (input: Input, context: Context) => unknown;
}

declare const SHARED: unique symbol;

/** A tool, ready for an agent. It may return text, bytes, a stream of either, or data. */
export interface Tool<Shared = unknown> {
  readonly description: string;
  readonly input: Schema;
  /** Only for the type checker. */
  readonly [SHARED]?: (shared: Shared) => void;
}

/** Declares a tool. One that does not say it is a read is an effect. */
export function tool<Input, Shared = unknown>(definition: ReadTool<Input, Shared>): Tool<Shared>;
export function tool<Input>(definition: EffectTool<Input>): Tool;
export function tool(definition: Tool): Tool {
  return definition;
}
