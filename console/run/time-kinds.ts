import type { Timeline } from "../../src/client/index.ts";

export type TimeKind = keyof Timeline["split"];

export const TIME_KINDS: Record<TimeKind, string> = {
  model: "Model",
  tool: "Tool",
  step: "Step",
  human: "Person",
  queue: "Queue",
  pickup: "Pick-up",
  timer: "Timer",
  runtime: "Runtime",
};

/** The kinds that took any time, longest first. */
export function largestOf({ split }: Timeline): [TimeKind, number][] {
  return (Object.entries(split) as [TimeKind, number][])
    .filter(([, ms]) => ms > 0)
    .sort((a, b) => b[1] - a[1]);
}
