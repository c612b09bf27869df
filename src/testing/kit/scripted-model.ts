import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FinishReason,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart,
} from "@ai-sdk/provider";
import { tokensIn } from "../../agent/models/estimate.ts";
import { Settings } from "../../graph/settings.ts";
import type { Price } from "../../ports/model.ts";

/** What a scripted model does on one call. Text is the whole reply, and an error is thrown. */
export type Reply =
  | string
  | Error
  | {
      text?: string;
      /** Written as JSON text. */
      json?: unknown;
      /** An `input` that is a string is sent as it is, so that broken JSON can be scripted. */
      toolCalls?: readonly { tool: string; input: unknown }[];
      reasoning?: string;
      finish?: LanguageModelV3FinishReason["unified"];
      /** Tokens. They are estimated from the prompt and the reply unless set. */
      usage?: { input: number; output: number };
    };

export type Script =
  readonly Reply[] | ((call: LanguageModelV3CallOptions, index: number) => Reply | Promise<Reply>);

export interface ScriptedModel extends LanguageModelV3 {
  /** Every call so far, including those that failed. */
  readonly calls: readonly LanguageModelV3CallOptions[];
  /** The model with a price, which a budget in usd needs outside a test runtime. */
  readonly priced: { model: LanguageModelV3; price: Price };
}

export const SCRIPTED = "scripted";
/** A dollar for a million tokens, in or out. */
export const SCRIPTED_PRICE: Price = Object.freeze({ input: 1, output: 1 });

/** The meter takes an error of this shape for a refusal: nothing is billed, and nothing is tried again. */
export function refuse(message: string): never {
  throw Object.assign(new Error(message), { statusCode: 400, isRetryable: false });
}

function resultOf(
  reply: Reply,
  { prompt, tools }: LanguageModelV3CallOptions,
  index: number,
): LanguageModelV3GenerateResult {
  if (reply instanceof Error) throw reply;
  const given = typeof reply === "string" ? { text: reply } : reply;
  if (typeof given !== "object" || given === null)
    refuse(`Reply ${index + 1} of the script is ${given}. A reply is text, an error or an object.`);
  const { text, json, toolCalls = [], reasoning, finish, usage, ...others } = given;
  const [other] = Object.keys(others);
  if (other) refuse(`Reply ${index + 1} of the script has "${other}". To answer with data, use { json }.`);
  if (text !== undefined && json !== undefined)
    refuse(`Reply ${index + 1} of the script has both text and json.`);

  const said = text ?? JSON.stringify(json);
  const content: LanguageModelV3GenerateResult["content"] = [];
  if (reasoning !== undefined) content.push({ type: "reasoning", text: reasoning });
  if (said !== undefined) content.push({ type: "text", text: said });
  for (const [place, { tool, input = {} }] of toolCalls.entries()) {
    content.push({
      type: "tool-call",
      toolCallId: `call-${prompt.length}-${place + 1}`,
      toolName: tool,
      input: typeof input === "string" ? input : JSON.stringify(input),
    });
  }
  const unified = finish ?? (toolCalls.length > 0 ? "tool-calls" : "stop");
  const { input, output } = usage ?? { input: tokensIn([prompt, tools]), output: tokensIn(content) };
  return {
    content,
    finishReason: { unified, raw: unified },
    usage: {
      inputTokens: { total: input, noCache: input, cacheRead: undefined, cacheWrite: undefined },
      outputTokens: { total: output, text: undefined, reasoning: undefined },
    },
    warnings: [],
  };
}

function streamOf(result: LanguageModelV3GenerateResult): ReadableStream<LanguageModelV3StreamPart> {
  const { content, finishReason, usage } = result;
  return new ReadableStream({
    start(controller) {
      controller.enqueue({ type: "stream-start", warnings: [] });
      for (const part of content) {
        if (part.type === "text" || part.type === "reasoning") {
          const id = part.type;
          controller.enqueue({ type: `${id}-start`, id });
          controller.enqueue({ type: `${id}-delta`, id, delta: part.text });
          controller.enqueue({ type: `${id}-end`, id });
        } else controller.enqueue(part);
      }
      controller.enqueue({ type: "finish", finishReason, usage });
      controller.close();
    },
  });
}

/** A model for tests, which gives the replies of a list in order, or asks a function for each. */
export function scriptedModel(script: Script): ScriptedModel {
  if (typeof script !== "function" && !Array.isArray(script))
    new Settings("scriptedModel", "invalid_option").refuse("a script is a list of replies, or a function.");
  const calls: LanguageModelV3CallOptions[] = [];
  const doGenerate = async (call: LanguageModelV3CallOptions): Promise<LanguageModelV3GenerateResult> => {
    const index = calls.push(call) - 1;
    if (typeof script === "function") return resultOf(await script(call, index), call, index);
    if (index >= script.length)
      refuse(`Its script has run out: this is call ${index + 1}, and the list holds ${script.length}.`);
    return resultOf(script[index] as Reply, call, index);
  };
  const model: ScriptedModel = {
    specificationVersion: "v3",
    provider: SCRIPTED,
    modelId: SCRIPTED,
    supportedUrls: {},
    calls,
    get priced() {
      return { model, price: SCRIPTED_PRICE };
    },
    doGenerate,
    doStream: async (call) => ({ stream: streamOf(await doGenerate(call)) }),
  };
  return model;
}
