import { KeelsonError } from "../core/error.ts";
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
  /** It was turned down before anything ran. */
  refused?: true;
  /** The images and documents that came with it. */
  files?: Artifact[];
}

export type Message =
  /** A `note` is from Keelson, such as why an answer was sent back. */
  | { role: "user"; content: UserContent; note?: true }
  | { role: "assistant"; parts: ReplyPart[] }
  | { role: "tool"; results: ToolResult[] };

/** What a model is shown of a transcript, which is itself never changed. Places count its messages from 0. */
export interface AgentView<State = unknown> {
  /** Messages before this place are left out, except the user's latest. */
  start: number;
  /** Tool results before this place are shown only as their handles. */
  folded: number;
  /** Stands for what is left out, ahead of every message. */
  note?: string;
  /** More that the output tools can read. */
  stored?: List<{ handle: string; artifact: Artifact }>;
  /** Kept for the next reshaping. */
  state?: State;
}

/** A message in the form that most chat APIs use. */
export interface PlainMessage {
  role: "user" | "assistant";
  content: string | readonly { type: "text"; text: string }[];
}

/** An input that gives an agent a whole history. It is only data: nothing in it approves or runs anything. */
export interface Conversation<Input = unknown> {
  kind: "conversation";
  messages: List<Message>;
  /** What the agent's `shared` is given. */
  input?: Input;
  /** The `view` of the result whose transcript this carries on. */
  view?: AgentView;
}

/** The fields that must be text in each type of part. */
const USER_PARTS = { text: ["text"], file: ["mediaType"] };
const PLAIN_PARTS = { text: ["text"] };
const REPLY_PARTS = {
  ...USER_PARTS,
  reasoning: ["text"],
  "reasoning-file": ["mediaType"],
  "tool-call": ["id", "tool"],
  custom: ["kind"],
};

function hasTexts(value: unknown, fields: readonly string[]): boolean {
  return fields.every((field) => typeof Object(value)[field] === "string");
}

function areParts(parts: unknown, types: Record<string, string[]>): boolean {
  const isPart = (part: unknown): boolean => {
    const { type, data } = Object(part);
    const fields = Object.hasOwn(types, type) ? types[type] : undefined;
    if (!fields || !hasTexts(part, fields)) return false;
    const isData = data instanceof Uint8Array || data instanceof URL || data?.kind === "artifact";
    return isData || !fields.includes("mediaType");
  };
  return Array.isArray(parts) && parts.every(isPart);
}

/** A message as a transcript holds it, or what is wrong with it. */
function messageFrom(given: unknown): Message | string {
  const { role, content, parts, results, tool_calls: calls } = Object(given);
  switch (role) {
    case "user":
      return typeof content === "string" || areParts(content, USER_PARTS)
        ? (given as Message)
        : 'needs a content of text, or of { type: "text", text } and { type: "file", mediaType, data } parts, where data is bytes, an artifact or a URL';
    case "assistant": {
      if (areParts(parts, REPLY_PARTS)) return given as Message;
      const said = typeof content === "string" ? [{ type: "text", text: content }] : content;
      if (parts !== undefined || calls?.length > 0 || !areParts(said, PLAIN_PARTS))
        return 'needs a content of text alone, or parts such as { type: "text", text } and { type: "tool-call", id, tool, input }';
      // Providers refuse an empty text.
      const texts = (said as { text: string }[]).filter(({ text }) => text !== "");
      return { role, parts: texts.map(({ text }) => ({ type: "text", text })) };
    }
    case "tool":
      return Array.isArray(results) && results.every((result) => hasTexts(result, ["id", "tool", "shown"]))
        ? (given as Message)
        : "needs results, each { id, tool, shown, failed }";
    case "system":
    case "developer":
      return `is a ${role} message. Give its text to the agent as instructions`;
    default:
      return 'needs a role of "user", "assistant" or "tool"';
  }
}

/** Checks a history, and gives it as a transcript. A list that already is one stays itself, and so stored once. */
export function transcriptFrom(given: List<unknown> | readonly unknown[]): List<Message> {
  const all = given instanceof List ? given.toArray() : given;
  if (!Array.isArray(all) || all.length === 0)
    throw new KeelsonError("invalid_input", "A conversation needs a list of one or more messages.");
  const messages = all.map((each, index) => {
    const message = messageFrom(each);
    if (typeof message !== "string") return message;
    throw new KeelsonError("invalid_input", `The conversation's messages[${index}] ${message}.`);
  });
  const unchanged = given instanceof List && messages.every((message, index) => message === all[index]);
  return unchanged ? (given as List<Message>) : List.from(messages);
}

/** Makes an agent's input of a history: an earlier transcript, plain messages, or a mix. */
export function conversation<Input = never>(
  messages: List<Message> | readonly (Message | PlainMessage)[],
  input?: Input,
  view?: AgentView,
): Conversation<Input> {
  return { kind: "conversation", messages: transcriptFrom(messages), input, ...(view ? { view } : {}) };
}

export function isConversation(input: unknown): input is Conversation {
  const { kind, messages } = Object(input);
  return kind === "conversation" && (messages instanceof List || Array.isArray(messages));
}
