import type { Message, ToolResult } from "../index.ts";

/** One tool call of an agent, with what came of it. */
export interface AgentStep extends ToolResult {
  input: unknown;
}

/** The text of a message. A file is only named, and calls and their results are left out. */
export function textOfMessage(message: Message): string {
  if (message.role === "tool") return "";
  const parts = message.role === "user" ? message.content : message.parts;
  if (typeof parts === "string") return parts;
  return parts
    .flatMap((part) =>
      part.type === "text" ? part.text : part.type === "file" ? `[${part.mediaType} file]` : [],
    )
    .join("\n");
}

/** The calls that the message at a place holds the results of. */
export function stepsAt(messages: readonly Message[], place: number): AgentStep[] {
  const [reply, message] = [messages[place - 1], messages[place]];
  if (message?.role !== "tool" || reply?.role !== "assistant") return [];
  const inputs = new Map(
    reply.parts.flatMap((part) => (part.type === "tool-call" ? [[part.id, part.input]] : [])),
  );
  return message.results.map((result) => ({ ...result, input: inputs.get(result.id) }));
}

/** The user's latest message, and the calls of each turn since. */
export function currentTask(messages: readonly Message[]): { task: string; turns: AgentStep[][] } {
  const place = messages.findLastIndex((message) => message.role === "user" && !message.note);
  const asked = messages[place];
  return {
    task: asked ? textOfMessage(asked) : "",
    turns: messages.flatMap(({ role }, index) =>
      index > place && role === "tool" ? [stepsAt(messages, index)] : [],
    ),
  };
}
