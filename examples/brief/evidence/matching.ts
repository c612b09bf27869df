import type { Pace } from "keelson/documents";
import type { Corpus, Source } from "./corpus.ts";
import type { Query, Term } from "./query.ts";
import { isPlaceAdjective } from "./thesaurus.ts";
import type { Spelling } from "./vocabulary.ts";

const SYNONYM = 0.8;
const KINDRED = 0.75;
/** The strength of a paraphrase, which no other kind of match has. */
export const PARAPHRASE = 0.78;

/** One occurrence of a term, or of something that stands in for it. */
export interface Match {
  /** An index into the query's terms; past their end, into its extra terms. */
  readonly term: number;
  readonly word: number;
  /** 1 for the word itself, less for a synonym or a word that only begins alike. */
  readonly strength: number;
}

/** The matches in one file, by sentence index, each list in word order. */
export type Matches = ReadonlyMap<number, readonly Match[]>;

interface Pattern {
  readonly term: number;
  readonly strength: number;
  /** Keys of the words that must follow. */
  readonly rest: readonly string[];
  /** Counts only just before another term: "French" stands for France in "French wine", asked about wine. */
  readonly attributive?: boolean;
  /** The term that it must come before, if the question says which. */
  readonly noun?: number;
}

/** Finds every occurrence of the query's terms; the result is parallel to `corpus.sources`. */
export async function findMatches(corpus: Corpus, query: Query, pace: Pace): Promise<Matches[]> {
  const { spellings } = corpus.vocabulary;
  const patterns = await patternsBySpelling(spellings, query, pace);
  const all: Matches[] = [];
  for (const source of corpus.sources) {
    const matches = new Map<number, Match[]>();
    for (let sentence = 0; sentence < source.sentences.length; sentence++) {
      if (sentence % 1024 === 0) await pace();
      const found = matchSentence(source, sentence, patterns, spellings);
      if (found !== undefined) matches.set(sentence, found);
    }
    all.push(matches);
  }
  return all;
}

function matchSentence(
  source: Source,
  sentence: number,
  patterns: readonly (readonly Pattern[] | undefined)[],
  spellings: readonly Spelling[],
): Match[] | undefined {
  const { words, sentences } = source;
  const { first = 0, end = 0 } = sentences[sentence] ?? {};
  let found: Match[] | undefined;
  const describes = (word: number, noun: number | undefined): boolean =>
    nounsAfter(source, spellings, word).some(
      (at) => at < end && patterns[words[at] ?? -1]?.some(({ term }) => noun === undefined || term === noun),
    );
  for (let word = first; word < end; word++) {
    const candidates = patterns[words[word] ?? 0];
    if (candidates === undefined) continue;
    for (const { term, strength, rest, attributive, noun } of candidates) {
      if (attributive && !describes(word, noun)) continue;
      if (!rest.every((key, step) => spellings[words[word + step + 1] ?? -1]?.key === key)) continue;
      found ??= [];
      found.push({ term, word, strength });
    }
  }
  return found;
}

/** The words that an adjective may describe: "law" in "Swiss law", "Swiss federal law" or "Swiss and EU law". */
function nounsAfter(
  { words, offsets, document }: Source,
  spellings: readonly Spelling[],
  word: number,
): number[] {
  const next = spellings[words[word + 1] ?? -1];
  const reach = /^(and|or)$/.test(next?.folded ?? "") ? [3] : next?.stop === false ? [1, 2] : [1];
  return reach
    .map((step) => word + step)
    .filter((at) => !/[,;:.]/.test(document.text.slice(offsets[word], offsets[at])));
}

async function patternsBySpelling(
  spellings: readonly Spelling[],
  query: Query,
  pace: Pace,
): Promise<(Pattern[] | undefined)[]> {
  const hasTopic = query.terms.filter((term) => term.role !== "frame").length > 1;
  const byKey = new Map<string, Pattern[]>();
  const add = (phrase: string, term: number, strength: number): void => {
    const [key = "", ...rest] = phrase.split(" ");
    const described = query.terms.findIndex((each) => each.key === query.terms[term]?.describes);
    const attributive = (described !== -1 || (strength < 1 && hasTopic)) && isPlaceAdjective(phrase);
    const noun = described === -1 ? {} : { noun: described };
    byKey.set(key, [...(byKey.get(key) ?? []), { term, strength, rest, attributive, ...noun }]);
  };
  for (const [index, term] of query.terms.entries()) {
    add(term.key, index, 1);
    const strength = term.role === "name" ? 0.95 : SYNONYM;
    for (const synonym of term.synonyms) add(synonym, index, term.aliases.includes(synonym) ? 1 : strength);
    // One word in the text must not answer for two in the question.
    const isTaken = (key: string): boolean =>
      query.terms.some((each) => each.key === key || each.synonyms.includes(key));
    for (const paraphrase of term.paraphrases) if (!isTaken(paraphrase)) add(paraphrase, index, PARAPHRASE);
  }
  for (const [index, phrase] of query.extra.entries()) add(phrase, query.terms.length + index, 1);

  const patterns: (Pattern[] | undefined)[] = [];
  for (const spelling of spellings) {
    if (spelling.id % 4096 === 0) await pace();
    let found = byKey.get(spelling.key);
    // The pronoun "us" is not the country.
    if (spelling.stop && spelling.lowerCase) {
      found = found?.filter(({ term, rest }) => rest.length > 0 || query.terms[term]?.role !== "name");
    }
    for (const [index, term] of query.terms.entries()) {
      if (spelling.key !== term.key && isKindred(term, spelling, query.language === "en")) {
        found = [
          ...(found ?? []),
          { term: index, strength: query.language === "en" ? KINDRED : 0.9, rest: [] },
        ];
      }
    }
    patterns.push(found);
  }
  return patterns;
}

/** Catches what the English stemmer cannot: other languages' endings, compounds and rarer derivations. */
function isKindred(term: Term, { folded, key }: Spelling, english: boolean): boolean {
  if (english) {
    if (term.role !== "topic" || term.key.includes(" ")) return false;
    if (key.startsWith("non")) return key.slice(3) === term.key;
    const [short, long] = key.length < term.key.length ? [key, term.key] : [term.key, key];
    if (long === `${short}ship` || long === `${short}hood`) return short.length >= 5;
    return short.length >= 6 && long.length - short.length <= 3 && long.startsWith(short);
  }
  const { word } = term;
  const shorter = Math.min(word.length, folded.length);
  if (shorter < 4) return shorter >= 2 && word.charCodeAt(0) > 0x2e80 && folded.startsWith(word);
  const shared = Math.max(4, shorter - 3, Math.ceil(shorter * 0.7));
  if (Math.abs(word.length - folded.length) <= 5 && folded.startsWith(word.slice(0, shared))) return true;
  return shorter >= 6 && (folded.includes(word) || word.startsWith(folded));
}
