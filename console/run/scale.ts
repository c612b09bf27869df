import type { Timeline } from "../../src/client/index.ts";

/** A wait that is drawn short takes this share of the time that is left. */
const SHORT = 0.12;

type Stretch = Pick<Timeline["chain"][number], "startMs" | "ms">;

/** Between a run's milliseconds and places from 0 to 1. */
export interface Scale {
  placeOf(ms: number): number;
  timeAt(place: number): number;
  shortened: Stretch[];
}

/** The waits for a person or a timer that are longer than all the work, and would leave it no room. */
export function longWaitsOf({ chain, wallMs, split }: Timeline): Stretch[] {
  const workMs = wallMs - split.human - split.timer;
  return chain.filter(({ kind, ms }) => (kind === "human" || kind === "timer") && ms > workMs && workMs > 0);
}

function between(points: [number, number][], from: 0 | 1, value: number): number {
  const after = points.findIndex((point) => point[from] > value);
  const [a, b] = [points[after - 1], points[after]];
  if (!a || !b) return points.at(after < 0 ? -1 : 0)?.[1 - from] ?? 0;
  const [start = 0, end = 0] = [a[1 - from], b[1 - from]];
  return start + ((end - start) * (value - a[from])) / (b[from] - a[from]);
}

/** `waits` are in order, and do not overlap. */
export function scaleOf(wallMs: number, waits: Stretch[]): Scale {
  const shortMs = SHORT * waits.reduce((left, { ms }) => left - ms, wallMs);
  const points: [ms: number, drawn: number][] = [[0, 0]];
  let saved = 0;
  for (const { startMs, ms } of waits) {
    points.push([startMs, startMs - saved]);
    saved += Math.max(0, ms - shortMs);
    points.push([startMs + ms, startMs + ms - saved]);
  }
  const whole = wallMs - saved || 1;
  points.push([wallMs, whole]);
  return {
    shortened: waits,
    placeOf: (ms) => between(points, 0, ms) / whole,
    timeAt: (place) => between(points, 1, place * whole),
  };
}
