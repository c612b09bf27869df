import type { LanguageModelV3Message, SharedV3ProviderOptions } from "@ai-sdk/provider";
import type { Message, ReplyPart } from "./message.ts";

function promptPart(
  part: ReplyPart,
): Extract<LanguageModelV3Message, { role: "assistant" }>["content"][number] {
  const providerOptions = part.metadata as SharedV3ProviderOptions | undefined;
  if (part.type !== "tool-call") return { type: part.type, text: part.text, providerOptions };
  return { type: "tool-call", toolCallId: part.id, toolName: part.tool, input: part.input, providerOptions };
}

/** A transcript in the form that providers take. It is made for each call, and never stored. */
export function toPrompt(instructions: string, transcript: Iterable<Message>): LanguageModelV3Message[] {
  const prompt: LanguageModelV3Message[] = instructions ? [{ role: "system", content: instructions }] : [];
  for (const message of transcript) {
    if (message.role === "user") {
      prompt.push({ role: "user", content: [{ type: "text", text: message.text }] });
    } else if (message.role === "assistant") {
      if (message.parts.length > 0)
        prompt.push({ role: "assistant", content: message.parts.map(promptPart) });
    } else {
      const content = message.results.map(({ id, tool, shown, failed }) => ({
        type: "tool-result" as const,
        toolCallId: id,
        toolName: tool,
        output: { type: failed ? ("error-text" as const) : ("text" as const), value: shown },
      }));
      prompt.push({ role: "tool", content });
    }
  }
  return prompt;
}
