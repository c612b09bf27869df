import type { Artifact } from "../values/artifact.ts";

/** One part of a model's reply. `metadata` is the provider's own, and goes back to it unchanged. */
export type ReplyPart = { metadata?: unknown } & (
  | { type: "text" | "reasoning"; text: string }
  | { type: "tool-call"; id: string; tool: string; input: unknown }
);

/** What came of one tool call. */
export interface ToolResult {
  /** The provider's id for the call. */
  id: string;
  tool: string;
  /** Exactly what the model was shown. */
  shown: string;
  failed: boolean;
  /** The whole output, and the name by which the model can ask for more of it. */
  stored?: { handle: string; artifact: Artifact };
}

export type Message =
  | { role: "user"; text: string }
  | { role: "assistant"; parts: ReplyPart[] }
  | { role: "tool"; results: ToolResult[] };
