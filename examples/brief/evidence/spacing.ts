import type { Corpus, Source } from "./corpus.ts";
import { FRAME_WORDS } from "./lexicon.ts";
import type { Match } from "./matching.ts";

/** Past this, two words are simply far apart. */
const FAR = 24;

/** How many words that carry meaning lie between two words, up to a bound. */
export function distance(corpus: Corpus, source: Source, a: number, b: number): number {
  let between = 0;
  for (let word = Math.min(a, b) + 1; word < Math.max(a, b) && between < FAR; word++) {
    if (corpus.vocabulary.spellings[source.words[word] ?? -1]?.stop === false) between++;
  }
  return between;
}

/** One match for each term among `found`, chosen to lie as close together as they can, in word order. */
export function tightestGroup(found: readonly Match[]): Match[] {
  let best: Match[] = [];
  let bestCost = Infinity;
  for (const pivot of found) {
    const cost = (match: Match): number => Math.abs(match.word - pivot.word) + 10 * (1 - match.strength);
    const nearest = new Map<number, Match>();
    for (const match of found) {
      const held = nearest.get(match.term);
      if (held === undefined || cost(match) < cost(held)) nearest.set(match.term, match);
    }
    const group = [...nearest.values()];
    const total = group.reduce((sum, match) => sum + cost(match), 0);
    if (total < bestCost) [best, bestCost] = [group, total];
  }
  return best.sort((a, b) => a.word - b.word);
}

/** Whether a group runs straight on into a noun, as "credit limit" does in "credit limit letter". */
export function runsIntoNoun(corpus: Corpus, source: Source, group: readonly Match[]): boolean {
  const last = group.at(-1)?.word ?? -1;
  const [own, next] = [last, last + 1].map((word) => corpus.vocabulary.spellings[source.words[word] ?? -1]);
  if (own === undefined || next === undefined || next.stop || FRAME_WORDS.has(next.key)) return false;
  const spaced = source.document.text[(source.offsets[last] ?? 0) + own.folded.length] === " ";
  const adjacent = source.offsets[last + 1] === (source.offsets[last] ?? 0) + own.folded.length + 1;
  return spaced && adjacent && own.capitalised === next.capitalised && !/(ed|ing|ly|\d)$/.test(next.folded);
}
