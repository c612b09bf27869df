import { foldWord, type Pace, pacer, termOf, wordsOf } from "keelson/documents";
import { type Corpus, corpusOf, type Source } from "./corpus.ts";
import { learnProfile, type Profile } from "./feedback.ts";
import type { Library } from "./library.ts";
import { findMatches, type Matches } from "./matching.ts";
import type { FileMatches, WeighedTerm } from "./presence.ts";
import type { Query, Term } from "./query.ts";
import { type Shortlist, shortlistOf } from "./shortlist.ts";

const OPENING_WORDS = 150;
const FRAME_WEIGHT = 0.15;

/** Where a query's terms fall in a folder: the ground that every search works over. */
export interface Field {
  readonly corpus: Corpus;
  readonly query: Query;
  readonly terms: readonly WeighedTerm[];
  readonly files: readonly FileMatches[];
  readonly profile: Profile | undefined;
}

/** Only the latest is kept, which is enough for searches that run side by side. */
let latest: { readonly key: string; readonly field: Promise<Field> } | undefined;

/** The field of `query` over what the folder's index finds for it. */
export async function loadField(folder: string, query: Query, library: Library): Promise<Field> {
  const shortlist = await shortlistOf(folder, query, library);
  const key = JSON.stringify([query, shortlist]);
  // Shared work takes no signal, or a cancelled search would fail the ones that are waiting with it.
  if (latest?.key !== key) latest = { key, field: buildField(shortlist, query, pacer()) };
  const { field } = latest;
  await settled(field, library.signal);
  return field;
}

/** Resolves when `work` ends, however it ends; rejects as soon as `signal` aborts. */
function settled(work: Promise<unknown>, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject): void => {
    const abort = (): void => reject(signal?.reason);
    const done = (): void => {
      signal?.removeEventListener("abort", abort);
      resolve();
    };
    work.then(done, done);
    if (signal?.aborted) abort();
    else signal?.addEventListener("abort", abort, { once: true });
  });
}

interface Tally {
  sentences: number;
  files: number;
  /** Occurrences other than at the start of a sentence, and how many of those have a capital. */
  inner: number;
  capitalised: number;
}

async function buildField(shortlist: Shortlist, query: Query, pace: Pace): Promise<Field> {
  const corpus = await corpusOf(shortlist, pace);
  const found = await findMatches(corpus, query, pace);
  const tallies = query.terms.map((): Tally => ({ sentences: 0, files: 0, inner: 0, capitalised: 0 }));
  const files: FileMatches[] = [];
  for (const [index, source] of corpus.sources.entries()) {
    const matches = found[index] ?? new Map();
    const before = tallies.map(({ sentences }) => sentences);
    const firstWords = await tallyFile(corpus, source, matches, tallies, pace);
    const presence = query.terms.map((term, at) => {
      if (isInFileName(term, source.file)) return "file name";
      const first = firstWords[at];
      if (first === undefined) return "absent";
      if (first < Math.min(OPENING_WORDS, Math.max(8, source.words.length / 8))) return "opening";
      return tallies[at]?.sentences === (before[at] ?? 0) + 1 ? "once" : "body";
    });
    files.push({ source, matches, presence });
  }
  const { counts, whole } = shortlist;
  const roles = rolesOf(query, tallies);
  const rarities = tallies.map(({ sentences }, at) =>
    rarity(Math.max(sentences, counts[at]?.chunks ?? 0), corpus.sentenceCount + 1),
  );
  const total = (frame: boolean): number =>
    rarities.reduce((sum, each, at) => ((roles[at] === "frame") === frame ? sum + each : sum), 0);
  // However many frame words there are, and however rare, together they stay a small part of the question.
  const frameWeight = FRAME_WEIGHT * Math.min(1, total(false) / total(true));
  const terms = query.terms.map((term, at): WeighedTerm => {
    const fileCount = Math.max(tallies[at]?.files ?? 0, counts[at]?.sources ?? 0);
    const role = roles[at] ?? term.role;
    const weight = (rarities[at] ?? 0) * (role === "frame" ? frameWeight : 1);
    return {
      ...term,
      role,
      weight,
      occurs: fileCount > 0,
      pervasive: fileCount >= Math.max(3, whole.sources * 0.4),
    };
  });
  return { corpus, query, terms, files, profile: await learnProfile(corpus, terms, files, pace) };
}

/** Adds a file to the tallies, and returns the first word at which each term occurs in it. */
async function tallyFile(
  corpus: Corpus,
  source: Source,
  matches: Matches,
  tallies: readonly Tally[],
  pace: Pace,
): Promise<(number | undefined)[]> {
  const firstWords: (number | undefined)[] = [];
  const lastSentences: number[] = [];
  let steps = 0;
  for (const [sentence, inSentence] of matches) {
    if (steps++ % 1024 === 0) await pace();
    for (const { term, word, strength } of inSentence) {
      const tally = tallies[term];
      if (tally === undefined) continue;
      if (firstWords[term] === undefined) tally.files++;
      firstWords[term] ??= word;
      if (lastSentences[term] !== sentence) tally.sentences++;
      lastSentences[term] = sentence;
      if (strength < 1 || word === source.sentences[sentence]?.first) continue;
      tally.inner++;
      if (corpus.vocabulary.spellings[source.words[word] ?? -1]?.capitalised) tally.capitalised++;
    }
  }
  return firstWords;
}

function rarity(sentences: number, total: number): number {
  // That a few notes lack a word says little; that a library lacks it says the subject is not there.
  if (sentences === 0) return 0.65 + 0.2 * Math.log10(total);
  return 0.5 + Math.log(1 + total / (sentences + 0.5)) / Math.log(1 + 2 * total);
}

/** The folder's own use of capitals settles what is a name, however the question was typed. */
function rolesOf(query: Query, tallies: readonly Tally[]): Term["role"][] {
  const share = (at: number): number | undefined => {
    const tally = tallies[at];
    return tally !== undefined && tally.inner >= 3 ? tally.capitalised / tally.inner : undefined;
  };
  const certain = query.terms.map((term, at) => {
    if (term.role === "frame" || query.language === "de") return false;
    return term.role === "name" ? (share(at) ?? 1) > 0.8 : (share(at) ?? 0) > 0.97;
  });
  return query.terms.map((term, at) => {
    if (term.role === "frame") return "frame";
    const besideName = certain[at - 1] === true || certain[at + 1] === true;
    const partOfName = besideName && (term.role === "name" || (certain[at + 1] && (share(at) ?? 0) > 0.55));
    return certain[at] || partOfName ? "name" : "topic";
  });
}

function isInFileName(term: Term, file: string): boolean {
  const name = file.replace(/\.\w{1,5}$/, "").normalize("NFC");
  const parts = wordsOf(name.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2"));
  if (parts.some((part) => termOf(part) === term.key || foldWord(part) === term.word)) return true;
  // Names are often run together in capitals, as in ACMEHOLDINGSINC.
  const runTogether = (part: string): boolean => term.role === "name" || !/\p{Ll}/u.test(part);
  return (
    term.word.length >= 4 &&
    wordsOf(name).some((part) => runTogether(part) && foldWord(part).includes(term.word))
  );
}
