import { pacer } from "keelson/documents";
import { type Field, loadField } from "./field.ts";
import { collectHits, type Hit, type Scorer } from "./hits.ts";
import type { Library } from "./library.ts";
import type { Match } from "./matching.ts";
import type { FileMatches } from "./presence.ts";
import type { Query } from "./query.ts";
import { distance } from "./spacing.ts";

const WINDOW_WORDS = 30;

/** Finds the question's wording: runs of its terms that stand side by side, best in the order asked. */
export function byPhrase(folder: string, query: Query, library: Library): Promise<Hit[]> {
  return search(folder, query, scorePhrases, library);
}

/** Ranks sentences by the terms that they and their headings hold, in any order, and by the index's BM25. */
export function byKeyword(folder: string, query: Query, library: Library): Promise<Hit[]> {
  return search(folder, query, scoreKeywords, library);
}

/** Finds the places where most terms crowd together, across the ends of sentences. */
export function byProximity(folder: string, query: Query, library: Library): Promise<Hit[]> {
  return search(folder, query, scoreCrowding, library);
}

async function search(folder: string, query: Query, scorer: Scorer, library: Library): Promise<Hit[]> {
  return collectHits(await loadField(folder, query, library), scorer, pacer(library.signal));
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
  const { offsets, sentences, stretches } = file.source;
  const weights: number[] = [];
  for (const match of [...(file.matches.get(sentence) ?? []), ...headingMatches(file, sentence)])
    weights[match.term] = Math.max(weights[match.term] ?? 0, weigh(field, file, match));
  const at = offsets[sentences[sentence]?.first ?? 0] ?? 0;
  const ranked = stretches.find(({ start, end }) => start <= at && at < end)?.score ?? 0;
  return weights.reduce((sum, weight) => sum + weight, 0) * (1 + ranked);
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
