import type { List } from "../values/list.ts";
import type { AgentView, Message, ReplyPart, ToolResult } from "./message.ts";
import type { Instructions, ToolSource } from "./options.ts";
import type { Call } from "./tools/flows.ts";
import type { ListedTool } from "./tools/mcp.ts";

/** What one turn of an agent hands to the next. The lists are stored once, however many turns carry them. */
export interface Progress {
  transcript: List<Message>;
  listed: List<ListedTool>;
  turn: number;
  /** How many replies in a row have been unusable. */
  repairs: number;
  shared: unknown;
  /** Only if they depend on the input. */
  instructions?: Instructions;
  view?: AgentView;
  answer?: { value: unknown; cutShort: boolean };
}

/** A model's reply, checked. */
export interface Reply {
  parts: ReplyPart[];
  calls: Call[];
  answer?: Progress["answer"];
  /** What to tell the model about an answer that will not do. */
  correction?: string;
}

/** The transcript after a turn. Results stand in the order of their calls, whichever finished first. */
export function withTurn(
  transcript: List<Message>,
  { parts, correction }: Reply,
  results: readonly ToolResult[],
): List<Message> {
  const added: Message[] = [{ role: "assistant", parts }];
  if (results.length > 0) added.push({ role: "tool", results: [...results] });
  if (correction !== undefined) added.push({ role: "user", content: correction, note: true });
  return transcript.concat(added);
}

export function resultsIn(messages: readonly Message[]): ToolResult[] {
  return messages.flatMap((message) => (message.role === "tool" ? message.results : []));
}

export function sourcesIn(messages: readonly Message[]): ToolSource[] {
  return resultsIn(messages).flatMap(({ tool, stored }) =>
    stored ? [{ uri: `artifact:${stored.artifact.digest}`, tool, ...stored }] : [],
  );
}
