import type { LanguageModelV3, LanguageModelV3StreamPart } from "@ai-sdk/provider";
import type { ReplyPart } from "../../agent/message.ts";
import type { Reply } from "../../agent/progress.ts";
import { REFUSED } from "../../agent/tools/registry.ts";
import type { Context } from "../../graph/context.ts";
import type { ModelChoice, ModelSetting } from "../../ports/model.ts";
import { refuse } from "./scripted-model.ts";

/** The answer of a `model` exchange. */
export interface RecordedReply {
  model: string;
  parts: ReplyPart[];
  usage: { input: number; output: number };
  /** Why calls were refused. */
  problems?: { id: string; problem: string }[];
}

const replayed = new WeakSet<object>();

/** It goes by the recorded model's name, since code may read that, and tools are offered in its dialect. */
function named(name: string, doStream: LanguageModelV3["doStream"], usdPerToken: number): ModelSetting {
  const [provider = "", ...id] = name.split(":");
  const model: LanguageModelV3 = {
    specificationVersion: "v3",
    provider,
    modelId: id.join(":"),
    supportedUrls: {},
    doGenerate: unrecorded,
    doStream,
  };
  const setting = { model, price: { input: usdPerToken * 1e6, output: usdPerToken * 1e6 } };
  replayed.add(setting);
  return setting;
}

async function unrecorded(): Promise<never> {
  return refuse("This call is not in the recording.");
}

/** Puts a model that answers nothing in the place of any that code chooses. */
export function withoutRealModels(name: string): (choice: ModelChoice) => ModelChoice {
  const mute = named(name, unrecorded, 0);
  return (choice) => (replayed.has(Object(choice)) ? choice : mute);
}

async function streamParts(part: ReplyPart, context: Context): Promise<unknown[]> {
  const providerMetadata = part.metadata;
  switch (part.type) {
    case "text":
    case "reasoning":
      return [
        { type: `${part.type}-delta`, id: part.type, delta: part.text, providerMetadata },
        { type: `${part.type}-end`, id: part.type },
      ];
    case "tool-call": {
      const { type, id: toolCallId, tool: toolName } = part;
      return [{ type, toolCallId, toolName, input: JSON.stringify(part.input), providerMetadata }];
    }
    case "custom":
      return [{ ...part, providerMetadata }];
    default: {
      const { data } = part;
      const content = data instanceof URL ? { url: data } : "kind" in data ? await context.read(data) : data;
      return [{ ...part, data: content, providerMetadata }];
    }
  }
}

/** Runs an agent's own turn, with today's schemas and tools, on a model that says what was recorded. */
export async function replayReply(
  { model: name, parts, usage, problems = [] }: RecordedReply,
  usd: number,
  context: Context,
  turn: (context: Context) => unknown,
): Promise<Reply> {
  const doStream = async (): Promise<{ stream: ReadableStream<LanguageModelV3StreamPart> }> => {
    const said = (await Promise.all(parts.map((part) => streamParts(part, context)))).flat();
    said.push({
      type: "finish",
      finishReason: { unified: "stop", raw: "stop" },
      usage: { inputTokens: { total: usage.input }, outputTokens: { total: usage.output } },
    });
    const stream = new ReadableStream<LanguageModelV3StreamPart>({
      start(controller) {
        for (const part of said) controller.enqueue(part as LanguageModelV3StreamPart);
        controller.close();
      },
    });
    return { stream };
  };
  const model = await context.meter(named(name, doStream, usd / (usage.input + usage.output || 1)));
  const reply = (await turn(
    Object.create(context, { model: { value: model }, meter: { value: async () => model } }),
  )) as Reply;
  // Arguments that could not be read are journaled as none, so only the recording knows what was wrong with them.
  const calls = reply.calls.map((call) => {
    const problem = problems.find(({ id }) => id === call.id)?.problem;
    const part = parts.find((each) => each.type === "tool-call" && each.id === call.id);
    if (!problem || JSON.stringify(Object(part).input) !== "{}") return call;
    const { id, tool, handle, maxBytes, shared } = call;
    return { id, tool, handle, maxBytes, shared, route: REFUSED, problem };
  });
  return { ...reply, calls };
}
