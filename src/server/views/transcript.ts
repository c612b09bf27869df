import { NODES } from "../../agent/agent.ts";
import type { ReplyPart, Message as Stored, ToolResult, UserContent } from "../../agent/message.ts";
import type { Progress, Reply } from "../../agent/progress.ts";
import type { CheckedRequestOf, ReplyOf } from "../../api/routes.ts";
import type { Message } from "../../api/task-shapes.ts";
import { KeelsonError } from "../../core/error.ts";
import type { Host } from "../../ports/host.ts";
import { encode } from "../../values/encode.ts";
import { describeArtifact } from "../wire.ts";
import { isArtifact } from "./artifacts.ts";
import type { Nest, Outline } from "./outline.ts";

type Part = Message["parts"][number];

function partsOf(part: ReplyPart | Exclude<UserContent, string>[number]): Part[] {
  if ("text" in part) return [{ type: part.type, text: part.text }];
  if (part.type === "tool-call")
    return [{ type: part.type, id: part.id, tool: part.tool, input: encode(part.input) }];
  if (!("data" in part)) return [];
  const filename = "filename" in part ? part.filename : undefined;
  return [
    {
      type: "file",
      mediaType: part.mediaType,
      filename,
      stored: isArtifact(part.data) ? describeArtifact(part.data) : undefined,
    },
  ];
}

function resultPart({ id, tool, failed, shown, stored, files = [] }: ToolResult): Part {
  return {
    type: "tool-result",
    id,
    tool,
    failed,
    shown,
    stored: stored && describeArtifact(stored.artifact),
    files: files.map(describeArtifact),
  };
}

function describe(message: Stored): Message {
  const { role } = message;
  if (role === "tool") return { role, note: false, parts: message.results.map(resultPart) };
  if (role === "assistant") return { role, note: false, parts: message.parts.flatMap(partsOf) };
  const { content, note = false } = message;
  return {
    role,
    note,
    parts: typeof content === "string" ? [{ type: "text", text: content }] : content.flatMap(partsOf),
  };
}

/** The transcript as of a turn. One that has not ended well gives what it has: its reply, and the results that came. */
async function messagesAt(host: Host, id: string, { span, input, stays }: Nest): Promise<Stored[]> {
  const progress = (await host.value(id, span.output ?? input)) as Progress;
  const messages = progress.transcript.toArray();
  const replied = stays.find(({ node }) => node.name === NODES.reply)?.output;
  if (span.output || !replied) return messages;
  messages.push({ role: "assistant", parts: ((await host.value(id, replied)) as Reply).parts });
  const results: ToolResult[] = [];
  for (const call of stays.find(({ node }) => node.name === NODES.calls)?.children ?? [])
    if (call.span.output) results.push((await host.value(id, call.span.output)) as ToolResult);
  return results.length > 0 ? [...messages, { role: "tool", results }] : messages;
}

export async function transcriptOf(
  host: Host,
  outline: Outline,
  { id, offset, limit }: CheckedRequestOf<"transcript">,
): Promise<ReplyOf<"transcript">> {
  const { span, stays } = outline.nest(id);
  if (!span.agent)
    throw new KeelsonError(
      "not_found",
      `${id} is no agent, so it has no transcript. Its nested runs of the kind "agent" have one.`,
    );
  const turn = stays
    .flatMap(({ children }) => children)
    .findLast((child) => child.flow.agent?.part === "turn");
  const messages = turn ? await messagesAt(host, id, turn) : [];
  return { messages: messages.slice(offset, offset + limit).map(describe), total: messages.length };
}
