import { messageOf } from "../core/error.ts";
import { ambiguityIn } from "../documents/json-ambiguity.ts";
import type { Budget } from "../graph/settings.ts";
import type { CallUse } from "../ports/model.ts";
import type { Notes, NotesChange } from "../ports/post.ts";
import type { Artifact } from "../values/artifact.ts";

export const PROTOCOL = 1;
export const MAX_REPORT_BYTES = 16 * 2 ** 20;
const MAX_LISTED = 1000;

/** What one attempt is to do. It is the payload of an effect, so it holds nothing that differs from send to send. */
export interface Order {
  input: unknown;
  /** 1 for the task's first attempt. */
  number: number;
  /** What was wrong with the last attempt, and what a judge or a person said of it. */
  problems: string[];
  advice?: string;
  notes?: Notes;
  reserve: { tokens?: number; usd?: number };
}

/** The JSON that a worker is given. */
export interface TaskMessage extends Omit<Order, "reserve"> {
  protocol: typeof PROTOCOL;
  task: string;
  mailbox: string;
  correlation: string;
  attempt: string;
  key: string;
  scratch: string;
  reportTo: string;
  budget: Order["reserve"] & { timeMs: number };
}

export interface HandedTask {
  mailbox: string;
  input?: unknown;
  key?: string;
  priority?: number;
  budget?: Budget;
}

/** The JSON that a worker gives back. */
export interface ReportMessage {
  status: "done" | "failed" | "blocked";
  /** A resident worker names the attempt that it answers. */
  attempt?: string;
  output?: unknown;
  reason?: string;
  evidence?: unknown;
  /** With `failed`, false promises that the world is as it was. */
  changed?: boolean;
  usage?: CallUse;
  files?: string[];
  notes?: Omit<NotesChange, "version">;
  submit?: HandedTask[];
}

/** What came of one attempt. `died` is a worker that ended with no report that can be believed. */
export interface Report extends Omit<ReportMessage, "status" | "files" | "attempt" | "usage"> {
  status: ReportMessage["status"] | "died";
  key: string;
  scratch?: string;
  /** The end of what it printed. */
  log?: string;
  artifacts: Record<string, Artifact>;
}

function isReport(value: unknown): boolean {
  return ["done", "failed", "blocked"].includes(Object(value).status);
}

export function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * The report in what a worker printed: all of it, or the last line that ends with one. A word of failure must not
 * pass for output because something was printed round it, or because its status is misspelled.
 */
export function reportIn(printed: string): string | undefined {
  const lines = printed.split("\n").filter((line) => line.includes('"status"'));
  return [printed, ...lines.reverse().map((line) => line.slice(Math.max(0, line.indexOf("{"))))].find(
    (text) => {
      const value = jsonIn(text);
      return isReport(value) || /^(error|fail|block)/i.test(String(Object(value).status));
    },
  );
}

function isCount(value: unknown): boolean {
  return Number.isSafeInteger(value) && Number(value) >= 0;
}

function isObject(value: unknown, fields?: readonly string[]): boolean {
  const plain = typeof value === "object" && value !== null && !Array.isArray(value);
  return plain && (!fields || Object.keys(value).every((name) => fields.includes(name)));
}

function isListOf(value: unknown, fits: (item: unknown) => boolean): boolean {
  return Array.isArray(value) && value.length <= MAX_LISTED && value.every(fits);
}

const isText = (value: unknown): boolean => typeof value === "string";
const ANYTHING: [string, () => boolean] = ["anything", () => true];
const FIELDS: Record<keyof ReportMessage, [wanted: string, fits: (value: unknown) => boolean]> = {
  status: ['"done", "failed" or "blocked"', (status) => isReport({ status })],
  attempt: ["text", isText],
  output: ANYTHING,
  evidence: ANYTHING,
  reason: ["text", isText],
  changed: ["true or false", (value) => typeof value === "boolean"],
  usage: [
    "whole numbers of input and output tokens, and may have cacheRead, cacheWrite, reasoning and usd",
    (value) => {
      const { usd = 0, ...tokens } = Object(value);
      const known = isObject(value, ["input", "output", "cacheRead", "cacheWrite", "reasoning", "usd"]);
      return (
        known &&
        [tokens.input, tokens.output, ...Object.values(tokens)].every(isCount) &&
        Number.isFinite(usd) &&
        usd >= 0
      );
    },
  ],
  files: [`a list of up to ${MAX_LISTED} paths in the scratch folder`, (value) => isListOf(value, isText)],
  notes: [
    "an object with role, state or decisions",
    (value) => isObject(value, ["role", "state", "decisions"]),
  ],
  submit: [
    `a list of up to ${MAX_LISTED} tasks, each with a mailbox and any of input, key, priority and budget`,
    (value) =>
      isListOf(
        value,
        (task) =>
          isObject(task, ["mailbox", "input", "key", "priority", "budget"]) && isText(Object(task).mailbox),
      ),
  ],
};

/** A worker's report, or what is wrong with it. Null stands for a field that is left out, as many languages write it. */
export function readReport(text: string): ReportMessage | string {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    return messageOf(error);
  }
  const ambiguity = ambiguityIn(text);
  if (ambiguity) return ambiguity;
  if (!isObject(value)) return "it is not a JSON object";
  const given = Object.entries(Object(value)).filter(([name, field]) => field !== null || name === "output");
  const report = Object.fromEntries(given);
  for (const [name, field] of [["status", report.status] as const, ...given]) {
    if (!Object.hasOwn(FIELDS, name))
      return `it has "${name}", which is not one of ${Object.keys(FIELDS).join(", ")}`;
    const [wanted, fits] = FIELDS[name as keyof ReportMessage];
    if (!fits(field)) return `its ${name} must be ${wanted}`;
  }
  if (report.status === "blocked" && !report.reason) return "a blocked worker must give a reason";
  return report as unknown as ReportMessage;
}
