import {
  CATALOGUE,
  type CognitiveFunction,
  FUNCTIONS,
  type PatternEntry,
  type PatternId,
} from "./catalogue.ts";
import { failureOf, type Impact, impactOf, sumOf } from "./impact.ts";
import { type BoundJob, bound, type Job } from "./job.ts";
import { bandOf, countsIn, DELEGATE_FROM, dollars, FAN_OUT_FROM, MINUTE_MS, spanOf } from "./laws.ts";
import { type PatternParameters, parametersFor } from "./parameters.ts";
import { type Grounds, select, type TopologyChoice, topologyFor } from "./selection.ts";

export interface PatternChoice extends Omit<PatternEntry, "summary" | "added">, Grounds {
  parameters: PatternParameters;
  impact: Impact;
  fails: string;
}

export interface Advice {
  job: BoundJob;
  /** The chosen patterns that serve each of the seven functions. */
  functions: Record<CognitiveFunction, PatternId[]>;
  topology: TopologyChoice;
  patterns: PatternChoice[];
  /** For the whole job, or for each item of a stream, which needs `workers` at once to keep up. */
  estimate: Impact & { workers?: number };
  /** Set if the estimate passes the job's time or dollars. `without` is what is left once `drop` is gone. */
  over?: { time: boolean; usd: boolean; drop: PatternId[]; without: Impact; fits: boolean };
  warnings: string[];
}

/** The patterns that make the answer. Dropping the last of them would leave the job undone. */
const ANSWERING: readonly PatternId[] = [
  "generator-critic",
  "prompt-chaining",
  "chain-of-thought",
  "complexity-based-routing",
  "rag-pipeline",
  "react-loop",
];

/** Drops what no need asked for before what one did. Among those, it takes the least that is enough, or else the most. */
function overrun(patterns: PatternChoice[], { timeMs, usd = Infinity }: BoundJob): Advice["over"] {
  const total = (kept: PatternChoice[]): Impact => sumOf(kept.map(({ impact }) => impact));
  const load = (kept: PatternChoice[]): number =>
    Math.max(total(kept).timeMs / timeMs, total(kept).usd / usd);
  if (load(patterns) <= 1) return undefined;
  let kept = patterns;
  const drop: PatternId[] = [];
  for (const hold of ["usual", "needed"]) {
    while (load(kept) > 1) {
      const options = kept
        .filter((pattern) => pattern.hold === hold && pattern.impact.calls > 0)
        .map((pattern) => ({ id: pattern.id, rest: kept.filter((each) => each !== pattern) }))
        .filter(({ rest }) => rest.some(({ id }) => ANSWERING.includes(id)))
        .sort((a, b) => load(a.rest) - load(b.rest));
      const best = options.findLast(({ rest }) => load(rest) <= 1) ?? options[0];
      if (!best) break;
      drop.push(best.id);
      kept = best.rest;
    }
  }
  const whole = total(patterns);
  return {
    time: whole.timeMs > timeMs,
    usd: whole.usd > usd,
    drop,
    without: total(kept),
    fits: load(kept) <= 1,
  };
}

function warningsOf(job: BoundJob, count: number, over: Advice["over"]): string[] {
  const { volume } = job;
  const band = bandOf(job.timeMs);
  const warnings: string[] = [];
  if (count < band.fewest || count > band.most)
    warnings.push(
      `Law 1 suggests ${countsIn(band)} patterns for ${band.name}, and this is ${count}. ${count > band.most ? "Go by the estimate" : "Add none for the count's sake"}: the counts are only a guide.`,
    );
  if (
    volume !== "stream" &&
    volume >= FAN_OUT_FROM &&
    !(volume >= 10 && volume <= 50) &&
    !(volume >= 100 && volume <= 500)
  )
    warnings.push(
      `Law 4 does not cover ${volume.toLocaleString("en")} items. Keelson fans out from ${FAN_OUT_FROM}, delegates from ${DELEGATE_FROM}, and adds levels beyond 625.`,
    );
  if (over && !over.fits)
    warnings.push(
      `What cannot be dropped still comes to ${spanOf(over.without.timeMs)} and ${dollars(over.without.usd)}. Make judgements with plain functions, take a faster or cheaper model${volume !== "stream" && volume > job.concurrency ? ", raise the concurrency" : ""}, or allow more.`,
    );
  return warnings;
}

/**
 * Chooses a topology and patterns for a job, from its constraints alone and with no model: it bounds the job, maps its
 * needs to the seven functions, picks a topology, selects patterns, and states their impact.
 */
export function advise(constraints: Job): Advice {
  const job = bound(constraints);
  const chosen = select(job);
  const patterns = CATALOGUE.flatMap(({ summary: _, added: __, ...entry }): PatternChoice[] => {
    const grounds = chosen.get(entry.id);
    if (!grounds) return [];
    const parameters = parametersFor(entry.id, job);
    return [
      {
        ...entry,
        ...grounds,
        parameters,
        impact: impactOf(entry.id, parameters, job),
        fails: failureOf(entry.id),
      },
    ];
  });
  const estimate = sumOf(patterns.map(({ impact }) => impact));
  const over = overrun(patterns, job);
  const serving = (name: CognitiveFunction): PatternId[] =>
    patterns.filter((pattern) => pattern.function === name).map(({ id }) => id);
  return {
    job,
    functions: Object.fromEntries(FUNCTIONS.map((name) => [name, serving(name)])) as Advice["functions"],
    topology: topologyFor(job),
    patterns,
    estimate:
      job.rate === undefined
        ? estimate
        : { ...estimate, workers: Math.ceil((job.rate * estimate.timeMs) / MINUTE_MS) },
    ...(over ? { over } : {}),
    warnings: warningsOf(job, patterns.length, over),
  };
}
