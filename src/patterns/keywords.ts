import { eachWord, foldWord, languageOf, STOP_WORDS, termOf, wordsOf } from "../documents/index.ts";

/** BM25's usual constants. */
const SATURATION = 1.2;
const LENGTH_WEIGHT = 0.75;
const HUMP = /(?<=\p{Ll})(?=\p{Lu})/u;

/** The telling words of a query, as written, by their terms. */
export function keywordsOf(query: string): Map<string, string> {
  const words = wordsOf(query);
  const common = STOP_WORDS[languageOf(words.map(foldWord))];
  return new Map(words.filter((word) => !common.has(foldWord(word))).map((word) => [termOf(word), word]));
}

/** The terms of a text. A word in camel case counts whole and in parts. `known` spares stemming a word twice. */
export function termsIn(text: string, known = new Map<string, string[]>()): string[] {
  const terms: string[] = [];
  eachWord(text, (word) => {
    const own = known.get(word) ?? [...new Set([word, ...word.split(HUMP)])].map(termOf);
    known.set(word, own);
    terms.push(...own);
  });
  return terms;
}

/** The items that share a keyword with a query, best first by BM25. It is for lists too small or brief to index. */
export function rankByKeywords<Item>(
  query: string,
  items: readonly Item[],
  textOf: (item: Item) => string,
): Item[] {
  const wanted = keywordsOf(query);
  const known = new Map<string, string[]>();
  const holders = new Map<string, number>();
  const counted = items.map((item) => {
    const words = termsIn(textOf(item), known);
    const counts = new Map<string, number>();
    for (const word of words) if (wanted.has(word)) counts.set(word, (counts.get(word) ?? 0) + 1);
    for (const word of counts.keys()) holders.set(word, (holders.get(word) ?? 0) + 1);
    return { item, counts, length: words.length, score: 0 };
  });
  const usualLength = counted.reduce((total, { length }) => total + length, 0) / items.length;
  for (const each of counted) {
    const damping = SATURATION * (1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * each.length) / usualLength);
    for (const [word, count] of each.counts) {
      const rarity = Math.log((items.length + 1) / ((holders.get(word) ?? 0) + 0.5));
      each.score += (rarity * count) / (count + damping);
    }
  }
  return counted
    .filter(({ counts }) => counts.size > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ item }) => item);
}
