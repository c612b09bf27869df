import { resemblance } from "./feedback.ts";
import type { Field } from "./field.ts";
import { FILE_NOUNS } from "./lexicon.ts";
import { type Match, PARAPHRASE } from "./matching.ts";
import type { FileMatches, WeighedTerm } from "./presence.ts";
import type { Query } from "./query.ts";
import { distance, runsIntoNoun, tightestGroup } from "./spacing.ts";

const HEADING = 0.9;
const DISTANT_HEADING = 0.75;
const OUTER_HEADING = 0.65;
const NEIGHBOUR = 0.65;
const SAME_PARAGRAPH = 0.45;
const EXTRA_TERM = 0.75;
const NAME_CREDIT = { "file name": 1, opening: 0.85, body: 0.65, once: 0.65, absent: 0 } as const;
const TOPIC_CREDIT = { "file name": 0.9, opening: 0.25, body: 0, once: 0, absent: 0 } as const;

/** The support below which a passage is a near miss. A list claims something of each file, so it asks more. */
export const SUPPORT_FLOOR: Readonly<Record<Query["kind"], number>> = { list: 0.72, fact: 0.54 };

/** How well a sentence answers, and the sentences `[first, last]` that are needed to show it. */
export interface Assessment {
  /** From 0 to 1. Unlike a search's own score, it means the same in every search and folder. */
  readonly support: number;
  /** From 0 to 1: how typical the sentence is of those on this subject. */
  readonly typicality: number;
  /** It lacks a word such as "cost", so it answers only if it states the value. */
  readonly needsValue: boolean;
  readonly first: number;
  readonly last: number;
}

/** Weighs how much of the question a sentence covers, with its headings, neighbours and file as context. */
export function assess(field: Field, file: FileMatches, sentence: number): Assessment {
  const { terms, query, corpus, profile } = field;
  const own = file.matches.get(sentence) ?? [];
  const loosely = creditsAround(field, file, sentence, true);
  const { credits, first, last } = meetsAll(field, file, loosely.credits)
    ? loosely
    : creditsAround(field, file, sentence, false);
  const nothing: Assessment = { support: 0, typicality: 0, needsValue: false, first, last };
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
      // A name that is dropped once, far from here, does not make the whole file be about it.
      const ofFile = presence === "once" && credit === 0 ? 0 : NAME_CREDIT[presence];
      identities.push(Math.max(credit, ofFile, term.pervasive ? 0.85 : 0));
    } else if (term.role === "name") {
      const named = Math.max(credit, query.kind === "fact" && presence === "file name" ? HEADING : 0);
      if (named < HEADING) return nothing;
      parts.push({ term, weight: term.weight, credit: named });
    } else {
      const given = query.kind === "fact" ? TOPIC_CREDIT[presence] : 0;
      const weight = term.weight * (given >= HEADING ? 0.2 : 1);
      parts.push({ term, weight, credit: Math.max(credit, given) });
    }
  }
  if (identities.includes(0)) return nothing;

  const group = tightestGroup(
    own.filter(({ term }) => terms[term]?.role !== "frame" && terms[term]?.scope === false),
  );
  const likeness = profile === undefined ? 0 : resemblance(profile, corpus, file.source, sentence, group);
  const typicality = likeness * (runsIntoNoun(corpus, file.source, group) ? 0.5 : 1);
  const topics = parts.filter(({ term }) => term.role === "topic");
  const missing = topics.filter(({ credit }) => credit < 0.7).sort((a, b) => b.weight - a.weight);
  const extras = new Set(own.filter((match) => match.term >= terms.length).map((match) => match.term));
  for (const part of missing.slice(0, Math.min(extras.size, Math.ceil(topics.length / 2)))) {
    part.credit = EXTRA_TERM;
  }
  const [onlyMissing] = missing.length === 1 ? missing : [];
  if (onlyMissing !== undefined && topics.length > 1 && likeness >= 0.6) {
    onlyMissing.credit = Math.max(onlyMissing.credit, 0.7 * likeness);
  }
  // In a short question every word matters: a recipe for soup is no answer about pancakes.
  const indispensable = topics.length <= (query.kind === "list" ? 3 : 2);
  if (indispensable && topics.some(({ credit }) => credit < SAME_PARAGRAPH * 0.75)) return nothing;

  const total = parts.reduce((sum, { weight }) => sum + weight, 0);
  const coverage =
    total === 0 ? 1 : parts.reduce((sum, { weight, credit }) => sum + weight * credit, 0) / total;
  const identity = identities.length === 0 ? 1 : identities.reduce((a, b) => a + b) / identities.length;
  // A long question is seldom echoed whole, but a word that the folder lacks altogether is not forgiven.
  const isLong = query.kind === "fact" && topics.length >= 4 && topics.every(({ term }) => term.occurs);
  return {
    support: coverage ** (isLong ? 0.75 : 1) * identity * cohesion(field, file, group),
    typicality,
    needsValue: terms.some((term, index) => term.measure && (credits[index] ?? 0) <= PARAPHRASE),
    first,
    last,
  };
}

/** Whether nothing that is asked about is missing, as it must not be for a paraphrase to count. */
function meetsAll({ terms }: Field, { presence }: FileMatches, credits: readonly number[]): boolean {
  return terms.every(
    ({ role, key }, index) =>
      (role === "frame" && !FILE_NOUNS.has(key)) ||
      (credits[index] ?? 0) > 0 ||
      presence[index] === "file name" ||
      (role !== "topic" && presence[index] === "opening"),
  );
}

/** For each term, the best that the sentence, its headings or the sentences beside it offer. */
function creditsAround(
  { terms, query }: Field,
  { source, matches, presence }: FileMatches,
  sentence: number,
  paraphrased: boolean,
): { credits: number[]; first: number; last: number } {
  const credits = terms.map(() => 0);
  const take = (from: number, factor: number): boolean => {
    let gained = false;
    for (const { term, strength } of matches.get(from) ?? []) {
      if (strength === PARAPHRASE && !paraphrased) continue;
      if (strength * factor <= (credits[term] ?? 1)) continue;
      gained ||= credits[term] === 0 && terms[term]?.role !== "frame" && presence[term] !== "file name";
      credits[term] = strength * factor;
    }
    return gained;
  };
  const { sentences } = source;
  take(sentence, 1);
  const { parent = -1, paragraph } = sentences[sentence] ?? {};
  const opensSection = sentences[parent + 1]?.paragraph === paragraph;
  for (let above = parent; above !== -1; above = sentences[above]?.parent ?? -1) {
    take(above, above !== parent ? OUTER_HEADING : opensSection ? HEADING : DISTANT_HEADING);
  }
  if (query.kind === "list") return { credits, first: sentence, last: sentence };
  const beside = (step: number, factor: number): boolean =>
    sentences[sentence + step]?.paragraph === paragraph && take(sentence + step, factor);
  const [before, after] = [beside(-1, NEIGHBOUR), beside(1, NEIGHBOUR)];
  for (const step of [-3, -2, 2, 3]) beside(step, SAME_PARAGRAPH);
  return { credits, first: sentence - Number(before), last: sentence + Number(after) };
}

/** Near 1 when the terms stand together, lower when they only happen to share a long sentence. */
function cohesion({ terms, query, corpus }: Field, { source }: FileMatches, group: readonly Match[]): number {
  const isName = (match: Match): boolean => terms[match.term]?.role === "name";
  const gap = (a: Match, b: Match): number => distance(corpus, source, a.word, b.word);
  const topics = group.filter((match) => !isName(match));
  let looseness = 0;
  for (const [index, match] of group.entries()) {
    looseness = Math.max(looseness, (gap(group[index - 1] ?? match, match) - 3) / 18);
    // A sentence often names several places or people; the one meant stands right by the topic.
    if (isName(match) && topics.length > 0) {
      looseness = Math.max(looseness, (Math.min(...topics.map((topic) => gap(match, topic))) - 3) / 7);
    }
  }
  return 1 - Math.min(1, looseness) * (query.kind === "list" ? 0.4 : 0.12);
}
