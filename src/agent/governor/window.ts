import { KeelsonError } from "../../core/error.ts";
import type { Message, ToolResult } from "../message.ts";
import { FILE_TOKENS, tokensIn } from "../models/estimate.ts";
import { shownFiles } from "./govern.ts";

/** Old exchanges go this many at a time, so that the start of the prompt stays the same, and cached, between turns. */
const STRIDE = 4;
const GAP_TOKENS = 30;

/** A user's message, or a reply together with the results of its calls. It is sent whole or not at all. */
type Exchange = Message[];

export function tokensOf(message: Message): number {
  if (message.role === "tool")
    return message.results.reduce(
      (total, { shown, files = [] }) => total + tokensIn(shown) + files.length * FILE_TOKENS,
      0,
    );
  const parts =
    message.role === "assistant"
      ? message.parts
      : typeof message.content === "string"
        ? [{ text: message.content }]
        : message.content;
  return parts.reduce(
    (total, part) =>
      total +
      ("data" in part
        ? FILE_TOKENS
        : tokensIn("text" in part ? part.text : "input" in part ? part.input : part)),
    0,
  );
}

function sizeOf(exchange: Exchange): number {
  return exchange.reduce((total, message) => total + tokensOf(message), 0);
}

/** A call with no result gets one that says so, and a result with no call is left out. Providers refuse both. */
function exchangesOf(messages: readonly Message[]): Exchange[] {
  return messages.flatMap((message, index): Exchange[] => {
    if (message.role !== "assistant") return message.role === "user" ? [[message]] : [];
    const next = messages[index + 1];
    const given = next?.role === "tool" ? next.results : [];
    const results = message.parts.flatMap((part): ToolResult[] => {
      if (part.type !== "tool-call") return [];
      const result = given.find(({ id }) => id === part.id) ?? {
        id: part.id,
        tool: part.tool,
        failed: true,
        shown: "This call was not run.",
      };
      return [{ ...result, files: shownFiles(result.files) }];
    });
    return [results.length > 0 ? [message, { role: "tool", results }] : [message]];
  });
}

function folded(exchange: Exchange): Exchange {
  const fold = (result: ToolResult): ToolResult => {
    const { stored, shown, files = [] } = result;
    const stub = stored
      ? `[No longer shown. Stored as "${stored.handle}": ${stored.artifact.bytes} bytes.]`
      : "[No longer shown.]";
    return stub.length < shown.length || files.length > 0 ? { ...result, shown: stub, files: [] } : result;
  };
  return exchange.map((message) =>
    message.role === "tool" ? { ...message, results: message.results.map(fold) } : message,
  );
}

/**
 * The messages to send within a number of tokens. Old results fall back to their handles first, and then old
 * exchanges are left out. The user's latest message and the latest exchange always stay.
 */
export function fitWindow(
  messages: readonly Message[],
  limit: number,
): { messages: Message[]; tokens: number; shortened: boolean } {
  const exchanges = exchangesOf(messages);
  const last = exchanges.length - 1;
  const task = exchanges.findLastIndex(([first]) => first?.role === "user" && !first.note);
  let tokens = exchanges.reduce((total, exchange) => total + sizeOf(exchange), 0);
  const shortened = tokens > limit;
  const replace = (index: number, exchange: Exchange): void => {
    tokens += sizeOf(exchange) - sizeOf(exchanges[index] ?? []);
    exchanges[index] = exchange;
  };
  const goOn = (index: number): boolean => index < last && (tokens > limit || index % STRIDE !== 0);
  for (let index = 0; goOn(index); index++) replace(index, folded(exchanges[index] ?? []));

  const gap: Message[] = [];
  if (tokens > limit && exchanges.some((_, index) => index !== task && index !== last)) {
    gap.push({ role: "user", content: "[Some earlier messages are left out.]", note: true });
    tokens += GAP_TOKENS;
    for (let index = 0; goOn(index); index++) if (index !== task) replace(index, []);
  }
  if (tokens > limit) replace(last, folded(exchanges[last] ?? []));
  if (tokens > limit) {
    throw new KeelsonError(
      "context_overflow",
      `The latest messages take about ${tokens} tokens, and only ${Math.max(0, limit)} fit. Raise contextTokens, or send less.`,
    );
  }
  return { messages: [...gap, ...exchanges.flat()], tokens, shortened };
}
