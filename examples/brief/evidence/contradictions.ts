import { eachWord, foldWord, STOP_WORDS, termOf, wordsOf } from "keelson/documents";
import { FRAME_WORDS } from "./lexicon.ts";
import type { Query } from "./query.ts";
import type { Quotation } from "./quotation.ts";
import { answers, comparable, type Value, valuesIn } from "./values.ts";

const MAX_COMPARED = 40;
const SHORT_CLAIM_WORDS = 12;
const DENIAL =
  /\b(not(?! (?:only|later|more|less|exceed|to exceed))|no(?! (?:later|more|less|fewer))|never|cannot|neither|prohibited|forbidden|banned|disallowed|ineligible|unavailable|non-\w+able|nicht|keine?n?|pas|jamais|nunca)\b|n['’]t\b/i;

/** Two sources that disagree on what was asked. */
export interface Contradiction {
  kind: Value["kind"] | "negation";
  /** One sentence that names both files and what each says. */
  message: string;
  sides: [Quotation, Quotation];
}

interface Claim {
  readonly quotation: Quotation;
  readonly values: readonly Value[];
  /** Keys of its words that carry meaning. */
  readonly keys: ReadonlySet<string>;
  /** For each of the question's terms that it has, the word before: "express" in "express shipping". */
  readonly qualifiers: ReadonlyMap<number, string>;
  readonly denies: boolean;
  /** It speaks of "this agreement" or the like, so it binds no other file. */
  readonly selfContained: boolean;
}

/**
 * The pairs of quotations, from different files, that give different answers. A disagreement that
 * several files repeat is shown once. A list has none: each file in it speaks only for itself.
 */
export function contradictions(query: Query, quotations: readonly Quotation[]): Contradiction[] {
  if (query.kind === "list") return [];
  const claims = quotations.slice(0, MAX_COMPARED).map((quotation) => claimOf(query, quotation));
  // Among contracts, a sentence that happens not to say "this agreement" is still one contract's own term.
  const ownTerms = claims.filter((claim) => claim.selfContained).length >= Math.max(1, claims.length / 4);
  const namesOneThing = query.terms.some((term) => term.role === "name");
  const found = new Map<string, Contradiction>();
  for (const [index, a] of claims.entries()) {
    for (const b of claims.slice(index + 1)) {
      if (a.quotation.file === b.quotation.file || !shareSubject(query, a, b)) continue;
      if (ownTerms && !(namesOneThing && likeness(a, b) >= 0.6)) continue;
      const sides: Contradiction["sides"] = [a.quotation, b.quotation];
      const [ours, theirs] = differingValues(query, a, b) ?? [];
      if (ours !== undefined && theirs !== undefined) {
        // A file that gives both values is speaking of two things, not disagreeing.
        if (states(claims, a, theirs) || states(claims, b, ours)) continue;
        const key = [ours.normal, theirs.normal].sort().join("|");
        const message = `${sides[0].file} says "${ours.written}", but ${sides[1].file} says "${theirs.written}".`;
        if (!found.has(key)) found.set(key, { kind: ours.kind, message, sides });
      } else if (negates(query, a, b) && !found.has("negation")) {
        const [denies, affirms] = a.denies ? sides : [sides[1], sides[0]];
        found.set("negation", {
          kind: "negation",
          message: `${denies.file} denies what ${affirms.file} states.`,
          sides,
        });
      }
    }
  }
  return [...found.values()];
}

function claimOf(query: Query, quotation: Quotation): Claim {
  // A question that leads into its answer, as in a FAQ, gives the subject but asserts nothing.
  const text = quotation.quote.replace(/\s+/g, " ");
  const stated = text.slice(text.lastIndexOf("? ") + 1).trim();
  const keys = new Set<string>();
  const qualifiers = new Map<number, string>();
  let previous: { key: string; end: number } | undefined;
  eachWord(text, (word, offset) => {
    const key = termOf(word);
    const term = termIndex(query, key);
    if (term !== -1 && previous?.end === offset - 1 && termIndex(query, previous.key) === -1) {
      if (query.terms[term]?.role === "topic") qualifiers.set(term, previous.key);
    }
    const empty = STOP_WORDS[query.language].has(foldWord(word)) || /^\d/.test(word) || FRAME_WORDS.has(key);
    if (!empty) keys.add(query.terms[term]?.key ?? key);
    previous = empty || /([^s]s|ed|ing)$/.test(word) ? undefined : { key, end: offset + word.length };
  });
  const isAsked = (value: Value): boolean =>
    value.kind !== "money" && wordsOf(value.written).every((word) => termIndex(query, termOf(word)) !== -1);
  // Any word has a capital at the start of a sentence, so alone there it is not taken for a name.
  const isMereCapital = (value: Value): boolean =>
    value.unit === "name" &&
    value.offset === 0 &&
    !value.normal.includes(" ") &&
    /^(The |\S+s )/.test(stated);
  return {
    quotation,
    values: valuesIn(stated).filter((value) => !isAsked(value) && !isMereCapital(value)),
    keys,
    qualifiers,
    denies: DENIAL.test(stated),
    selfContained: /\b(th(is|e) (agreement|contract|lease|invoice)|here(of|under|to|in))\b/i.test(text),
  };
}

function termIndex(query: Query, key: string): number {
  const exact = query.terms.findIndex((term) => term.key === key);
  if (exact !== -1) return exact;
  return query.terms.findIndex((term) => term.synonyms.includes(key) || term.paraphrases.includes(key));
}

/** The share of the shorter claim's words that the other has too. */
function overlap(a: Claim, b: Claim): number {
  return (
    [...a.keys].filter((key) => b.keys.has(key)).length / Math.max(1, Math.min(a.keys.size, b.keys.size))
  );
}

/** Like `overlap`, but low when one claim says much more than the other. */
function likeness(a: Claim, b: Claim): number {
  return (2 * [...a.keys].filter((key) => b.keys.has(key)).length) / Math.max(1, a.keys.size + b.keys.size);
}

function bothOnTopic(query: Query, a: Claim, b: Claim): boolean {
  return query.terms.every(({ role, key }) => role !== "topic" || (a.keys.has(key) && b.keys.has(key)));
}

/** Whether the file of `claim` states `value` in any of its quotations. */
function states(claims: readonly Claim[], claim: Claim, value: Value): boolean {
  return claims.some(
    ({ quotation, values }) =>
      quotation.file === claim.quotation.file &&
      values.some((each) => comparable(each, value) && agree(each, value)),
  );
}

function shareSubject(query: Query, a: Claim, b: Claim): boolean {
  for (const [term, qualifier] of a.qualifiers) {
    const other = b.qualifiers.get(term);
    if (other !== undefined && !a.keys.has(other) && !b.keys.has(qualifier)) return false;
  }
  // Two short statements that both answer are about one thing; the longer they are, the more they must share.
  const size = Math.max(a.keys.size, b.keys.size);
  const specific = query.expects !== "anything";
  if (likeness(a, b) >= 0.5) return true;
  if (size <= SHORT_CLAIM_WORDS && (specific || bothOnTopic(query, a, b))) return true;
  return size <= 2 * SHORT_CLAIM_WORDS && (overlap(a, b) >= 0.5 || (specific && bothOnTopic(query, a, b)));
}

function differingValues(query: Query, a: Claim, b: Claim): [Value, Value] | undefined {
  const vague = query.expects === "anything" || query.expects === "yes-no";
  const asked = (value: Value): boolean =>
    answers(value, query.expects) ||
    (query.expects === "anything" && (value.unit === "address" || overlap(a, b) >= 0.6));
  for (const value of a.values.filter(asked)) {
    if (vague && value.kind === "number" && value.unit !== "percent" && likeness(a, b) < 0.5) continue;
    const ours = a.values.filter((each) => comparable(each, value));
    const theirs = b.values.filter((each) => comparable(each, value));
    // Stating more than the other side is not disagreeing with it: each must say what the other does not.
    const onlyOurs = ours.find((one) => !theirs.some((other) => agree(one, other)));
    const onlyTheirs = theirs.find((one) => !ours.some((other) => agree(one, other)));
    if (onlyOurs !== undefined && onlyTheirs !== undefined) return [onlyOurs, onlyTheirs];
  }
  return undefined;
}

/** "Okafor" agrees with "Ada Okafor", and "March 2024" with "1 March 2024". */
function agree(a: Value, b: Value): boolean {
  const [ours, theirs] = [a.normal.split(" "), b.normal.split(" ")];
  return ours.every((part) => theirs.includes(part)) || theirs.every((part) => ours.includes(part));
}

function negates(query: Query, a: Claim, b: Claim): boolean {
  if (a.denies === b.denies) return false;
  // "Within 30 days" and "not after 30 days" draw the same line from its two sides.
  const limits = (claim: Claim): Value[] => claim.values.filter((value) => value.kind !== "name");
  const bounded = /\b(after|beyond|before|over|more than|unless|without)\b/i.test(
    (a.denies ? a : b).quotation.quote,
  );
  if (bounded && (limits(a).length > 0 || limits(b).length > 0)) return false;
  const [shorter, longer] = [Math.min(a.keys.size, b.keys.size), Math.max(a.keys.size, b.keys.size)];
  if (query.expects === "yes-no" && longer <= SHORT_CLAIM_WORDS) {
    if (bothOnTopic(query, a, b) || (shorter >= 2 && overlap(a, b) >= 0.66)) return true;
  }
  // A long sentence nearly always has a "not" somewhere.
  return longer <= 2 * SHORT_CLAIM_WORDS && likeness(a, b) >= 0.7;
}
