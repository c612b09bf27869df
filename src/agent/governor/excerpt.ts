import { isUtf8 } from "node:buffer";
import type { Context } from "../../graph/context.ts";
import type { Artifact } from "../../values/artifact.ts";
import { outline } from "./outline.ts";
import { chooseLines } from "./shapes.ts";
import { clip, wholeCharacters } from "./text.ts";

/** A larger output is not taken apart in memory: the model sees its two ends. */
export const MAX_PARSED_BYTES = 32 * 2 ** 20;
const NOTICE_BYTES = 320;

/** The value of a text that is a JSON object or list. */
export function parseJson(text: string): { value: unknown } | undefined {
  try {
    return /^\s*[[{]/.test(text) ? { value: JSON.parse(text) } : undefined;
  } catch {
    return undefined;
  }
}

function isBinary(bytes: Buffer): boolean {
  const start = bytes.subarray(0, 8192);
  return !isUtf8(start) && start.includes(0);
}

/** What a model sees of an output, in at most `maxBytes`: all of a small one, and of a large one what suits its shape. */
export async function excerptOf(
  artifact: Artifact,
  handle: string,
  maxBytes: number,
  context: Context,
): Promise<string> {
  const size = `${artifact.bytes} bytes${artifact.truncated ? " (the rest was past the budget for stored bytes)" : ""}`;
  const notice = (what: string, tools = "search_output or read_output"): string =>
    `[Stored as "${handle}": ${size}, ${what}. Use ${tools} for the rest.]\n`;
  const room = maxBytes - NOTICE_BYTES;
  if (artifact.bytes > MAX_PARSED_BYTES) {
    const half = Math.floor(room / 2);
    const end = async (offset: number): Promise<string> =>
      clip(wholeCharacters(await context.read(artifact, { offset, length: half })), half);
    return `${notice("of which the start and the end are shown")}${await end(0)}\n:\n${await end(artifact.bytes - half)}`;
  }
  const bytes = await context.read(artifact);
  if (isBinary(bytes)) return `[Stored as "${handle}": ${size} of binary data, which is not shown.]`;
  const text = wholeCharacters(bytes);
  if (!artifact.truncated && Buffer.byteLength(text) <= maxBytes) return text;
  const json = parseJson(text);
  if (json)
    return (
      notice(
        'JSON; an outline is shown, with "…" where something is left out',
        "select_output or search_output",
      ) + outline(json.value, room)
    );
  const { shape, lines, shown, excerpt } = chooseLines(text, room);
  return notice(`${lines} lines of ${shape}; ${lines - shown} lines are left out`) + excerpt;
}
