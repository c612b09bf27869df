import type { Document, Heading, Pace } from "keelson/documents";
import { eachWord } from "keelson/documents";
import type { Spelling, Vocabulary } from "./vocabulary.ts";

/** What a range should have on each side of the text that is wanted, which may begin or end inside a sentence. */
export const MARGIN_CHARS = 600;
const STRIDE_CHARS = 16 * 1024;
/** The most words that one run of letters, begun at a range's end, can be split into. */
const OVERRUN_WORDS = 120;
const LONG_SENTENCE_WORDS = 90;
const MAX_SENTENCE_WORDS = 160;
const MAX_LABEL_WORDS = 10;
const UNWRAPPED_LINE_CHARS = 200;
const SHORT_LINE_CHARS = 50;

/** The unit that is searched and quoted. A run-in label or a question is joined to what follows it. */
export interface Sentence {
  /** Its words are `[first, end)` in the file's word arrays. */
  readonly first: number;
  end: number;
  /** Equal for sentences of one paragraph. */
  paragraph: number;
  /** Its level if it is a heading, otherwise 0. */
  readonly level: number;
  /** The index of the heading that it stands under, or -1. */
  readonly parent: number;
}

/** A document as words and sentences. */
export interface SplitText {
  /** The spelling id of each word. */
  readonly words: Uint32Array;
  readonly offsets: Uint32Array;
  readonly sentences: readonly Sentence[];
}

/** Characters `[from, to)` of a document. */
export type Range = [from: number, to: number];

/** Splits some ranges of a document, which are in order. A sentence that is cut in a margin is left out. */
export async function splitText(
  document: Document,
  ranges: readonly Range[],
  vocabulary: Vocabulary,
  pace: Pace,
): Promise<SplitText> {
  const { text } = document;
  const splitter = new Splitter(
    document,
    ranges.reduce((sum, [from, to]) => sum + to - from + OVERRUN_WORDS, 0),
  );
  const visit = (word: string, offset: number): void =>
    splitter.add(vocabulary.intern(word), offset, word.length);
  for (const [from, to] of ranges) {
    let at = from;
    while (at < to) {
      at = eachWord(text, visit, at, Math.min(to, at + STRIDE_CHARS));
      await pace();
    }
    if (at < text.length) splitter.skip();
  }
  return splitter.finish();
}

type Boundary = "none" | "sentence" | "paragraph";

class Splitter {
  readonly #text: string;
  readonly #headings: readonly Heading[];
  readonly #isPdf: boolean;
  readonly #words: Uint32Array;
  readonly #offsets: Uint32Array;
  readonly #sentences: Sentence[] = [];
  #count = 0;
  #previous: Spelling | undefined;
  #previousEnd = 0;
  #lineStart = 0;
  #nextHeading = 0;
  #heading: Heading | undefined;
  #paragraph = 0;
  /** So far the open sentence is only numbering and capitalised words, like "12. Late Payment". */
  #isLabel = true;
  /** Text has been skipped since the last word; the open sentence began with the first word after a skip. */
  #skipped = false;
  #isFragment = false;

  constructor(document: Document, maxWords: number) {
    this.#text = document.text;
    this.#headings = document.headings;
    this.#isPdf = document.format === "pdf";
    // Pages of memory that are never written cost nothing, and `finish` trims them.
    this.#words = new Uint32Array(maxWords);
    this.#offsets = new Uint32Array(maxWords);
  }

  add(word: Spelling, offset: number, length: number): void {
    while ((this.#headings[this.#nextHeading]?.end ?? Infinity) <= offset) this.#nextHeading++;
    const upcoming = this.#headings[this.#nextHeading];
    const heading = upcoming !== undefined && upcoming.start <= offset ? upcoming : undefined;
    const open = this.#sentences[this.#sentences.length - 1];
    const size = this.#count - (open?.first ?? 0);

    if (open === undefined || this.#skipped || heading !== this.#heading || size >= MAX_SENTENCE_WORDS) {
      if (this.#skipped || heading !== this.#heading) this.#paragraph++;
      this.#open(heading);
      this.#isFragment = this.#skipped;
      this.#skipped = false;
    } else if (offset - this.#previousEnd !== 1 || this.#text.charCodeAt(this.#previousEnd) !== 32) {
      const gap = this.#text.slice(this.#previousEnd, offset);
      const boundary = heading === undefined ? this.#boundary(gap, word, size) : "none";
      if (gap.includes("\n")) this.#lineStart = offset;
      if (boundary === "paragraph") this.#paragraph++;
      const listed = /\n *[-*•|]|\|/.test(gap.slice(0, 40));
      const leadsIn =
        (this.#isLabel && size <= MAX_LABEL_WORDS && !listed && !this.#previous?.lowerCase) ||
        (/[?？]/.test(gap) && size <= 25);
      if (boundary !== "none" && leadsIn) open.paragraph = this.#paragraph;
      else if (boundary !== "none") this.#open(heading);
      else if (gap.includes(":")) this.#isLabel = false;
    }
    if (!word.stop && !word.capitalised && !(word.folded < ":")) this.#isLabel = false;
    this.#heading = heading;
    this.#words[this.#count] = word.id;
    this.#offsets[this.#count++] = offset;
    this.#previous = word;
    this.#previousEnd = offset + length;
  }

  /** Says that the next word does not follow the last. */
  skip(): void {
    if (!this.#skipped) this.#dropOpen();
    this.#skipped = true;
  }

  /** Headings are read whole, so they stay. So does a sentence that reaches past the margin, into what was wanted. */
  #dropOpen(): void {
    const { level, first = 0 } = this.#sentences.at(-1) ?? {};
    if (level === 0 && this.#previousEnd - (this.#offsets[first] ?? 0) < MARGIN_CHARS) {
      this.#sentences.pop();
      this.#count = first;
    }
    this.#isFragment = false;
  }

  finish(): SplitText {
    if (this.#isFragment) this.#dropOpen();
    const last = this.#sentences.at(-1);
    if (last !== undefined) last.end = this.#count;
    const [words, offsets] = [this.#words.slice(0, this.#count), this.#offsets.slice(0, this.#count)];
    return { words, offsets, sentences: this.#sentences };
  }

  #open(heading: Heading | undefined): void {
    if (this.#isFragment) this.#dropOpen();
    const last = this.#sentences.at(-1);
    if (last !== undefined) last.end = this.#count;
    const level = heading?.level ?? 0;
    let parent = last === undefined ? -1 : last.level > 0 ? this.#sentences.length - 1 : last.parent;
    while (level > 0 && (this.#sentences[parent]?.level ?? 0) >= level) {
      parent = this.#sentences[parent]?.parent ?? -1;
    }
    this.#sentences.push({ first: this.#count, end: this.#count, paragraph: this.#paragraph, level, parent });
    this.#isLabel = true;
  }

  #boundary(gap: string, next: Spelling, size: number): Boundary {
    const stops = /[.!?]["'”’)\]*_`]{0,4}\s|[。！？।؟]/.test(gap);
    const abbreviated = this.#previous?.abbreviation === true && gap.startsWith(".");
    const feed = gap.indexOf("\n");
    if (feed !== -1) {
      if (/\n[ \t]{0,12}([-*+•|] |```)/.test(gap)) return "paragraph";
      if (stops && /^\d{1,3}$/.test(next.folded)) return "paragraph";
      // A page break or double spacing often falls in the middle of a sentence.
      const runsOn =
        !stops && (next.lowerCase || (this.#previous?.stop === true && this.#previous.lowerCase));
      if (gap.includes("\n", feed + 1)) return runsOn && !gap.includes("`") ? "none" : "paragraph";
      const lineChars = this.#previousEnd - this.#lineStart;
      const wrapped = lineChars > SHORT_LINE_CHARS && (this.#isPdf || lineChars < UNWRAPPED_LINE_CHARS);
      if (!runsOn && !wrapped && !gap.includes(",")) return "sentence";
    }
    const isItem = gap.endsWith("(") && /^([a-z]|[ivx]{2,5})$/.test(next.folded);
    if (stops && !abbreviated && (feed !== -1 || !next.lowerCase || isItem || gap.includes("`")))
      return "sentence";
    return size >= LONG_SENTENCE_WORDS && (feed !== -1 || gap.includes(";")) ? "sentence" : "none";
  }
}
