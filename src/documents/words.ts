import { stem } from "./stem.ts";

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/u;
let segmenter: Intl.Segmenter | undefined;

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
  // The bound keeps the segmenter, which is quadratic, and the stemmer's patterns on short input.
  const run = /[\p{L}\p{N}\p{M}]{1,120}/gu;
  run.lastIndex = from;
  for (let found = run.exec(text); found !== null; found = run.exec(text)) {
    if (found.index >= to) return found.index;
    const word = found[0];
    const latin = word.charCodeAt(0) < 0xe00 && word.charCodeAt(word.length - 1) < 0xe00;
    if (latin || !UNSPACED.test(word)) visit(word, found.index);
    else {
      segmenter ??= new Intl.Segmenter("und", { granularity: "word" });
      for (const part of segmenter.segment(word)) visit(part.segment, found.index + part.index);
    }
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
