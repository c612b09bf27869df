import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { Context } from "../graph/context.ts";
import type { Awaitable } from "../graph/effect.ts";
import type { Source } from "../graph/joined.ts";
import type { Attempts, Verdict } from "../graph/options.ts";
import type { Schema } from "../graph/schema.ts";
import type { Budget } from "../graph/settings.ts";
import type { ModelChoice } from "../ports/model.ts";
import type { Artifact } from "../values/artifact.ts";
import { List } from "../values/list.ts";
import type { AgentView, Message, UserContent } from "./message.ts";
import type { Steering } from "./steering.ts";
import type { ToolSet } from "./tools/registry.ts";

/** A system message. `stable` comes first and is marked for the provider's prompt cache, so it should seldom change. */
export type Instructions = string | { stable: string; varying?: string };

/** `retry` (3 attempts unless set), `timeout` (15 minutes) and `idleTimeout` (3) are those of each model call. */
export interface GenerateOptions<Input, Output> extends Attempts {
  /** The runtime's model unless set. */
  model?: ModelChoice;
  /** A function is asked once, when the agent starts. */
  instructions?: Instructions | ((input: Input) => Instructions);
  /** The first message. Without it, a text input is sent as it is and any other as JSON. */
  prompt?: (input: Input) => UserContent;
  /** The answer must be JSON that this accepts. A wrong one is sent back with the reason. */
  output?: Schema<unknown, Output>;
  /** How many replies in a row may be sent back as unusable; 3 unless set. */
  maxRepairs?: number;
  /** For each reply; 4,096 unless set. */
  maxOutputTokens?: number;
  /** The most tokens in one prompt; 100,000 unless set. */
  contextTokens?: number;
  /** Passed to the provider with each call. */
  settings?: Pick<
    LanguageModelV3CallOptions,
    | "temperature"
    | "topP"
    | "topK"
    | "seed"
    | "stopSequences"
    | "presencePenalty"
    | "frequencyPenalty"
    | "headers"
    | "providerOptions"
  >;
  /** False keeps its tokens out of the run's stream. */
  stream?: boolean;
  budget?: Budget;
  /** The pattern that it is an instance of, as for a workflow. */
  pattern?: string;
}

export interface AgentOptions<Input, Output, Shared> extends GenerateOptions<Input, Output> {
  tools?: ToolSet<Shared>;
  /** Rules for which tools are offered, which calls run, what the model sees, and when to stop. */
  steering?: readonly Steering<Shared>[];
  /** What read tools may know of the input. The model cannot choose or change it. */
  shared?: (input: Input) => Shared;
  /** The most model replies; 20 unless set. */
  maxTurns?: number;
  /** The most text of one tool result that the model sees at a time; 4,096 unless set. */
  maxResultBytes?: number;
  /** When turns or budget are about to run out, ask for an answer without tools instead of ending `exhausted`. */
  lastAnswer?: boolean;
  /** The acceptance check for what its tools did. Without it, the calling workflow must have one. */
  evidence?: (result: AgentResult<Output>, context: Context) => Awaitable<Verdict>;
}

/** A tool output that an agent was given. */
export interface ToolSource extends Source {
  tool: string;
  handle: string;
  artifact: Artifact;
}

/** What an agent returns. It is only data: nothing in it approves or proves anything. */
export interface AgentResult<Output = string> {
  output: Output;
  /** It was told to answer before it had finished; see `lastAnswer`. */
  cutShort: boolean;
  /** The id of the agent's nested run. */
  run: string;
  sources: ToolSource[];
  transcript: List<Message>;
  /** What the model was last shown of the transcript, if a steering reshaped it. */
  view?: AgentView;
}

export function isAgentResult(output: unknown): output is AgentResult<unknown> {
  return Object(output).transcript instanceof List && "cutShort" in Object(output);
}
