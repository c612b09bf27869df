import { type Duration, Settings } from "../graph/settings.ts";
import type { PatternId } from "./catalogue.ts";

export const AUTHORITIES = ["advisory", "low-risk", "irreversible"] as const;
/** It only advises, acts alone where little can go wrong, or takes actions that cannot be taken back. */
export type Authority = (typeof AUTHORITIES)[number];

/** What a job may need, in words that complete "It must", and the patterns that meet each need. */
export const NEEDS = {
  knowledge: ["draw on outside knowledge", "rag-pipeline"],
  diagnosis: ["find which of several causes is at work", "iterative-hypothesis-testing"],
  audit: ["leave an audit trail", "observability-harness"],
  "mixed-inputs": ["read text, tables, documents or images together", "multi-modal-fusion"],
  explanation: ["show how it reached its answer", "chain-of-thought"],
  tools: ["choose among many tools", "tool-dispatch"],
  planning: ["work out its own steps", "plan-and-execute"],
  "open-ended": ["choose each step from what the last one found", "react-loop"],
  "long-context": ["outlast a context window", "semantic-compaction"],
  discovery: ["search a source that has no index", "progressive-discovery"],
  preferences: ["remember facts about users", "hierarchical-retention"],
  learning: ["learn from earlier runs", "failure-journal", "experience-replay"],
  procedures: ["follow tested procedures", "skill-package"],
  alternatives: ["compare several attempts", "parallel-exploration"],
  specialists: ["pass through specialists in turn", "handoff-chain"],
  scrutiny: ["survive independent objections", "adversarial-review"],
  "several-criteria": ["satisfy several critics", "parallel-reflection"],
  "several-domains": ["judge outputs of different kinds", "reflection-routing"],
  repair: ["repair what an outside check reports", "self-heal-loop"],
  rollout: ["earn its autonomy by stages", "progressive-commitment"],
} as const satisfies Record<string, readonly [string, ...PatternId[]]>;
export type Need = keyof typeof NEEDS;

/** What the estimates rest on. */
export interface Assumptions {
  /** Dollars for a million tokens of prompt; 3 unless set. */
  inputPrice: number;
  /** Dollars for a million tokens of reply; 15 unless set. */
  outputPrice: number;
  /** How fast the model writes; 60 unless set. */
  tokensPerSecond: number;
  /** The size of one item; 2,000 unless set. */
  itemTokens: number;
  /** How many items may be worked on at once; 16 unless set. */
  concurrency: number;
}

/** A job's constraints. They say nothing of its domain. */
export interface Job extends Partial<Assumptions> {
  /** For the whole job, or for each item of a stream. Time spent waiting for people is not counted. */
  time: Duration | `${number} ${"second" | "minute" | "hour" | "day"}${"" | "s"}`;
  /** How many items; 1 unless set. */
  volume?: number | "stream";
  /** `advisory` unless set. `mixed` acts where the risk is low and otherwise advises. */
  authority?: Authority | "mixed" | readonly Authority[];
  /** What it costs to let a problem through, in any unit; 1 unless set. */
  missCost?: number;
  /** What it costs to raise a problem that is not there, in the same unit; 1 unless set. */
  falseAlarmCost?: number;
  needs?: readonly Need[];
  /** The most dollars for the whole job, or for each item of a stream. */
  usd?: number;
  /** Items a minute, for a stream; 60 unless set. */
  rate?: number;
}

/** A job with nothing left unsaid. */
export interface BoundJob extends Assumptions {
  timeMs: number;
  volume: number | "stream";
  authority: Authority[];
  missCost: number;
  falseAlarmCost: number;
  needs: Need[];
  usd?: number;
  rate?: number;
}

const ASSUMED: Assumptions = {
  inputPrice: 3,
  outputPrice: 15,
  tokensPerSecond: 60,
  itemTokens: 2000,
  concurrency: 16,
};
export const JOB_FIELDS = [
  ...["time", "volume", "authority", "missCost", "falseAlarmCost", "needs", "usd", "rate"],
  ...Object.keys(ASSUMED),
] as (keyof Job)[];
const MAX_VOLUME = 1e9;

/** A word as people type it, in any letter case and with spaces or underscores for dashes. */
function wordOf(value: unknown): string {
  return String(value)
    .trim()
    .toLowerCase()
    .replace(/[\s_]+/g, "-");
}

/** A list, or one text with commas. */
function wordsOf(value: unknown): string[] {
  const words = (Array.isArray(value) ? value : String(value).split(",")).map(wordOf);
  return [...new Set(words)].filter(Boolean);
}

function durationOf(time: unknown): Duration {
  const spelled = /^(\d+(?:\.\d+)?) ?(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r|(d)ay)s?$/;
  return typeof time === "string"
    ? (time.trim().toLowerCase().replace(spelled, "$1$2$3$4$5") as Duration)
    : (time as Duration);
}

/** The first step of the method: checks the constraints, and fills in what they leave out. */
export function bound(job: Job): BoundJob {
  const settings: Settings = new Settings("The job", "invalid_input");
  settings.only(job, JOB_FIELDS, "its fields");
  const among = <Word extends string>(given: string[], known: readonly Word[], what: string): Word[] => {
    const stranger = given.find((word) => !known.includes(word as Word));
    if (stranger !== undefined) settings.refuse(`${what} "${stranger}" is not one of: ${known.join(", ")}.`);
    return known.filter((word) => given.includes(word));
  };
  const amount = (name: keyof Job, unless: number, zero = false): number => {
    const value = job[name] ?? unless;
    if (typeof value === "number" && Number.isFinite(value) && (zero ? value >= 0 : value > 0)) return value;
    return settings.refuse(
      `${name} must be a number ${zero ? "of 0 or more" : "above 0"}, not ${JSON.stringify(value)}.`,
    );
  };

  const timeMs = settings.duration(durationOf(job.time ?? undefined), "time");
  if (!timeMs) settings.refuse('it needs a time above 0, such as "60s", "5m", "4h" or "3d".');
  const volume =
    wordOf(job.volume) === "stream"
      ? "stream"
      : settings.count(job.volume ?? 1, 'volume, unless it is "stream",');
  if (volume !== "stream" && volume > MAX_VOLUME) settings.refuse('so large a volume is a "stream".');
  if (volume !== "stream" && job.rate !== undefined)
    settings.refuse('rate is only for a volume of "stream".');
  const given = among(wordsOf(job.authority ?? "advisory"), [...AUTHORITIES, "mixed"], "authority");
  if (given.length === 0) settings.refuse("authority is empty.");
  return {
    timeMs,
    volume,
    authority: AUTHORITIES.filter(
      (each) => given.includes(each) || (given.includes("mixed") && each !== "irreversible"),
    ),
    missCost: amount("missCost", 1),
    falseAlarmCost: amount("falseAlarmCost", 1),
    needs: among(wordsOf(job.needs ?? []), Object.keys(NEEDS) as Need[], "the need"),
    ...(job.usd === undefined ? {} : { usd: amount("usd", 0) }),
    ...(volume === "stream" ? { rate: amount("rate", 60) } : {}),
    inputPrice: amount("inputPrice", ASSUMED.inputPrice, true),
    outputPrice: amount("outputPrice", ASSUMED.outputPrice, true),
    tokensPerSecond: amount("tokensPerSecond", ASSUMED.tokensPerSecond),
    itemTokens: amount("itemTokens", ASSUMED.itemTokens),
    concurrency: settings.count(job.concurrency ?? ASSUMED.concurrency, "concurrency"),
  };
}
