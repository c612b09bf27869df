import type { Corpus, Source } from "./corpus.ts";

/** Past this, two words are simply far apart. */
export const FAR = 24;

/** How many words that carry meaning lie between two words, up to `FAR`. */
export function distance(corpus: Corpus, source: Source, a: number, b: number): number {
  let between = 0;
  for (let word = Math.min(a, b) + 1; word < Math.max(a, b) && between < FAR; word++) {
    if (corpus.vocabulary.spellings[source.words[word] ?? -1]?.stop === false) between++;
  }
  return between;
}
