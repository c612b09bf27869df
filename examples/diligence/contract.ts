import { type Document, positionAt, readInFolder } from "keelson/documents";
import { CLAUSE_TYPES, type ClauseType, strengthOf } from "./clauses.ts";

export interface Contract {
  folder: string;
  file: string;
}

/** The sentences of one contract that are worded like one type of clause, the surest first. */
export interface Leads {
  type: ClauseType;
  isClear: boolean;
  quotes: string[];
}

const LONGEST_SENTENCE = 1500;
const LONGEST_HEADING = 30;
const MOST_QUOTES = 3;
/** A full stop or a blank line, unless the words before that must go on, as in double-spaced text. */
const SENTENCE_END =
  /(?<=[a-z)"”\]]{2}\.|[A-Z]{4}\.)\s+(?=[A-Z(\d"“])|\n(?<!\b(?:of|the|this|OF|THE|THIS|New|NEW)\s{1,4})[^\S\n]*\n(?=\s*[A-Z\d])/g;

/** Markdown as it is shown, so that no emphasis, escape or quote mark splits a wording. Every line stays where it was. */
function unmarked(text: string): string {
  return text
    .replace(/^(?: {0,3}> ?)+/gm, "")
    .replace(/(?<![\w\\*])(\*{1,3}|_{1,3})(?=[\p{L}\d"“(])([^*_]*[^\s*_\\])\1(?![\w*])/gu, "$2")
    .replace(/\\([-.()[\]*_#&$])/g, "$1");
}

export async function open({ folder, file }: Contract): Promise<Document> {
  const reading = await readInFolder(folder, file);
  if (reading.status === "unread") throw new Error(`It cannot be read: ${reading.reason}.`);
  const { document } = reading;
  return document.format === "markdown"
    ? { ...document, text: unmarked(document.text), headings: [] }
    : document;
}

function spaced(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}

function placeOf(document: Document, offset: number): string {
  const { page, paragraph, line } = positionAt(document, offset);
  return page ? `page ${page}` : paragraph ? `paragraph ${paragraph}` : `line ${line}`;
}

/** A sentence that runs on is taken in overlapping parts, so that the time to match stays in proportion to the text. */
function* sentencesOf(text: string): Generator<string> {
  let start = 0;
  for (const end of [
    ...Array.from(text.matchAll(SENTENCE_END), ({ index, 0: gap }) => index + gap.length),
    text.length,
  ]) {
    // A heading such as "Non-Compete." belongs with the sentence after it.
    if (end - start < LONGEST_HEADING && end < text.length) continue;
    for (let offset = start; offset < end; offset += LONGEST_SENTENCE / 2) {
      yield spaced(text.slice(offset, Math.min(end, offset + LONGEST_SENTENCE)));
      if (offset + LONGEST_SENTENCE >= end) break;
    }
    start = end;
  }
}

export function leadsIn(document: Document): Leads[] {
  const found = CLAUSE_TYPES.map((type) => ({ type, clear: [] as string[], likely: [] as string[] }));
  for (const quote of sentencesOf(document.text)) {
    const lower = quote.toLowerCase();
    for (const each of found) {
      const strength = each.clear.length < MOST_QUOTES && strengthOf(each.type, lower);
      if (strength) each[strength].push(quote);
    }
  }
  return found.map(({ type, clear, likely }) => ({
    type,
    isClear: clear.length > 0,
    quotes: [...clear, ...likely].slice(0, MOST_QUOTES),
  }));
}

/** Where a quotation stands in a document, whatever its line breaks. Nothing if it is not there. */
export function locate(document: Document, quote: string): string | undefined {
  const words = spaced(quote)
    .split(" ")
    .map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const offset = quote.trim() === "" ? -1 : document.text.search(new RegExp(words.join("\\s+")));
  return offset < 0 ? undefined : placeOf(document, offset);
}
