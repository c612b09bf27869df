import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { CallPlan } from "../../ports/model.ts";

/** Fewer bytes than a token usually takes, so that estimates err on the high side. */
export const BYTES_PER_TOKEN = 3;
/** About what providers charge for a large image or a page. */
export const FILE_TOKENS = 1600;
/** The markers that a chat template puts around a message or a part. */
const FRAME_TOKENS = 4;

/** About how many tokens a text, or a value as JSON, takes in a prompt. It errs on the high side. */
export function tokensIn(value: unknown): number {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN) + FRAME_TOKENS;
}

/** Estimates a prompt by cause. What stands before the model's last reply has been sent before. */
export function causesOf({ prompt, tools }: LanguageModelV3CallOptions): CallPlan["causes"] {
  const causes = new Map<string, [number, number]>();
  const lastReply = prompt.findLastIndex(({ role }) => role === "assistant");
  const add = (cause: string, place: number, tokens: number): void => {
    const counts = causes.get(cause) ?? [0, 0];
    counts[place <= lastReply ? 1 : 0] += tokens;
    causes.set(cause, counts);
  };
  if (tools?.length) add("tool definitions", 0, tokensIn(tools));
  for (const [place, message] of prompt.entries()) {
    if (message.role === "system") add("instructions", place, tokensIn(message.content));
    for (const part of message.role === "system" ? [] : message.content) {
      if (part.type === "tool-result")
        add(`results of ${part.toolName}`, place, tokensIn("value" in part.output ? part.output.value : ""));
      else if (part.type === "file") add("files", place, FILE_TOKENS);
      else add("messages", place, tokensIn("text" in part ? part.text : "input" in part ? part.input : part));
    }
  }
  return Object.fromEntries(causes);
}
