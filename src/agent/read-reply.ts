import type { LanguageModelV3StreamPart } from "@ai-sdk/provider";
import type { Context } from "../graph/context.ts";
import type { FilePart, ReplyPart } from "./message.ts";

/** A reply as it came. The `input` of a tool call is still the text that the model wrote. */
export interface RawReply {
  parts: ReplyPart[];
  finish: string;
}

/** The parts that only the later version of the interface has, or that it shapes differently. */
type LaterPart = { providerMetadata?: unknown } & (
  | { type: "custom"; kind: string }
  | {
      type: "file" | "reasoning-file";
      mediaType: string;
      data: string | Uint8Array | { data: string | Uint8Array } | { url: URL };
    }
);

async function keepFile(
  part: Extract<LaterPart, { data: unknown }>,
  context: Context,
): Promise<FilePart["data"]> {
  const { data } = part;
  if (typeof data === "object" && "url" in data) return data.url;
  const content = typeof data === "object" && "data" in data ? data.data : data;
  return context.store(
    typeof content === "string" ? Buffer.from(content, "base64") : content,
    part.mediaType,
  );
}

/** Gathers a stream into parts, in the order in which they began, each with its provider's metadata. */
export async function readReply(
  stream: ReadableStream<LanguageModelV3StreamPart>,
  context: Context,
  emits: boolean,
): Promise<RawReply> {
  const parts: ReplyPart[] = [];
  const open = new Map<string, ReplyPart>();
  const partFor = (key: string, fresh: ReplyPart, metadata: unknown): ReplyPart => {
    const part = open.get(key) ?? fresh;
    if (part === fresh) parts.push(fresh);
    open.set(key, part);
    if (metadata !== undefined && metadata !== null) part.metadata = metadata;
    return part;
  };
  let finish = "other";
  for await (const next of stream as ReadableStream<
    Exclude<LanguageModelV3StreamPart, { type: "file" }> | LaterPart
  >) {
    switch (next.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = next.type.startsWith("text") ? "text" : "reasoning";
        const part = partFor(`${type} ${next.id}`, { type, text: "" }, next.providerMetadata);
        if ("delta" in next && "text" in part && next.delta !== "") {
          part.text += next.delta;
          if (emits) context.emit({ type, text: next.delta });
        }
        // Providers use an id again once its part has ended.
        if (next.type.endsWith("-end")) open.delete(`${type} ${next.id}`);
        break;
      }
      case "tool-input-start":
        partFor(
          `call ${next.id}`,
          { type: "tool-call", id: next.id, tool: next.toolName, input: "" },
          next.providerMetadata,
        );
        break;
      case "tool-input-delta": {
        const part = open.get(`call ${next.id}`);
        if (part?.type === "tool-call") part.input += next.delta;
        break;
      }
      case "tool-call": {
        const call: ReplyPart = {
          type: "tool-call",
          id: next.toolCallId,
          tool: next.toolName,
          input: next.input,
        };
        Object.assign(partFor(`call ${call.id}`, call, next.providerMetadata), { input: next.input });
        open.delete(`call ${call.id}`);
        break;
      }
      case "file":
      case "reasoning-file":
        parts.push({
          type: next.type,
          mediaType: next.mediaType,
          data: await keepFile(next, context),
          metadata: next.providerMetadata,
        });
        break;
      case "custom":
        parts.push({ type: next.type, kind: next.kind, metadata: next.providerMetadata });
        break;
      case "finish":
        finish = next.finishReason.unified;
        break;
      default:
    }
  }
  // Providers refuse an empty text when it is sent back, unless it carries something of theirs.
  return {
    parts: parts.filter((part) => !("text" in part) || part.text !== "" || part.metadata !== undefined),
    finish,
  };
}
