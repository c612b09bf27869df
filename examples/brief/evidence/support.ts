import { resemblance } from "./feedback.ts";
import type { Field, FileMatches, WeighedTerm } from "./field.ts";
import type { Match } from "./matching.ts";
import type { Query } from "./query.ts";
import { distance, FAR } from "./spacing.ts";

const HEADING = 0.9;
const EXTRA_TERM = 0.75;
const NAME_CREDIT = { "file name": 1, opening: 0.85, body: 0.65, absent: 0 } as const;
const TOPIC_CREDIT = { "file name": 0.9, opening: 0.25, body: 0, absent: 0 } as const;

/** The support below which a passage is a near miss. A list claims something of each file, so it asks more. */
export const SUPPORT_FLOOR: Readonly<Record<Query["kind"], number>> = { list: 0.72, fact: 0.54 };

/** How well a sentence answers, and the sentences `[first, last]` that are needed to show it. */
export interface Assessment {
  /** From 0 to 1. Unlike a search's own score, it means the same in every search and folder. */
  readonly support: number;
  /** From 0 to 1: how typical the sentence is of those on this subject. */
  readonly typicality: number;
  readonly first: number;
  readonly last: number;
}

/** Weighs how much of the question a sentence covers, with its headings, neighbours and file as context. */
export function assess(field: Field, file: FileMatches, sentence: number): Assessment {
  const { terms, query, corpus, profile } = field;
  const own = file.matches.get(sentence) ?? [];
  const { credits, first, last } = creditsAround(field, file, sentence);
  const nothing: Assessment = { support: 0, typicality: 0, first, last };
  const hasTopic = terms.some((term) => term.role === "topic" && !term.scope);

  // Names and scope say which file or thing is meant; the other terms say what the passage must state.
  const identities: number[] = [];
  const parts: { term: WeighedTerm; weight: number; credit: number }[] = [];
  for (const [index, term] of terms.entries()) {
    const presence = file.presence[index] ?? "absent";
    const credit = credits[index] ?? 0;
    if (term.scope && term.role !== "frame") {
      const identity = Math.max(term.role === "name" ? credit : 0, NAME_CREDIT[presence]);
      identities.push(identity > NAME_CREDIT.body ? 1 : 0);
    } else if (term.role === "name" && query.kind === "fact" && hasTopic) {
      identities.push(Math.max(credit, NAME_CREDIT[presence], term.pervasive ? 0.85 : 0));
    } else if (term.role === "name") {
      const named = Math.max(credit, query.kind === "fact" && presence === "file name" ? HEADING : 0);
      if (named < HEADING) return nothing;
      parts.push({ term, weight: term.weight, credit: named });
    } else {
      const given = query.kind === "fact" ? TOPIC_CREDIT[presence] : 0;
      const weight = term.weight * (given >= HEADING ? 0.4 : 1);
      parts.push({ term, weight, credit: Math.max(credit, given) });
    }
  }
  if (identities.includes(0)) return nothing;

  const typicality = profile === undefined ? 0 : resemblance(profile, corpus, file.source, sentence);
  const topics = parts.filter(({ term }) => term.role === "topic");
  const missing = topics.filter(({ credit }) => credit < 0.7).sort((a, b) => b.weight - a.weight);
  const extras = new Set(own.filter((match) => match.term >= terms.length).map((match) => match.term));
  for (const part of missing.slice(0, Math.min(extras.size, Math.ceil(topics.length / 2)))) {
    part.credit = EXTRA_TERM;
  }
  const [onlyMissing] = missing.length === 1 ? missing : [];
  if (onlyMissing !== undefined) onlyMissing.credit = Math.max(onlyMissing.credit, 0.7 * typicality ** 2);

  const total = parts.reduce((sum, { weight }) => sum + weight, 0);
  const coverage =
    total === 0 ? 1 : parts.reduce((sum, { weight, credit }) => sum + weight * credit, 0) / total;
  const identity = identities.length === 0 ? 1 : identities.reduce((a, b) => a + b) / identities.length;
  return { support: coverage * identity * cohesion(field, file, own), typicality, first, last };
}

/** For each term, the best that the sentence, its headings or the sentences beside it offer. */
function creditsAround(
  { terms, query }: Field,
  { source, matches }: FileMatches,
  sentence: number,
): { credits: number[]; first: number; last: number } {
  const credits = terms.map(() => 0);
  const take = (from: number, factor: number): boolean => {
    let gained = false;
    for (const { term, strength } of matches.get(from) ?? []) {
      if (strength * factor <= (credits[term] ?? 1)) continue;
      gained ||= credits[term] === 0 && terms[term]?.role !== "frame";
      credits[term] = strength * factor;
    }
    return gained;
  };
  const { sentences } = source;
  take(sentence, 1);
  for (let above = sentences[sentence]?.parent ?? -1; above !== -1; above = sentences[above]?.parent ?? -1) {
    take(above, HEADING);
  }
  const beside = (other: number): boolean =>
    sentences[other]?.paragraph === sentences[sentence]?.paragraph &&
    take(other, query.kind === "list" ? 0.25 : 0.65);
  const [before, after] = [beside(sentence - 1), beside(sentence + 1)];
  const widen = query.kind === "fact";
  return { credits, first: sentence - Number(widen && before), last: sentence + Number(widen && after) };
}

/** Near 1 when the terms stand together, lower when they only happen to share a long sentence. */
function cohesion({ terms, query, corpus }: Field, { source }: FileMatches, own: readonly Match[]): number {
  const telling = own.filter(({ term }) => terms[term]?.role !== "frame" && terms[term]?.scope === false);
  const roleOf = (match: Match): string | undefined => terms[match.term]?.role;
  const nearest = new Map<number, number>();
  for (const match of telling) {
    for (const other of telling) {
      // The parts of one name always stand together, which says nothing of its tie to the topic.
      const bothNames = roleOf(match) === "name" && roleOf(other) === "name";
      if (other.term === match.term || bothNames) continue;
      const gap = distance(corpus, source, match.word, other.word);
      nearest.set(match.term, Math.min(gap, nearest.get(match.term) ?? FAR));
    }
  }
  let loosest = 0;
  for (const [term, gap] of nearest) {
    loosest = Math.max(loosest, terms[term]?.role === "name" ? (gap - 3) / 7 : (gap - 3) / 18);
  }
  return 1 - Math.min(1, loosest) * (query.kind === "list" ? 0.4 : 0.12);
}
