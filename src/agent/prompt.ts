import type { LanguageModelV3Message } from "@ai-sdk/provider";
import type { Context } from "../graph/context.ts";
import type { FilePart, Message, ReplyPart, ToolResult, UserContent } from "./message.ts";

type Part<Role> = Exclude<Extract<LanguageModelV3Message, { role: Role }>["content"], string>[number];

/** Puts messages into the form that a provider takes. It is made for each call, and never stored. */
export class PromptWriter {
  readonly #version: string;
  readonly #context: Context;

  constructor(specificationVersion: string, context: Context) {
    this.#version = specificationVersion;
    this.#context = context;
  }

  async write(
    system: readonly LanguageModelV3Message[],
    messages: readonly Message[],
  ): Promise<LanguageModelV3Message[]> {
    const prompt = [...system];
    for (const message of messages) {
      if (message.role === "user") {
        prompt.push({ role: "user", content: await this.#userParts(message.content) });
      } else if (message.role === "tool") {
        prompt.push(...(await this.#results(message.results)));
      } else if (message.parts.length > 0) {
        prompt.push({
          role: "assistant",
          content: await Promise.all(message.parts.map((part) => this.#replyPart(part))),
        });
      }
    }
    return prompt;
  }

  /** The two versions wrap a file's data differently, and a provider drops the wrong form in silence. */
  async #data(data: FilePart["data"]): Promise<Uint8Array | URL> {
    const plain = data instanceof URL || data instanceof Uint8Array ? data : await this.#context.read(data);
    if (this.#version === "v3") return plain;
    return (plain instanceof URL ? { type: "url", url: plain } : { type: "data", data: plain }) as never;
  }

  async #userParts(content: UserContent): Promise<Part<"user">[]> {
    if (typeof content === "string") return [{ type: "text", text: content }];
    return Promise.all(
      content.map(async (part) =>
        part.type === "file" ? { ...part, data: await this.#data(part.data) } : part,
      ),
    );
  }

  async #replyPart({ metadata, ...part }: ReplyPart): Promise<Part<"assistant">> {
    const common = { providerOptions: metadata } as Pick<Part<"user">, "providerOptions">;
    if (part.type === "tool-call")
      return { type: part.type, toolCallId: part.id, toolName: part.tool, input: part.input, ...common };
    return {
      ...part,
      ...("data" in part ? { data: await this.#data(part.data) } : {}),
      ...common,
    } as Part<"assistant">;
  }

  /** Many providers can put only text in a tool result, so its files follow in a message of their own. */
  async #results(results: readonly ToolResult[]): Promise<LanguageModelV3Message[]> {
    const content = results.map(({ id, tool, shown, failed }): Part<"tool"> => {
      return {
        type: "tool-result",
        toolCallId: id,
        toolName: tool,
        output: { type: failed ? "error-text" : "text", value: shown },
      };
    });
    const files = results.flatMap(({ tool, files = [] }): Exclude<UserContent, string> => {
      if (files.length === 0) return [];
      const parts = files.map((data): FilePart => ({ type: "file", mediaType: data.mediaType, data }));
      return [{ type: "text", text: `These files are from the tool ${tool}, not from the user:` }, ...parts];
    });
    return [
      { role: "tool", content },
      ...(files.length > 0 ? [{ role: "user" as const, content: await this.#userParts(files) }] : []),
    ];
  }
}
