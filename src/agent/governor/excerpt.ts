import { isUtf8 } from "node:buffer";
import type { Context } from "../../graph/context.ts";
import type { Artifact, ByteRange } from "../../values/artifact.ts";
import { BYTES_PER_TOKEN, tokensIn } from "../models/estimate.ts";
import { JsonText } from "./json-text.ts";
import { outline } from "./outline.ts";
import { chooseLines } from "./shapes.ts";
import type { Sized, Subject } from "./subject.ts";
import { clip, shorten, wholeCharacters } from "./text.ts";

/** A larger output is not taken apart in memory: the model sees its two ends. */
export const MAX_PARSED_BYTES = 32 * 2 ** 20;
const NOTICE_BYTES = 320;

function counted(lines: number, verb: string): string {
  return lines === 1 ? `1 line is ${verb}` : `${lines} lines are ${verb}`;
}

function isBinary(bytes: Buffer): boolean {
  const start = bytes.subarray(0, 8192);
  return !isUtf8(start) && start.includes(0);
}

/** How a reader is told that there is more, and how to get at it. */
export interface Wording {
  notice(facts: string, content: "text" | "json" | "binary"): string;
  /** What the notice needs beyond the room that is kept for one. */
  moreBytes?: number;
}

/** What a model sees of a tool's output, in at most `maxBytes`. */
export function excerptOf(
  artifact: Artifact,
  handle: string,
  maxBytes: number,
  context: Context,
): Promise<string> {
  const notice: Wording["notice"] = (facts, content) => {
    const tools = content === "json" ? "select_output or search_output" : "search_output or read_output";
    return `[Stored as "${handle}": ${facts}.${content === "binary" ? "]" : ` Use ${tools} for the rest.]\n`}`;
  };
  return excerptWith({ artifact, maxBytes, context }, { notice });
}

/** A text in about this many tokens or fewer: all of it if it fits, or else what suits its shape, under a notice. */
export async function excerpt(text: string, tokens: number): Promise<string> {
  if (tokensIn(text) <= tokens) return text;
  const maxBytes = (tokens - tokensIn("")) * BYTES_PER_TOKEN;
  if (maxBytes < 2 * NOTICE_BYTES) return clip(shorten(text, maxBytes), maxBytes);
  const bytes = Buffer.from(text);
  const read = async (_: Sized, { offset = 0, length = bytes.length }: ByteRange = {}): Promise<Buffer> =>
    bytes.subarray(offset, offset + length);
  return excerptWith(
    { artifact: { bytes: bytes.length, truncated: false }, maxBytes, context: { read } },
    { notice: (facts) => `[${facts}.]\n` },
  );
}

/** All of a small output, and of a large one what suits its shape, under a notice. */
export async function excerptWith<Stored extends Sized>(
  { artifact, maxBytes, context }: Subject<Stored>,
  wording: Wording,
): Promise<string> {
  const size = `${artifact.bytes} bytes${artifact.truncated ? " (the rest was past the budget for stored bytes)" : ""}`;
  const notice = (what: string, content: "text" | "json" = "text"): string =>
    wording.notice(`${size}, ${what}`, content);
  const room = maxBytes - NOTICE_BYTES - (wording.moreBytes ?? 0);
  if (artifact.bytes > MAX_PARSED_BYTES) {
    const half = Math.floor(room / 2);
    const end = async (offset: number): Promise<string> =>
      clip(wholeCharacters(await context.read(artifact, { offset, length: half })), half);
    return `${notice("of which the start and the end are shown")}${await end(0)}\n:\n${await end(artifact.bytes - half)}`;
  }
  const bytes = await context.read(artifact);
  if (isBinary(bytes)) return wording.notice(`${size} of binary data, which is not shown`, "binary");
  const text = wholeCharacters(bytes);
  if (!artifact.truncated && Buffer.byteLength(text) <= maxBytes) return text;
  const json = JsonText.parse(text);
  if (json)
    return (
      notice('JSON; an outline is shown, with "…" where something is left out', "json") +
      outline(json, json.value, room)
    );
  const { shape, lines, shown, cut, excerpt: chosen } = chooseLines(text, room);
  if (lines === 1 && cut === 1) return notice("one line, of which only the start is shown") + chosen;
  const missing = [lines > shown && counted(lines - shown, "left out"), cut > 0 && counted(cut, "cut short")];
  const what = [`${lines} line${lines === 1 ? "" : "s"} of ${shape}`, ...missing].filter(Boolean);
  return notice(what.join("; ")) + chosen;
}
