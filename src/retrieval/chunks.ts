import { type Anchor, type Document, type Heading, positionAt } from "../documents/document.ts";
import type { Passage } from "../ports/search.ts";

const MAX_HEADING_CHARS = 200;
/** Where a chunk may end, the best kind first. The next chunk starts after the match. */
const BREAKS = [/\n[^\S\n]*\n/g, /[.!?]["'”’)\]]?\s|[。！？।؟]/g, /\n/g, /\s/g];

export interface Chunking {
  size: number;
  overlap: number;
}

/** Depends only on the text at a place. */
function lotOf(text: string, at: number): number {
  let hash = 0x811c9dc5;
  for (let next = at; next < at + 24; next++) hash = Math.imul(hash ^ text.charCodeAt(next), 0x1000193);
  return hash >>> 0;
}

/** A place that is not between the halves of a character. */
function whole(text: string, at: number): number {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;
}

/**
 * The best break in `[from, to]`. Equals draw lots by their own text, so that after an edit the breaks soon fall where
 * they fell before, and the chunks that follow keep their vectors.
 */
function breakIn(text: string, from: number, to: number): number {
  const window = text.slice(from, to);
  for (const kind of BREAKS) {
    const places = Array.from(window.matchAll(kind), (found) => from + found.index + found[0].length);
    if (places.length > 0) return places.reduce((a, b) => (lotOf(text, b) < lotOf(text, a) ? b : a));
  }
  return whole(text, to);
}

function* rangesIn(
  text: string,
  from: number,
  to: number,
  { size, overlap }: Chunking,
): Generator<[start: number, end: number]> {
  const visible = /\S/g;
  const skipSpace = (at: number): number => {
    visible.lastIndex = at;
    return visible.exec(text)?.index ?? text.length;
  };
  for (let fresh = skipSpace(from), start = fresh; fresh < to; ) {
    const cut = to - start <= size ? to : breakIn(text, (fresh + start + size) >>> 1, start + size);
    yield [start, start + text.slice(start, cut).trimEnd().length];
    fresh = skipSpace(cut);
    const back = Math.max(start + 1, fresh - overlap);
    const word = back + 1 + text.slice(back, fresh).search(/\s/);
    start = skipSpace(whole(text, word) === word ? word : word + 1);
  }
}

/** Each heading starts a section, unless only other headings have come since the last one started. */
function* sectionsOf({ text, headings }: Document): Generator<[from: number, to: number, above: Heading[]]> {
  let above: Heading[] = [];
  let from = 0;
  for (const heading of headings) {
    if (/\p{L}/u.test(text.slice(above.at(-1)?.end ?? 0, heading.start))) {
      yield [from, heading.start, above];
      from = heading.start;
    }
    above = [...above.filter(({ level }) => level < heading.level), heading];
  }
  yield [from, text.length, above];
}

/** Cuts a document at headings, then paragraphs, sentences, lines and words. Only white space is left out. */
export function* chunksOf(document: Document, title: string, chunking: Chunking): Generator<Passage> {
  const { text, anchors } = document;
  let known: Anchor = { offset: 0, line: 1 };
  let nextAnchor = 0;
  for (const [from, to, above] of sectionsOf(document)) {
    const heading = [title, ...above.map(({ start, end }) => text.slice(start, end).replace(/^\s*#+\s/, ""))]
      .map((part) => part.slice(0, whole(part, MAX_HEADING_CHARS)).trim())
      .filter(Boolean)
      .join(" > ");
    for (const [start, end] of rangesIn(text, from, to, chunking)) {
      // Lines are counted on from the last known place, and not from the start each time.
      while ((anchors[nextAnchor]?.offset ?? Infinity) <= start) known = anchors[nextAnchor++] ?? known;
      const position = positionAt({ ...document, anchors: [known] }, start);
      known = { ...position, offset: start };
      yield { text: text.slice(start, end), start, end, ...position, heading };
    }
  }
}
