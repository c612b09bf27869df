import { languageOf, STOP_WORDS } from "../documents/stop-words.ts";
import { eachWord, foldWord, termOf, wordsOf } from "../documents/words.ts";

/** Part of every source's version. Raise it when words, terms or chunks change, and each index is made anew. */
export const ANALYSIS = 1;
const MAX_QUERY_TERMS = 256;
const MAX_REMEMBERED_WORDS = 200_000;

/** Turns text into terms, stemming each spelling once. */
export function analyser(): (text: string) => string {
  const known = new Map<string, string>();
  return (text) => {
    if (known.size > MAX_REMEMBERED_WORDS) known.clear();
    const terms: string[] = [];
    eachWord(text, (word) => {
      let term = known.get(word);
      if (term === undefined) {
        term = plain(termOf(word));
        known.set(word, term);
      }
      if (term) terms.push(term);
    });
    return terms.join(" ");
  };
}

/** Folding can bring in other characters, as it does to "½", and a store must see one word. */
function plain(term: string): string {
  return term.replace(/[^\p{L}\p{N}\p{M}]/gu, "").toLowerCase();
}

/** A query's terms, less its language's stop words unless it has nothing else. One in capitals, such as "US", is a name. */
export function queryTerms(query: string): string[] {
  const words = wordsOf(query.normalize("NFC"));
  const stopWords = STOP_WORDS[languageOf(words.map(foldWord))];
  const isCased = /\p{Ll}/u.test(query);
  const telling = words.filter(
    (word) => !stopWords.has(foldWord(word)) || (isCased && /^\p{Lu}{2,}$/u.test(word)),
  );
  const terms = (telling.length > 0 ? telling : words).map((word) => plain(termOf(word)));
  return [...new Set(terms)].filter(Boolean).slice(0, MAX_QUERY_TERMS);
}
