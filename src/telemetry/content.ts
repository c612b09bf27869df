// What spans hold only when `content` is asked for. It is read from the journal, so it holds no declared secret.
import type { Attributes } from "@opentelemetry/api";
import type { Message, ReplyPart, ToolResult, UserContent } from "../agent/message.ts";
import type { Progress, Reply } from "../agent/progress.ts";
import type { Call } from "../agent/tools/flows.ts";
import type { Ref } from "../core/ref.ts";
import type { Span } from "../runtime/spans/span.ts";
import { encode } from "../values/encode.ts";

type Read = (ref: Ref) => Promise<unknown>;

/** Of one attribute. Collectors drop a whole batch that is too large. */
const MOST_CHARACTERS = 32_000;
const MOST_OF_A_TEXT = 8000;

function cut(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
}

/** It stays JSON, since only the texts in it are cut. One that is still too long becomes a text. */
function jsonOf(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  const json = JSON.stringify(encode(value), (_, part) =>
    typeof part === "string" ? cut(part, MOST_OF_A_TEXT) : part,
  );
  return json.length > MOST_CHARACTERS ? JSON.stringify(cut(json, MOST_CHARACTERS / 2)) : json;
}

function partsOf(parts: readonly (ReplyPart | Exclude<UserContent, string>[number])[]): object[] {
  return parts.flatMap((part): object[] => {
    if ("text" in part) return [{ type: part.type, content: cut(part.text, MOST_OF_A_TEXT) }];
    if (part.type !== "tool-call") return [];
    return [
      {
        type: "tool_call",
        id: part.id,
        name: part.tool,
        arguments: JSON.parse(jsonOf(part.input) ?? "null"),
      },
    ];
  });
}

function messageOf(message: Message): object {
  const { role } = message;
  if (role === "assistant") return { role, parts: partsOf(message.parts) };
  if (role === "user") {
    const { content } = message;
    return {
      role,
      parts: partsOf(typeof content === "string" ? [{ type: "text", text: content }] : content),
    };
  }
  const parts = message.results.map(({ id, shown }) => ({
    type: "tool_call_response",
    id,
    response: cut(shown, MOST_OF_A_TEXT),
  }));
  return { role, parts };
}

/** The latest messages that fit, since every call would otherwise repeat the whole transcript. */
function latest(messages: Message[]): string {
  const kept: string[] = [];
  let room = MOST_CHARACTERS;
  for (const message of messages.toReversed()) {
    const json = JSON.stringify(messageOf(message));
    room -= json.length;
    if (room < 0 && kept.length > 0) break;
    kept.unshift(json);
  }
  return `[${kept.join(",")}]`;
}

/** For the model call of an agent's turn. `reply` is absent if the call failed. */
export async function contentOfCall(read: Read, progress: Ref, reply?: Ref): Promise<Attributes> {
  const { transcript } = (await read(progress)) as Progress;
  const { parts } = reply ? ((await read(reply)) as Reply) : {};
  const finish = parts?.some(({ type }) => type === "tool-call") ? "tool_call" : "stop";
  return {
    "gen_ai.input.messages": latest(transcript.toArray()),
    "gen_ai.output.messages":
      parts && JSON.stringify([{ role: "assistant", parts: partsOf(parts), finish_reason: finish }]),
  };
}

export async function contentOfSpan(read: Read, span: Span, isRoot: boolean): Promise<Attributes> {
  const own = { "keelson.review.by": span.review?.by, "keelson.review.note": span.review?.note };
  const isToolCall = span.tool !== undefined && span.kind === "workflow";
  if (!isToolCall && !isRoot) return own;
  const [input, output] = await Promise.all([span.input, span.output].map((ref) => ref && read(ref)));
  if (isRoot) return { "keelson.input": jsonOf(input), "keelson.output": jsonOf(output) };
  return {
    "gen_ai.tool.call.id": (input as Call).id,
    "gen_ai.tool.call.arguments": jsonOf((input as Call).input),
    "gen_ai.tool.call.result": jsonOf((output as ToolResult | undefined)?.shown),
  };
}
