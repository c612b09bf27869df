export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/** A value as the executor stored it: encoded in place when small, else in a blob. */
export type StoredRef = { json: Json } | { blob: string };

/** Names a value. The core moves and combines references, and never looks inside a stored one. */
export type Ref =
  | StoredRef
  | { items: StoredRef[] }
  | { record: Record<string, Ref> }
  | { fault: Fault }
  | { join: JoinReport };

/** Why something did not end `done`. */
export interface Fault {
  name: string;
  message: string;
  /** Set when Keelson raised it. A thrown error's own `code` is in `detail`. */
  code?: string;
  /** The path of the node concerned. */
  at?: string;
  /** A record of the thrown error's own fields and its cause. */
  detail?: Ref;
  /** What a loop had reached when it ran out. */
  last?: Ref;
  /** What became of each finished node that has an undo, in the order in which they were undone. */
  undo?: UndoReport[];
  /** How far each step of a plan had got when one of them failed. */
  steps?: Record<string, StepStatus>;
  stack?: string;
}

export type StepStatus = "done" | "failed" | "stopped" | "not started";

/** `skipped` was left alone, because a person had given up on an effect. */
export interface UndoReport {
  node: string;
  status: "undone" | "failed" | "unknown" | "skipped";
  reason?: string;
}

export type Failure = { status: "failed" | "denied" | "exhausted" | "cancelled" | "unknown"; fault: Fault };
export type Ending = { status: "done"; output: Ref } | Failure;
export type Status = "queued" | "running" | "waiting" | Ending["status"];

/** A join at the moment it fired. Branches from `opened` on were never started. */
export interface JoinReport {
  visit: string;
  labels?: string[];
  size: number;
  opened: number;
  endings: (Ending | null)[];
  /** What became of the branches that had started and not ended. */
  unfinished: "timed_out" | "cancelled" | "running";
}

/** A failure that Keelson itself raises. */
export function failure(status: Failure["status"], code: string, message: string, at?: string): Failure {
  return { status, fault: { name: "KeelsonError", code, message, at } };
}

export function hasEnded(status: Status): status is Ending["status"] {
  return status !== "queued" && status !== "running" && status !== "waiting";
}

/** Calls `found` with every stored value that a reference depends on. */
export function eachStored(ref: Ref | null | undefined, found: (stored: StoredRef) => void): void {
  if (!ref) return;
  if ("json" in ref || "blob" in ref) found(ref);
  else if ("items" in ref) for (const item of ref.items) found(item);
  else if ("record" in ref) for (const field of Object.values(ref.record)) eachStored(field, found);
  else if ("join" in ref) for (const ending of ref.join.endings) eachStored(ending && refOf(ending), found);
  else {
    eachStored(ref.fault.detail, found);
    eachStored(ref.fault.last, found);
  }
}

/** An ending's output, or its fault as a value. */
export function refOf(ending: Ending): Ref {
  return ending.status === "done" ? ending.output : { fault: ending.fault };
}
