import type { Pace } from "keelson/documents";
import type { Corpus, Source } from "./corpus.ts";
import type { Match } from "./matching.ts";
import type { FileMatches, WeighedTerm } from "./presence.ts";
import type { SplitText } from "./sentences.ts";
import { distance, runsIntoNoun, tightestGroup } from "./spacing.ts";

const MIN_SEEDS = 8;
const MAX_SEEDS = 400;
/** A bare label ("Governing Law.") shows nothing of the usual wording, and would make any wording seem typical. */
const MIN_COMPANY = 3;
const PROFILE_KEYS = 16;
const REACH_WORDS = 20;

/**
 * The words that keep company with the question's topics in this folder (pseudo-relevance feedback).
 * It recognises a passage that says the same in other words, and ranks typical passages first.
 */
export interface Profile {
  readonly weights: ReadonlyMap<string, number>;
  /** The total weight that the median seed sentence reaches. */
  readonly typical: number;
  /**
   * The question left its verb out ("which leases are under Ohio rules?"), so this was learned from how
   * the folder ties the kind of file to the one topic. It is a guess, to be used only where it fits.
   */
  readonly implied: boolean;
}

/** Learns from sentences that hold all the topics close together; undefined if few files have one. */
export async function learnProfile(
  corpus: Corpus,
  terms: readonly WeighedTerm[],
  files: readonly FileMatches[],
  pace: Pace,
): Promise<Profile | undefined> {
  const topics = terms.flatMap((term, index) => (term.role === "topic" && !term.scope ? [index] : []));
  const subject = terms.findLastIndex((term) => term.scope && term.role === "frame");
  const implied =
    topics.length === 1 && subject !== -1 && terms.some((term) => term.role === "name" && !term.scope);
  if (implied) topics.push(subject);
  if (topics.length < 2) return undefined;
  const literal = await findSeeds(corpus, files, topics, implied ? 0 : 1, pace);
  const seeds = literal.length >= MIN_SEEDS ? literal : await findSeeds(corpus, files, topics, 0, pace);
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
  return typical > 1 ? { weights, typical, implied } : undefined;
}

/** From 0 to 1: how much the words around `group` read like those that the profile was learned from. */
export function resemblance(
  profile: Profile,
  corpus: Corpus,
  source: Source,
  sentence: number,
  group: readonly Match[],
): number {
  return Math.min(1, totalWeight(profile.weights, keysOf(corpus, source, sentence, group)) / profile.typical);
}

/** One seed a file, so that a single long file cannot set the tone. */
async function findSeeds(
  corpus: Corpus,
  files: readonly FileMatches[],
  topics: readonly number[],
  minStrength: number,
  pace: Pace,
): Promise<Set<string>[]> {
  const seeds: Set<string>[] = [];
  let steps = 0;
  for (const { source, matches } of files) {
    if (seeds.length === MAX_SEEDS) break;
    for (const [sentence, found] of matches) {
      if (steps++ % 256 === 0) await pace();
      if (found.length < topics.length) continue;
      const group = tightestGroup(
        found.filter(({ term, strength }) => strength >= minStrength && topics.includes(term)),
      );
      const spread = distance(corpus, source, group[0]?.word ?? 0, group.at(-1)?.word ?? 0);
      if (group.length < topics.length || spread > topics.length + 1 || runsIntoNoun(corpus, source, group))
        continue;
      const keys = keysOf(corpus, source, sentence, group);
      if (keys.size < topics.length + MIN_COMPANY) continue;
      seeds.push(keys);
      break;
    }
  }
  return seeds;
}

async function sampleSentences(corpus: Corpus, pace: Pace): Promise<Set<string>[]> {
  const sample: Set<string>[] = [];
  for (const text of corpus.sample) {
    for (const at of text.sentences.keys()) sample.push(keysOf(corpus, text, at));
    await pace();
  }
  return sample;
}

function keysOf(
  corpus: Corpus,
  source: SplitText,
  sentence: number,
  around: readonly Match[] = [],
): Set<string> {
  const { first = 0, end = 0 } = source.sentences[sentence] ?? {};
  const keys = new Set<string>();
  const from = Math.max(first, (around[0]?.word ?? first) - REACH_WORDS);
  const to = Math.min(end, (around.at(-1)?.word ?? end) + REACH_WORDS);
  for (const id of source.words.subarray(from, to)) {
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
