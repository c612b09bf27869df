import { stem } from "./stem.ts";

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/u;
/** It keeps the segmenter, which is quadratic, and the stemmer's patterns on short input. */
const MAX_WORD_CHARS = 120;
const RUN = new RegExp(`[\\p{L}\\p{N}\\p{M}]{1,${MAX_WORD_CHARS}}`, "uy");
let segmenter: Intl.Segmenter | undefined;

function isAsciiWord(code: number): boolean {
  return (code >= 97 && code <= 122) || (code >= 65 && code <= 90) || (code >= 48 && code <= 57);
}

/**
 * Calls `visit` for each word that starts in `[from, to)`, and returns where to go on from. Scripts
 * written without spaces are split by dictionary.
 */
export function eachWord(
  text: string,
  visit: (word: string, offset: number) => void,
  from = 0,
  to: number = text.length,
): number {
  for (let at = from; at < text.length; ) {
    // Plain ASCII is most text, and this is several times faster than the pattern.
    let end = at;
    while (end - at < MAX_WORD_CHARS && isAsciiWord(text.charCodeAt(end))) end++;
    if (text.charCodeAt(end) > 0x7f) {
      RUN.lastIndex = at;
      if (RUN.test(text)) end = RUN.lastIndex;
    }
    if (end === at) {
      at += (text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1;
      continue;
    }
    if (at >= to) return at;
    const word = text.slice(at, end);
    const latin = word.charCodeAt(0) < 0xe00 && word.charCodeAt(word.length - 1) < 0xe00;
    if (latin || !UNSPACED.test(word)) visit(word, at);
    else {
      segmenter ??= new Intl.Segmenter("und", { granularity: "word" });
      for (const part of segmenter.segment(word)) visit(part.segment, at + part.index);
    }
    at = end;
  }
  return text.length;
}

/** The words of a short text, as written. */
export function wordsOf(text: string): string[] {
  const words: string[] = [];
  eachWord(text, (word) => words.push(word));
  return words;
}

/** A word without its case, accents and ligatures. */
export function foldWord(word: string): string {
  const lower = word.toLowerCase();
  if (/^[a-z0-9]*$/.test(lower)) return lower;
  return lower
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .replaceAll("ß", "ss")
    .normalize("NFC");
}

/** What two forms of one word have in common, and what a search index knows it by. */
export function termOf(word: string): string {
  return stem(foldWord(word));
}
