import type { FanNode } from "../../core/plan.ts";

/** What time is spent on. Every millisecond of a run belongs to exactly one. */
export const TIME_KINDS = ["queue", "pickup", "model", "tool", "human", "runtime", "step", "timer"] as const;
export type TimeKind = (typeof TIME_KINDS)[number];

/** One visit to a node. `node` is its path without the numbers of items, passes and visits. */
export interface Place {
  task: string;
  node: string;
}

interface Interval {
  from: number;
  to: number;
}

/** Time that a scope spent on one thing. */
export interface Span extends Interval {
  type: "span";
  place: Place;
  kind: TimeKind;
  cause?: string;
  /** It is the node's own work or wait, which a faster node would shorten. */
  own?: boolean;
}

export interface Nesting extends Interval {
  type: "child";
  child: Track;
}

export interface Fanning extends Interval {
  type: "fan";
  place: Place;
  node: FanNode;
  size: number;
  deadline?: number;
  /** In the order in which they opened. */
  branches: Track[];
  /** Those that ended before the join closed, in that order. */
  arrived: Track[];
  /** Absent while the join is open, and if its scope was stopped first. */
  closedBy?: "last" | "quorum" | "failure" | "deadline";
}

/** A wait for branches that outlived their join. */
export interface Drain extends Interval {
  type: "drain";
  last?: Track;
  /** The scope is stopping, so they were cancelled and not left to finish. */
  stopping: boolean;
}

export type Stage = Span | Nesting | Fanning | Drain;

/** The life of one scope. Its stages follow each other with no gap, from `from` to `to`. */
export interface Track extends Interval {
  id: string;
  stages: Stage[];
  status?: string;
  /** When it was stopped from outside. How long it would have taken is not known. */
  cutAt?: number;
  fan?: Fanning;
  /** The branch whose end let this one start: it made room under a concurrency limit, or was the last need. */
  after?: Track;
  /** The steps of a plan that this one needs. */
  needs?: Track[];
  /** It ended before its join closed. */
  arrived?: boolean;
}

/** Whether a branch was cancelled because its join had closed without it. */
export function isDropped(branch: Track): boolean {
  return branch.cutAt !== undefined && !branch.arrived;
}
