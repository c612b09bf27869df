import type { Pace } from "keelson/documents";
import type { Field } from "./field.ts";
import { SUBJECT_NOUNS } from "./lexicon.ts";
import type { Match } from "./matching.ts";
import type { FileMatches } from "./presence.ts";
import { type Quotation, quotationOf } from "./quotation.ts";
import { type Assessment, assess, SUPPORT_FLOOR } from "./support.ts";
import { holdsMeasure, holdsValue, valuesIn } from "./values.ts";

const NOMINEES_PER_FILE = 40;
const MAX_QUOTE_CHARS = 900;
const CARRIES_ON = /^(it|they|that|then|so|otherwise|instead|however|but)$/;
const BARE_VALUE_WORDS = 5;
const MAX_REPEATS = 8;
const MAX_HITS = { list: 120, fact: 30 } as const;
const HITS_PER_FILE = { list: 1, fact: 6 } as const;

/** A passage that a search found. */
export interface Hit extends Quotation {
  /** The search's own measure, scaled so that its best is 1. Not comparable between searches. */
  score: number;
  /** How well the passage answers, from 0 to 1. Comparable between searches. */
  support: number;
  /** How many files this search found an answer in, including those past its cap on hits. */
  answeringFiles: number;
}

/** A search's way of scoring the sentences of one file, by index. Unscored sentences are not candidates. */
export type Scorer = (field: Field, file: FileMatches, sentence: number) => number;

interface Candidate extends Assessment {
  readonly file: FileMatches;
  readonly sentence: number;
  readonly score: number;
}

/** Lets `scorer` nominate sentences in each file, and returns those that answer, best first. */
export async function collectHits(field: Field, scorer: Scorer, pace: Pace): Promise<Hit[]> {
  const { kind } = field.query;
  let candidates: Candidate[] = [];
  for (const file of field.files) {
    const answering = (await nominate(field, file, scorer, pace)).flatMap(([sentence, score]) => {
      const found = assess(field, file, sentence);
      const assessment = found.support < SUPPORT_FLOOR[kind] ? undefined : withValue(field, file, found);
      if (assessment === undefined) return [];
      return [{ ...assessment, file, sentence, score, support: refine(field, file, sentence, assessment) }];
    });

    candidates.push(...answering.sort(bestFirst).slice(0, HITS_PER_FILE[kind]));
  }
  if (field.profile?.implied) {
    const typical = candidates.filter(({ typicality }) => typicality >= 0.5);
    if (typical.length >= candidates.length / 5) candidates = typical;
  }
  const answeringFiles = new Set(candidates.map(({ file }) => file)).size;
  candidates.sort(bestFirst);
  const kept = (kind === "fact" ? await withRepeatsLast(candidates, pace) : candidates).slice(
    0,
    MAX_HITS[kind],
  );
  const top = Math.max(...kept.map(({ score }) => score));
  const hits: Hit[] = [];
  for (const candidate of kept) {
    await pace();
    const [score, support] = [round(candidate.score / top), round(candidate.support)];
    hits.push({ ...quote(field, candidate), score, support, answeringFiles });
  }
  return hits;
}

const bestFirst = (a: Candidate, b: Candidate): number => b.support - a.support || b.score - a.score;
const round = (value: number): number => Math.round(value * 1000) / 1000;

/** Keeps many files that give one answer from crowding out the one file that gives another. */
async function withRepeatsLast(ranked: readonly Candidate[], pace: Pace): Promise<Candidate[]> {
  const counts = new Map<string, number>();
  const fresh: Candidate[] = [];
  const repeats: Candidate[] = [];
  for (const candidate of ranked) {
    if (fresh.length === MAX_HITS.fact) break;
    await pace();
    const text = textOf(candidate.file, candidate).replace(/\s+/g, " ");
    const values = valuesIn(text).filter(({ kind }) => kind !== "name");
    const answer = values.map(({ normal }) => normal).join() || text;
    const count = (counts.get(answer) ?? 0) + 1;
    counts.set(answer, count);
    (count <= MAX_REPEATS ? fresh : repeats).push(candidate);
  }
  return [...fresh, ...repeats];
}

function textOf({ source }: FileMatches, { first, last }: Assessment): string {
  const start = source.offsets[source.sentences[first]?.first ?? 0] ?? 0;
  const end = source.offsets[source.sentences[last]?.end ?? 0] ?? Infinity;
  // A currency sign stands just before the first word.
  return source.document.text.slice(Math.max(0, start - 1), Math.min(end, start + 2000)).trim();
}

/** The passage with the value that it needs, which may follow it ("It is $5."); undefined if there is none. */
function withValue({ corpus, query }: Field, file: FileMatches, found: Assessment): Assessment | undefined {
  if (!found.needsValue || holdsMeasure(textOf(file, found), query.expects)) return found;
  const { sentences, words } = file.source;
  const next = sentences[found.last + 1];
  if (next === undefined || next.paragraph !== sentences[found.last]?.paragraph) return undefined;
  const opener = corpus.vocabulary.spellings[words[next.first] ?? -1]?.folded ?? "";
  const follows =
    CARRIES_ON.test(opener) || (/^\d/.test(opener) && next.end - next.first <= BARE_VALUE_WORDS);
  const longer = { ...found, last: found.last + 1 };
  return follows && holdsMeasure(textOf(file, longer), query.expects) ? longer : undefined;
}

async function nominate(
  field: Field,
  file: FileMatches,
  scorer: Scorer,
  pace: Pace,
): Promise<[number, number][]> {
  const { sentences } = file.source;
  let best: [number, number][] = [];
  const trim = (): void => {
    best = best.sort((a, b) => b[1] - a[1]).slice(0, NOMINEES_PER_FILE);
  };
  let steps = 0;
  for (const matched of file.matches.keys()) {
    if (steps++ % 256 === 0) {
      trim();
      await pace();
    }
    // A heading answers nothing itself, but speaks for the sentences that follow it.
    const isHeading = (sentences[matched]?.level ?? 0) > 0;
    for (const sentence of isHeading ? [matched + 1, matched + 2, matched + 3] : [matched]) {
      if (sentences[sentence]?.level !== 0) break;
      const score = isHeading && file.matches.has(sentence) ? 0 : scorer(field, file, sentence);
      if (score > 0) best.push([sentence, score]);
    }
  }
  trim();
  return best;
}

/** Ranks the passages that pass. None of this decides whether one answers, only which answers best. */
function refine(
  { profile, query, terms }: Field,
  file: FileMatches,
  sentence: number,
  assessment: Assessment,
): number {
  const { sentences } = file.source;
  const first = sentences[assessment.first]?.first ?? 0;
  const end = sentences[assessment.last]?.end ?? 0;
  const text = textOf(file, assessment);
  const isContents = end - first > 15 && (text.match(/\d+/g)?.length ?? 0) > (end - first) / 4;
  const isTelling = ({ term }: Match): boolean =>
    terms[term]?.role === "topic" && file.presence[term] !== "file name";
  const { first: opening = 0, parent = -1 } = sentences[sentence] ?? {};
  // What a sentence is about tends to come first in it, or in the heading above it.
  const leads =
    file.matches.get(sentence)?.some((match) => isTelling(match) && match.word < opening + 4) ||
    file.matches.get(parent)?.some(isTelling);
  const nearby = [...(file.matches.get(sentence) ?? []), ...(file.matches.get(parent) ?? [])];
  const lacksSubject = terms.some(
    ({ key }, index) =>
      SUBJECT_NOUNS.has(key) &&
      !["file name", "opening"].includes(file.presence[index] ?? "") &&
      !nearby.some(({ term }) => term === index),
  );
  const factors = [
    lacksSubject && query.kind === "fact" ? 0.85 : 1,
    profile === undefined ? 1 : 1 - (query.kind === "list" ? 0.3 : 0.1) * (1 - assessment.typicality),
    holdsValue(text, query.expects) ? 1 : 0.78,
    end - first < 4 || end - first > 90 ? 0.93 : 1,
    isContents ? 0.8 : 1,
    leads ? 1 : 0.95,
  ];
  return factors.reduce((product, factor) => product * factor, assessment.support);
}

/** Takes in the sentences that carry on from the last one ("It is then ...", "Otherwise ..."). */
function withSequel({ corpus, query }: Field, { source }: FileMatches, last: number): number {
  if (query.kind === "list" || query.expects !== "anything") return last;
  let end = last;
  for (; end < last + 3; end++) {
    const next = source.sentences[end + 1];
    if (next === undefined || next.paragraph !== source.sentences[last]?.paragraph) break;
    if (!CARRIES_ON.test(corpus.vocabulary.spellings[source.words[next.first] ?? -1]?.folded ?? "")) break;
  }
  return end;
}

function quote(field: Field, { file, sentence, first, last }: Candidate): Quotation {
  const { terms } = field;
  const { source } = file;
  const { text } = source.document;
  const offsetOf = (word: number | undefined): number => source.offsets[word ?? -1] ?? text.length;
  let start = offsetOf(source.sentences[first]?.first);
  const endWord = source.sentences[withSequel(field, file, last)]?.end ?? 0;
  const lastStart = offsetOf(endWord - 1);
  const tail = text.slice(lastStart, Math.min(offsetOf(endWord), lastStart + 160));
  let end = lastStart + (/^\S*(?: [%€£!?»])?/.exec(tail)?.[0].length ?? 0);
  start -= /["“'‘([$€£¿¡«*_`]*$/.exec(text.slice(Math.max(0, start - 3), start))?.[0].length ?? 0;

  if (end - start > MAX_QUOTE_CHARS) {
    const weightOf = (term: number): number => terms[term]?.weight ?? 0;
    const [rarest] = (file.matches.get(sentence) ?? []).toSorted(
      (a, b) => weightOf(b.term) - weightOf(a.term),
    );
    const centre = rarest?.word ?? source.sentences[sentence]?.first ?? 0;
    const lowest = Math.max(start, Math.min(offsetOf(centre) - MAX_QUOTE_CHARS / 2, end - MAX_QUOTE_CHARS));
    let [from, to] = [centre, centre + 1];
    while (from > 0 && offsetOf(from - 1) >= lowest) from--;
    start = offsetOf(from);
    while (to < endWord && offsetOf(to + 1) - start <= MAX_QUOTE_CHARS) to++;
    end = start + text.slice(start, Math.min(end, offsetOf(to), start + MAX_QUOTE_CHARS)).trimEnd().length;
  }
  return quotationOf(source.file, source.document, start, end);
}
