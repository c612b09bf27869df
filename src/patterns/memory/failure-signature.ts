import { digestOf } from "../../index.ts";

/** What went wrong. A run's `error` is one. */
export interface FailureFacts {
  message: string;
  name?: string;
  code?: unknown;
}

export interface FailureClass {
  /** Unless you classify: `permission`, `transient`, `not_found`, `limit`, `invalid` or `other`. */
  kind: string;
  /** What to do differently. */
  lesson?: string;
  /** False ends the run's attempts. */
  retry?: boolean;
}

/** No more of a message or a task is looked at. */
export const MAX_TEXT = 1000;

const STATUS = /\b(?:http|status|code|error|answered|returned)\W{1,3}([1-5]\d\d)\b|^([45]\d\d)\b/;

/** The same for failures that differ only in numbers, ids, times and the like. An HTTP status does count. */
export function signatureOf({ name = "Error", code, message }: FailureFacts): string {
  const text = message.slice(0, MAX_TEXT).toLowerCase();
  const shape = text
    .replace(/[\p{L}\p{N}_.:-]+/gu, (word) => (/\d/.test(word) ? "#" : word))
    .replace(/\s+/g, " ")
    .trim();
  const [, status, leading] = STATUS.exec(text) ?? [];
  return digestOf([name, code, status ?? leading, shape]).slice(0, 24);
}

const KINDS: [kind: string, signs: RegExp][] = [
  ["permission", /\b(40[13]|eacces|eperm|unauthori[sz]ed|forbidden|permission denied|access denied)\b/],
  ["transient", /\b(408|429|50[234]|econn\w+|etimedout|time ?out|timed out|rate.limit\w*|\w*unavailable)\b/],
  ["not_found", /\b(404|enoent|not.found|no such)\b/],
  ["limit", /(exhausted|overflow|output_limit|quota|enospc|too large)\b/],
  ["invalid", /\b(400|422|invalid\w*|evidence_failed|syntaxerror|zoderror)\b/],
];

export function classOf({ name = "", code, message }: FailureFacts): FailureClass {
  const text = message.slice(0, MAX_TEXT).toLowerCase();
  const [, status, leading] = STATUS.exec(text) ?? [];
  // Other numbers in a message, such as an order's, are no status.
  const signs = `${name} ${String(code)} ${status ?? leading} ${text.replace(/\d+/g, "")}`.toLowerCase();
  const [kind = "other"] = KINDS.find(([, pattern]) => pattern.test(signs)) ?? [];
  return { kind, retry: kind !== "permission" };
}

/** A task in words. Field names are left out, since all tasks of one kind share them. */
export function textOf(task: unknown): string {
  let text = "";
  const add = (value: unknown): void => {
    if (typeof value !== "object" || value === null) text += ` ${String(value ?? "").slice(0, MAX_TEXT)}`;
    else if (!ArrayBuffer.isView(value))
      for (const part of Symbol.iterator in value ? (value as Iterable<unknown>) : Object.values(value)) {
        if (text.length > MAX_TEXT) return;
        add(part);
      }
  };
  add(task);
  return text.trim().slice(0, MAX_TEXT);
}

const COMMON = new Set(
  "a an and are at be by for from in is it of on or please that the this to with".split(" "),
);

/** Scripts that put no spaces between words are taken a character at a time. */
export function wordsOf(text: string): Set<string> {
  const spaced = text.replace(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu, " $& ");
  const words =
    spaced
      .normalize("NFKC")
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return new Set(words.filter((word) => !COMMON.has(word)));
}

/** The share of their words that two tasks have in common, from 0 to 1. */
export function likeness(one: ReadonlySet<string>, other: ReadonlySet<string>): number {
  if (one.size + other.size === 0) return 1;
  let shared = 0;
  for (const word of one) if (other.has(word)) shared++;
  return (2 * shared) / (one.size + other.size);
}
