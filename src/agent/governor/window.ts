import { KeelsonError } from "../../core/error.ts";
import type { Message, ToolResult } from "../message.ts";
import { BYTES_PER_TOKEN, FILE_TOKENS, tokensIn } from "../models/estimate.ts";
import { shownFiles } from "./govern.ts";
import { clip } from "./text.ts";

/** Old exchanges go this many at a time, so that the start of the prompt stays the same, and cached, between turns. */
const STRIDE = 4;
const GAP_TOKENS = 30;
/** Less of a result than this tells a model no more than its handle does. */
const MIN_SHOWN_BYTES = 64;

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
function exchangeAt(messages: readonly Message[], place: number): Exchange {
  const message = messages[place] as Message;
  if (message.role !== "assistant") return [message];
  const next = messages[place + 1];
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
  return results.length > 0 ? [message, { role: "tool", results }] : [message];
}

/**
 * The exchanges by number, from the `first` that has a chance to be shown. Earlier ones, but for the task, are never
 * measured, so a turn costs what its window holds and not what the whole transcript does.
 */
function exchangesOf(
  messages: readonly Message[],
  limit: number,
): { exchanges: Exchange[]; first: number; task: number; room: number } {
  const places: number[] = [];
  let task = -1;
  for (let place = 0; place < messages.length; place++) {
    const message = messages[place] as Message;
    if (message.role === "user" && !message.note) task = places.length;
    if (message.role !== "tool") places.push(place);
  }
  const exchanges = new Array<Exchange>(places.length);
  const make = (index: number): Exchange => {
    exchanges[index] ??= exchangeAt(messages, places[index] as number);
    return exchanges[index];
  };
  const room = limit - (task < 0 ? 0 : sizeOf(make(task))) - GAP_TOKENS;
  let first = places.length;
  for (let least = 0; first > 0 && (least <= limit || first > places.length - 2); ) {
    const size = sizeOf(folded(make(--first)));
    if (size <= room) least += size;
  }
  return { exchanges, first, task, room };
}

function withResults(exchange: Exchange, change: (result: ToolResult) => ToolResult): Exchange {
  return exchange.map((message) =>
    message.role === "tool" ? { ...message, results: message.results.map(change) } : message,
  );
}

function whereIs({ stored }: ToolResult): string {
  return stored ? ` Stored as "${stored.handle}": ${stored.artifact.bytes} bytes.` : "";
}

/** The same messages, with each tool result reduced to its handle. */
export function folded(exchange: Exchange): Exchange {
  return withResults(exchange, (result) => {
    const { shown, files = [] } = result;
    const stub = `[No longer shown.${whereIs(result)}]`;
    return stub.length < shown.length || files.length > 0 ? { ...result, shown: stub, files: [] } : result;
  });
}

function cut(result: ToolResult, bytes: number, keepsFiles: boolean): ToolResult {
  const { shown, files = [] } = result;
  const losesFiles = files.length > 0 && !keepsFiles;
  const short = `${clip(shown, bytes)}\n[Cut to fit the context${losesFiles ? ", without its files" : ""}.${whereIs(result)}]`;
  if (losesFiles) return { ...result, shown: short, files: [] };
  return Buffer.byteLength(short) < Buffer.byteLength(shown) ? { ...result, shown: short } : result;
}

/** As much of each result as fits, under one cap for all, so that the short ones stay whole. */
function squeezed(exchange: Exchange, limit: number): Exchange {
  for (const keepsFiles of [true, false]) {
    const capped = (bytes: number): Exchange =>
      withResults(exchange, (result) => cut(result, bytes, keepsFiles));
    let [fits, tooMuch] = [MIN_SHOWN_BYTES, (limit + 1) * BYTES_PER_TOKEN];
    if (sizeOf(capped(fits)) > limit) continue;
    while (tooMuch - fits > 1) {
      const middle = Math.floor((fits + tooMuch) / 2);
      if (sizeOf(capped(middle)) <= limit) fits = middle;
      else tooMuch = middle;
    }
    return capped(fits);
  }
  return folded(exchange);
}

/**
 * The messages to send within a number of tokens. Old results fall back to their handles first, then old
 * exchanges are left out, and only then are the newest results cut. The user's latest message and the latest
 * exchange always stay.
 */
export function fitWindow(
  messages: readonly Message[],
  limit: number,
): { messages: Message[]; tokens: number; shortened: boolean } {
  const { exchanges, first, task, room } = exchangesOf(messages, limit);
  const at = (index: number): Exchange => exchanges[index] ?? [];
  const last = exchanges.length - 1;
  // Results are still unseen when only a note follows them.
  const newest = last !== task && at(last)[0]?.role === "user" && at(last - 1).length > 1 ? last - 1 : last;
  let tokens = exchanges.reduce((total, exchange) => total + sizeOf(exchange), 0);
  const shortened = tokens > limit;
  const replace = (index: number, exchange: Exchange): void => {
    tokens += sizeOf(exchange) - sizeOf(at(index));
    exchanges[index] = exchange;
  };
  const gap: Message[] = [];
  const leaveOut = (index: number): void => {
    if (index === task) return;
    if (gap.length === 0) {
      gap.push({ role: "user", content: "[Some earlier messages are left out.]", note: true });
      tokens += GAP_TOKENS;
    }
    replace(index, []);
  };

  if (first > 0) leaveOut(task === first - 1 && first > 1 ? 0 : first - 1);
  // An exchange that can never fit must not take all that came before it along.
  for (let index = first; shortened && index < newest; index++)
    if (sizeOf(folded(at(index))) > room) leaveOut(index);
  const goOn = (index: number): boolean => index < newest && (tokens > limit || index % STRIDE !== 0);
  for (let index = first; goOn(index); index++) replace(index, folded(at(index)));
  for (let index = first; goOn(index); index++) leaveOut(index);
  if (tokens > limit) replace(newest, squeezed(at(newest), limit - tokens + sizeOf(at(newest))));
  if (tokens > limit && newest !== last) leaveOut(newest);
  if (tokens > limit) {
    throw new KeelsonError(
      "context_overflow",
      `The latest messages take about ${tokens} tokens, and only ${Math.max(0, limit)} fit. Raise contextTokens, or send less.`,
    );
  }
  return { messages: [...gap, ...exchanges.flat()], tokens, shortened };
}
