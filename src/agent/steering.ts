import type { Context } from "../graph/context.ts";
import type { Awaitable } from "../graph/effect.ts";
import { isWorkflow } from "../graph/program.ts";
import type { Settings } from "../graph/settings.ts";
import type { Message } from "./message.ts";
import type { ToolSet } from "./tools/registry.ts";
import type { ToolFacts } from "./tools/toolbox.ts";
import type { Reshaping } from "./view.ts";

/** An agent as it stands before a model call. */
export interface AgentTurn<Shared = unknown> {
  /** 1 for the first. */
  number: number;
  /** The whole transcript, whatever the model is shown of it. */
  messages: readonly Message[];
  /** Every tool that it has, offered or not. */
  tools: readonly ToolFacts[];
  shared: Shared;
}

export interface TurnAdvice {
  /** The only tools to offer. A call of any other is refused. */
  tools?: readonly string[];
  /** Shown after the last message, on this turn alone. */
  note?: string;
  /** Why it must stop. It ends `exhausted` or, with `lastAnswer`, is asked for its answer. */
  halt?: string;
}

/** A call whose arguments fit its tool's schema, and which has not yet run. */
export interface ProposedCall {
  tool: string;
  /** As the model wrote them. */
  input: unknown;
  /** The tools of the calls that were let through before it in the same reply. */
  after: readonly string[];
}

/** Rules that guide an agent's turns. The two functions run in the model call's node, so again with each retry. */
export interface Steering<Shared = unknown> {
  /** Added to the agent's own. */
  tools?: ToolSet<Shared>;
  beforeTurn?: (turn: AgentTurn<Shared>, context: Context) => Awaitable<TurnAdvice | undefined>;
  /** A text refuses the call, and is what the model is told. */
  beforeCall?: (
    call: ProposedCall,
    turn: AgentTurn<Shared>,
    context: Context,
  ) => Awaitable<string | undefined>;
  reshape?: Reshaping;
}

/** An agent's steerings, acting as one: each can only narrow what the others allow. */
export class Helm {
  readonly tools: ToolSet<unknown>;
  readonly reshape?: Reshaping;
  readonly #all: readonly Steering[];

  constructor(all: readonly Steering[], tools: ToolSet<unknown>, settings: Settings) {
    if (!Array.isArray(all)) settings.refuse("steering must be a list.");
    this.#all = all;
    this.tools = tools;
    for (const steering of this.#all) {
      settings.only(steering, ["tools", "beforeTurn", "beforeCall", "reshape"], "the parts of a steering");
      for (const hook of ["beforeTurn", "beforeCall"] as const)
        if (steering[hook] !== undefined) settings.function(steering[hook], hook);
      const twin = Object.keys(steering.tools ?? {}).find((name) => Object.hasOwn(this.tools, name));
      if (twin !== undefined) settings.refuse(`two of its tools are named "${twin}".`);
      this.tools = { ...this.tools, ...steering.tools };
      if (!steering.reshape) continue;
      if (this.reshape) settings.refuse("only one of its steerings may reshape.");
      settings.only(steering.reshape, ["when", "by"], "the parts of reshape");
      settings.function(steering.reshape.when, "reshape.when");
      if (!isWorkflow(steering.reshape.by)) settings.refuse("reshape.by must be a workflow.");
      this.reshape = steering.reshape;
    }
  }

  async advise(turn: AgentTurn, context: Context): Promise<TurnAdvice> {
    const merged: TurnAdvice = {};
    for (const { beforeTurn } of this.#all) {
      const { tools, note, halt } = (await beforeTurn?.(turn, context)) ?? {};
      if (tools) merged.tools = tools.filter((name) => merged.tools?.includes(name) ?? true);
      if (note) merged.note = merged.note ? `${merged.note}\n\n${note}` : note;
      merged.halt ??= halt;
    }
    return merged;
  }

  async objection(call: ProposedCall, turn: AgentTurn, context: Context): Promise<string | undefined> {
    for (const { beforeCall } of this.#all) {
      const problem = await beforeCall?.(call, turn, context);
      if (problem !== undefined) return problem;
    }
    return undefined;
  }
}
