import type { Duration } from "../graph/settings.ts";
import type { Topology } from "./catalogue.ts";

/** The five laws of Huang and Zhou. */
export const LAWS = {
  1: "Time sets complexity",
  2: "Authority sets governance",
  3: "Unequal error costs bias the critic",
  4: "Volume sets collaboration",
  5: "Each domain sets its own parameters",
} as const;
export type Law = keyof typeof LAWS;

export const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;

/** What the first law allows in a span of time. */
export interface Band {
  name: "seconds" | "minutes" | "hours" | "days";
  topologies: readonly [Topology, ...Topology[]];
  fewest: number;
  most: number;
}

/** A minute is still seconds, as it is in the paper's triage case. An hour is hours, and a day is days. */
export function bandOf(timeMs: number): Band {
  if (timeMs <= MINUTE_MS) return { name: "seconds", topologies: ["chain"], fewest: 3, most: 5 };
  if (timeMs < HOUR_MS) return { name: "minutes", topologies: ["route", "loop"], fewest: 5, most: 7 };
  if (timeMs < DAY_MS) return { name: "hours", topologies: ["orchestrate"], fewest: 7, most: 8 };
  return { name: "days", topologies: ["hierarchy", "orchestrate"], fewest: 10, most: Infinity };
}

export function countsIn({ fewest, most }: Band): string {
  return most === Infinity ? `${fewest} or more` : `${fewest} to ${most}`;
}

/** The fourth law gives Fan-Out/Gather to 10-50 items and delegation to 100-500. These close its gaps. */
export const FAN_OUT_FROM = 2;
export const DELEGATE_FROM = 100;

/** For source text: in the largest unit that loses nothing. */
export function exactly(ms: number): Duration {
  const units = [
    ["d", DAY_MS],
    ["h", HOUR_MS],
    ["m", MINUTE_MS],
    ["s", 1000],
  ] as const;
  const [unit, size] = units.find(([, each]) => ms % each === 0) ?? (["ms", 1] as const);
  return `${ms / size}${unit}`;
}

/** For people: two figures, in the largest unit that fits. */
export function spanOf(ms: number): string {
  const units = [
    ["d", DAY_MS],
    ["h", HOUR_MS],
    ["min", MINUTE_MS],
    ["s", 1000],
  ] as const;
  const [unit, size] = units.find(([, each]) => ms >= 2 * each) ?? units[3];
  return `${Number((ms / size).toPrecision(ms >= 100 * size ? 3 : 2))} ${unit}`;
}

export function dollars(usd: number): string {
  return `$${usd > 0 && usd < 0.1 ? usd.toPrecision(2) : usd.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`;
}
