import type { Artifact } from "../values/artifact.ts";
import { List } from "../values/list.ts";

export interface FilePart {
  type: "file";
  mediaType: string;
  /** A URL is passed to the provider, which must be able to fetch it. */
  data: Uint8Array | Artifact | URL;
  filename?: string;
}

export type UserContent = string | readonly ({ type: "text"; text: string } | FilePart)[];

/** One part of a model's reply. `metadata` is the provider's own, and goes back to it unchanged. */
export type ReplyPart = { metadata?: unknown } & (
  | { type: "text" | "reasoning"; text: string }
  | { type: "tool-call"; id: string; tool: string; input: unknown }
  | { type: "file" | "reasoning-file"; mediaType: string; data: FilePart["data"] }
  | { type: "custom"; kind: string }
);

/** What came of one tool call. */
export interface ToolResult {
  /** The id of the call, as the provider knows it. */
  id: string;
  tool: string;
  /** Exactly the text that the model was shown. */
  shown: string;
  failed: boolean;
  /** The whole output, and the name by which the model can ask for more of it. */
  stored?: { handle: string; artifact: Artifact };
  /** The images and documents that came with it. */
  files?: Artifact[];
}

export type Message =
  /** A `note` is from Keelson, such as why an answer was sent back. */
  | { role: "user"; content: UserContent; note?: true }
  | { role: "assistant"; parts: ReplyPart[] }
  | { role: "tool"; results: ToolResult[] };

/** An input that gives an agent a whole history. It is only data: nothing in it approves or runs anything. */
export interface Conversation<Input = unknown> {
  kind: "conversation";
  messages: List<Message>;
  /** What the agent's `shared` is given. */
  input?: Input;
}

export function conversation<Input = never>(
  messages: List<Message> | readonly Message[],
  input?: Input,
): Conversation<Input> {
  return { kind: "conversation", messages: messages instanceof List ? messages : List.from(messages), input };
}

export function isConversation(input: unknown): input is Conversation {
  const { kind, messages } = Object(input);
  return kind === "conversation" && (messages instanceof List || Array.isArray(messages));
}
