import { pacer } from "keelson/documents";
import { type Field, loadField } from "./field.ts";
import { collectHits, type Hit, type Scorer } from "./hits.ts";
import type { Match } from "./matching.ts";
import type { FileMatches } from "./presence.ts";
import type { Query } from "./query.ts";
import { distance } from "./spacing.ts";

const SATURATION = 1.2;
const LENGTH_PENALTY = 0.4;
const USUAL_SENTENCE_WORDS = 25;
const WINDOW_WORDS = 30;

/** Finds the question's wording: runs of its terms that stand side by side, best in the order asked. */
export function byPhrase(folder: string, query: Query, signal?: AbortSignal): Promise<Hit[]> {
  return search(folder, query, scorePhrases, signal);
}

/** Ranks sentences by BM25, in any word order, counting the headings above them. */
export function byKeyword(folder: string, query: Query, signal?: AbortSignal): Promise<Hit[]> {
  return search(folder, query, scoreKeywords, signal);
}

/** Finds the places where most terms crowd together, across the ends of sentences. */
export function byProximity(folder: string, query: Query, signal?: AbortSignal): Promise<Hit[]> {
  return search(folder, query, scoreCrowding, signal);
}

async function search(folder: string, query: Query, scorer: Scorer, signal?: AbortSignal): Promise<Hit[]> {
  return collectHits(await loadField(folder, query, signal), scorer, pacer(signal));
}

/** A term in the file's name is true of every sentence there, so it hardly tells them apart. */
function weigh({ terms }: Field, file: FileMatches, { term, strength }: Match): number {
  return (terms[term]?.weight ?? 0.4) * strength * (file.presence[term] === "file name" ? 0.15 : 1);
}

function headingMatches({ source, matches }: FileMatches, sentence: number): readonly Match[] {
  return matches.get(source.sentences[sentence]?.parent ?? -1) ?? [];
}

function scorePhrases(field: Field, file: FileMatches, sentence: number): number {
  const isSingle = field.terms.filter((term) => term.role === "topic").length <= 1;
  let best = 0;
  for (const found of [file.matches.get(sentence) ?? [], headingMatches(file, sentence)]) {
    let run = 0;
    for (const [index, match] of found.entries()) {
      const before = found[index - 1];
      const joined =
        before !== undefined &&
        before.term !== match.term &&
        distance(field.corpus, file.source, before.word, match.word) <= 1;
      const weight = weigh(field, file, match);
      run = joined ? run + weight * (match.term > before.term ? 1.5 : 1) : weight;
      if (joined || isSingle) best = Math.max(best, run);
    }
  }
  return best;
}

function scoreKeywords(field: Field, file: FileMatches, sentence: number): number {
  const { first = 0, end = 0 } = file.source.sentences[sentence] ?? {};
  const damping = SATURATION * (1 - LENGTH_PENALTY + (LENGTH_PENALTY * (end - first)) / USUAL_SENTENCE_WORDS);
  const seen = new Map<number, { count: number; weight: number }>();
  for (const match of [...(file.matches.get(sentence) ?? []), ...headingMatches(file, sentence)]) {
    const { count = 0, weight = 0 } = seen.get(match.term) ?? {};
    seen.set(match.term, { count: count + 1, weight: Math.max(weight, weigh(field, file, match)) });
  }
  let score = 0;
  for (const { count, weight } of seen.values())
    score += (weight * count * (SATURATION + 1)) / (count + damping);
  return score;
}

function scoreCrowding(field: Field, file: FileMatches, sentence: number): number {
  const at = (index: number): readonly Match[] => file.matches.get(index) ?? [];
  const nearby = [...at(sentence - 1), ...at(sentence), ...at(sentence + 1)];
  const pivots = file.matches.get(sentence) ?? headingMatches(file, sentence);
  let best = 0;
  for (const pivot of pivots) {
    const pulls: number[] = [];
    pulls[pivot.term] = weigh(field, file, pivot);
    for (const match of nearby) {
      const closeness = 1 - Math.abs(match.word - pivot.word) / WINDOW_WORDS;
      if (closeness > 0)
        pulls[match.term] = Math.max(pulls[match.term] ?? 0, weigh(field, file, match) * closeness);
    }
    best = Math.max(
      best,
      pulls.reduce((sum, pull) => sum + pull, 0),
    );
  }
  return best;
}
