import { posix } from "node:path";
import {
  type Document,
  listFolder,
  offsetAt,
  type Position,
  positionAt,
  type Reading,
  readInFolder,
} from "keelson/documents";
import { readListed } from "./library.ts";
import { describePosition, type Quotation, quotationOf } from "./quotation.ts";

const PASSAGE_CHARS = 4000;
const MAX_PASSAGE_CHARS = 20_000;
const CHARS_BEFORE = 300;

/** Text around a position, or in plain words why there is none. */
export type Passage =
  | {
      status: "read";
      passage: Quotation /** Where to read on from, unless the file ends here. */;
      next?: number;
    }
  | { status: "unread"; reason: string };

/** Where to read: a line, a page, a line of a page, a paragraph or an offset. The start, by default. */
export type Place = { readonly [Key in keyof Position | "offset"]?: number | undefined };

/**
 * The first place in `file` that has `quote`, allowing only for different whitespace and typographic
 * quotes. The result holds the source's own text. Only files that `survey` reads can be quoted.
 */
export async function locate(
  folder: string,
  file: string,
  quote: string,
  signal?: AbortSignal,
): Promise<Quotation | undefined> {
  const source = await findSource(folder, file, signal);
  const wanted = level(quote.normalize("NFC")).trim();
  if (typeof source === "string" || wanted === "") return undefined;
  const { text } = source.document;
  const at = level(text).indexOf(wanted);
  if (at === -1) return undefined;
  const [start, last] = [originalOffset(text, at), originalOffset(text, at + wanted.length - 1)];
  return quotationOf(source.file, source.document, start, last + 1);
}

/** Up to `maxChars` (4,000 unless given, 20,000 at most) of a file that `survey` reads, from just before a place. */
export async function readPassage(
  folder: string,
  file: string,
  place: Place = {},
  options: { readonly maxChars?: number; readonly signal?: AbortSignal } = {},
): Promise<Passage> {
  const source = await findSource(folder, file, options.signal);
  if (typeof source === "string") return { status: "unread", reason: source };
  const { document } = source;
  const { text } = document;
  const offset = place.offset ?? offsetAt(document, place);
  if (offset === undefined || !Number.isInteger(offset) || offset < 0 || offset >= text.length) {
    const ending = describePosition(positionAt(document, text.trimEnd().length - 1));
    return { status: "unread", reason: `it has no such position; it ends at ${ending}` };
  }
  const size = Math.min(Math.max(options.maxChars ?? PASSAGE_CHARS, 1), MAX_PASSAGE_CHARS);
  const earliest = Math.max(0, offset - Math.min(CHARS_BEFORE, size >> 2));
  const lineStart = earliest === 0 ? 0 : text.indexOf("\n", earliest - 1) + 1 || offset;
  const start = place.line !== undefined && place.offset === undefined ? Math.min(lineStart, offset) : offset;
  let end = Math.min(start + size, text.length);
  if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
  const passage = quotationOf(source.file, document, start, end);
  return end < text.length ? { status: "read", passage, next: end } : { status: "read", passage };
}

/** Reads each source again from disk, and reports every quotation that is not where it says it is. */
export async function checkQuotations(
  folder: string,
  quotations: readonly Quotation[],
  signal?: AbortSignal,
): Promise<{ message: string }[]> {
  const issues: { message: string }[] = [];
  for (const file of new Set(quotations.map((quotation) => quotation.file))) {
    const reading = await readInFolder(folder, file, { signal });
    for (const quotation of quotations.filter((each) => each.file === file)) {
      const fault = faultOf(quotation, reading);
      if (fault === undefined) continue;
      const opening = level(quotation.quote).slice(0, 60).toWellFormed();
      issues.push({
        message: `The quotation "${opening}" (${file}, ${describePosition(quotation)}) ${fault}.`,
      });
    }
  }
  return issues;
}

function faultOf(quotation: Quotation, reading: Reading): string | undefined {
  const { quote, start, end } = quotation;
  if (quote.trim() === "") return "is empty";
  if (reading.status === "unread") return `cannot be checked against its file: ${reading.reason}`;
  const { document } = reading;
  const inPlace = Number.isInteger(start) && start >= 0 && document.text.startsWith(quote, start);
  if (!inPlace || end !== start + quote.length) {
    const at = document.text.indexOf(quote);
    if (at === -1) return "is not in that file";
    const where = describePosition(positionAt(document, at));
    return `is at characters ${at}-${at + quote.length} (${where}), not ${start}-${end}`;
  }
  const actual = positionAt(document, start);
  const wrong = (["page", "paragraph", "line"] as const).find((field) => actual[field] !== quotation[field]);
  return wrong && `has the wrong ${wrong}: it is at ${describePosition(actual)}`;
}

/** Looks among the listed files rather than on disk, so no path can reach a hidden or outside file. */
async function findSource(
  folder: string,
  file: string,
  signal?: AbortSignal,
): Promise<{ file: string; document: Document } | string> {
  const { root, files, skipped } = await listFolder(folder, { signal });
  const canonical = (path: string): string => posix.normalize(path.replaceAll("\\", "/")).normalize("NFC");
  const isMeant = (entry: { file: string }): boolean => canonical(entry.file) === canonical(file);
  const listed = files.find((each) => each.file === file) ?? files.find(isMeant);
  if (listed === undefined) return skipped.find(isMeant)?.reason ?? "the folder has no such file";
  const reading = await readListed(root, listed, signal);
  return reading.status === "unread" ? reading.reason : { file: listed.file, document: reading.document };
}

function level(text: string): string {
  return text
    .replace(/\s{2,}|[^\S ]/g, " ")
    .replace(/[‘’‚‛]/g, "'")
    .replace(/[“”„‟«»]/g, '"');
}

/** Undoes the shortening by `level`, in which each run of whitespace became one character. */
function originalOffset(text: string, levelled: number): number {
  let offset = levelled;
  for (const run of text.matchAll(/\s{2,}/g)) {
    if (run.index >= offset) break;
    offset += run[0].length - 1;
  }
  return offset;
}
