import type { Pace } from "keelson/documents";
import type { Corpus, Source } from "./corpus.ts";
import type { FileMatches, WeighedTerm } from "./field.ts";
import type { Match } from "./matching.ts";
import { distance } from "./spacing.ts";

const MIN_SEEDS = 8;
const MAX_SEEDS = 400;
const PROFILE_KEYS = 16;
const BACKGROUND_SENTENCES = 4000;

/**
 * The words that keep company with the question's topics in this folder (pseudo-relevance feedback).
 * It recognises a passage that says the same in other words, and ranks typical passages first.
 */
export interface Profile {
  readonly weights: ReadonlyMap<string, number>;
  /** The total weight that the median seed sentence reaches. */
  readonly typical: number;
}

/** Learns from sentences that hold all the topics close together; undefined if few files have one. */
export async function learnProfile(
  corpus: Corpus,
  terms: readonly WeighedTerm[],
  files: readonly FileMatches[],
  pace: Pace,
): Promise<Profile | undefined> {
  const topics = terms.flatMap((term, index) => (term.role === "topic" && !term.scope ? [index] : []));
  if (topics.length < 2) return undefined;
  const seeds: Set<string>[] = [];
  let steps = 0;
  for (const { source, matches } of files) {
    if (seeds.length === MAX_SEEDS) break;
    for (const [sentence, found] of matches) {
      if (steps++ % 1024 === 0) await pace();
      if (!holdsTogether(corpus, source, found, topics)) continue;
      seeds.push(keysOf(corpus, source, sentence));
      break;
    }
  }
  if (seeds.length < MIN_SEEDS) return undefined;

  const background = shares(await sampleSentences(corpus, pace));
  const asked = new Set(terms.map((term) => term.key));
  const ranked = [...shares(seeds)]
    .filter(([key, share]) => share >= 0.15 && !asked.has(key))
    .map(([key, share]): [string, number] => [key, share * Math.log(share / (background.get(key) ?? 0.0002))])
    .filter(([, weight]) => weight > 0.2)
    .sort((a, b) => b[1] - a[1]);
  const weights = new Map(ranked.slice(0, PROFILE_KEYS));
  const totals = seeds.map((keys) => totalWeight(weights, keys)).sort((a, b) => a - b);
  const typical = totals[totals.length >> 1] ?? 0;
  return typical > 1 ? { weights, typical } : undefined;
}

/** From 0 to 1: how much a sentence reads like those that the profile was learned from. */
export function resemblance(profile: Profile, corpus: Corpus, source: Source, sentence: number): number {
  return Math.min(1, totalWeight(profile.weights, keysOf(corpus, source, sentence)) / profile.typical);
}

function holdsTogether(
  corpus: Corpus,
  source: Source,
  found: readonly Match[],
  topics: readonly number[],
): boolean {
  if (found.length < topics.length) return false;
  const near = (a: Match, b: Match): boolean => distance(corpus, source, a.word, b.word) <= topics.length + 1;
  return found.some(
    (pivot) =>
      pivot.term === topics[0] &&
      topics.every((term) => found.some((each) => each.term === term && near(pivot, each))),
  );
}

async function sampleSentences(corpus: Corpus, pace: Pace): Promise<Set<string>[]> {
  const total = corpus.sources.reduce((sum, source) => sum + source.sentences.length, 0);
  const stride = Math.ceil(total / BACKGROUND_SENTENCES);
  const sample: Set<string>[] = [];
  let at = 0;
  for (const source of corpus.sources) {
    for (; at < source.sentences.length; at += stride) sample.push(keysOf(corpus, source, at));
    at -= source.sentences.length;
    await pace();
  }
  return sample;
}

function keysOf(corpus: Corpus, source: Source, sentence: number): Set<string> {
  const { first = 0, end = 0 } = source.sentences[sentence] ?? {};
  const keys = new Set<string>();
  for (const id of source.words.subarray(first, end)) {
    const spelling = corpus.vocabulary.spellings[id];
    if (spelling !== undefined && !spelling.stop && spelling.key.length > 2) keys.add(spelling.key);
  }
  return keys;
}

function shares(sentences: readonly ReadonlySet<string>[]): Map<string, number> {
  const result = new Map<string, number>();
  for (const keys of sentences)
    for (const key of keys) result.set(key, (result.get(key) ?? 0) + 1 / sentences.length);
  return result;
}

function totalWeight(weights: ReadonlyMap<string, number>, keys: ReadonlySet<string>): number {
  let total = 0;
  for (const [key, weight] of weights) if (keys.has(key)) total += weight;
  return total;
}
