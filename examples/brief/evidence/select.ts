import { fuseRanks } from "keelson";
import { contradictions } from "./contradictions.ts";
import type { Hit } from "./hits.ts";
import type { Query } from "./query.ts";
import type { Quotation } from "./quotation.ts";

const MAX_FILES = 100;
const MAX_PASSAGES = 6;
const PASSAGES_PER_FILE = 3;
const MAX_DISSENTERS = 4;
/** Shares of the best passage's support: to be shown, and to be shown because it disagrees. */
const CONTENDER = 0.82;
const DISSENTER = 0.7;
const RANK_DAMPING = 9;
/** Agreement between searches settles near ties; it never outweighs a better answer. */
const AGREEMENT_WEIGHT = 0.4;

/** The passages that answer a question. */
export interface Selection {
  /** Best first; empty if the folder holds no answer. */
  quotations: Quotation[];
  /** How many more files answer but are not quoted. */
  omitted: number;
}

interface Fused {
  readonly quotation: Quotation;
  readonly support: number;
  readonly votes: number;
}

/**
 * Fuses the hits of any of the searches. A list gets one passage from each of up to 100 files. A
 * fact gets the best few passages, and any that contradict them.
 */
export function select(query: Query, results: Readonly<Record<string, readonly Hit[]>>): Selection {
  const ranked = fuse(results);
  if (query.kind === "fact") return selectPassages(query, ranked);
  const byFile = new Map<string, Quotation>();
  for (const { quotation } of ranked) if (!byFile.has(quotation.file)) byFile.set(quotation.file, quotation);
  const counts = Object.values(results).map((hits) => hits[0]?.answeringFiles ?? 0);
  const quotations = [...byFile.values()].slice(0, MAX_FILES);
  return { quotations, omitted: Math.max(byFile.size, ...counts) - quotations.length };
}

/** Reciprocal rank fusion. The outcome does not depend on the order in which searches finished. */
function fuse(results: Readonly<Record<string, readonly Hit[]>>): Fused[] {
  const lists = Object.keys(results)
    .sort()
    .map((name) => (results[name] ?? []).toSorted((a, b) => b.score - a.score));
  const keyOf = ({ start, end, file }: Hit): string => `${start}:${end}:${file}`;
  const supports = new Map(
    lists
      .flat()
      .sort((a, b) => a.support - b.support)
      .map((hit) => [keyOf(hit), hit.support]),
  );
  const fused = fuseRanks(lists, keyOf, RANK_DAMPING).map(({ item, score: votes }): Fused => {
    const { score: _score, answeringFiles: _files, support, ...quotation } = item;
    return { quotation, support: supports.get(keyOf(item)) ?? support, votes };
  });
  const merit = ({ support, votes }: Fused): number => support + AGREEMENT_WEIGHT * votes;
  return fused.sort((a, b) => merit(b) - merit(a));
}

function selectPassages(query: Query, ranked: readonly Fused[]): Selection {
  const best = Math.max(0, ...ranked.map(({ support }) => support));
  const within = (share: number): Quotation[] =>
    ranked.filter(({ support }) => support >= best * share).map(({ quotation }) => quotation);
  const contenders = within(CONTENDER);
  const quotations: Quotation[] = [];
  const isShown = (next: Quotation): boolean =>
    quotations.some((shown) => shown.file === next.file && shown.start < next.end && next.start < shown.end);

  for (const next of contenders) {
    const siblings = quotations.filter(({ file }) => file === next.file);
    if (isShown(next) || siblings.some(({ quote }) => quote === next.quote)) continue;
    if (quotations.length < MAX_PASSAGES && siblings.length < PASSAGES_PER_FILE) quotations.push(next);
  }
  const limit = quotations.length + MAX_DISSENTERS;
  for (const next of within(DISSENTER)) {
    if (quotations.length === limit || isShown(next)) continue;
    const isNew = contradictions(query, [...quotations, next]).some(({ sides }) => sides.includes(next));
    if (isNew) quotations.push(next);
  }
  const left = new Set(contenders.map(({ file }) => file));
  for (const { file } of quotations) left.delete(file);
  return { quotations, omitted: left.size };
}
