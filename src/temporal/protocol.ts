// What passes between the workflow and the processes around it. Histories hold all of it, so a change here must still
// replay the stored ones.
import type { Role } from "../core/events.ts";
import type { Input, Outcome, Refusal } from "../core/inputs.ts";
import type { Plan } from "../core/plan.ts";
import type { State } from "../core/state.ts";

export const WORKFLOW = "keelsonRun";
export const TELL = "tell";

/** The task queue that every worker with code of this shape polls. */
export function codeQueueOf(queue: string, shape: string): string {
  return `${queue}/shape/${shape.split("@")[0]}`;
}

/** The events of one decision. Each batch becomes one entry of the journal. */
export interface Batch {
  at: number;
  /** A JSON array. */
  events: string;
}

/** Batches that may not be in the journal yet. Only emitted chunks lie between them and the entry `after`. */
export interface Log {
  run: string;
  after: number;
  batches: Batch[];
  /** Sums up what the workflow has decided. It comes back in the result, so a replay that decides otherwise is seen. */
  print: number;
}

export interface Exported extends Pick<Log, "print"> {
  /** The entry that the log's last batch became. */
  seq: number;
}

export interface AttemptId {
  scope: string;
  attempt: number;
}

/** Attempts that were started together in one process. One activity at a time speaks for them. */
export interface Lane {
  /** The number of its first attempt. */
  id: number;
  attempts: AttemptId[];
  leaseMs: number;
  /** The task queue of the process that runs them, once one does. */
  home?: string;
  /** One for each input of its last reply. */
  verdicts?: (Refusal | null)[];
  /** When the errand that no process has yet taken was first sent. */
  sentAt?: number;
}

export interface Errand {
  log: Log;
  lane: Lane;
  /** Reply soon, even with nothing to say. */
  brief: boolean;
  /** The log holds all that has been decided, so the process can foresee what comes next. */
  whole: boolean;
}

/** An attempt that a process has begun ahead of the history. It counts only if the workflow would start the very same. */
export interface Foreseen extends AttemptId {
  visit: string;
  role?: Role;
  /** Without it, the attempt is still running, and joins the lane. */
  outcome?: Outcome;
}

export interface Word {
  said: Input[];
  /** What follows from `said`, in order. */
  ahead: Foreseen[];
}

export interface Reply extends Exported, Word {
  home: string;
}

export interface Activities {
  /** Exports a log. It is safe to repeat. */
  exportLog(log: Log): Promise<Exported>;
  /** Exports a log, starts or answers a lane's attempts, and returns when they have something to commit. */
  attend(errand: Errand): Promise<Reply>;
}

/** How the process that holds a run wants it run. */
export interface Terms {
  leaseMs: number;
  /** How many events a history may have before the workflow continues as new. */
  maxHistory: number;
  /** The one task queue that new attempts go to. Without it, any worker that has the code takes them. */
  lender?: string;
  /** The shape of the lender's code. A run that has another takes no loan. */
  shape?: string;
}

/** Inputs from outside. */
export interface Telling {
  /** A repeat under the same id gets the same answer, and changes nothing. */
  id: string;
  inputs: Input[];
  terms?: Terms;
  /** This lender takes no more attempts. */
  leaver?: string;
  /** The task queues of processes that are known to be dead. */
  gone?: string[];
}

/** `ended` means that nothing was decided: the journal is complete, and needs the workflow no more. */
export type Told = { refusal?: Refusal; changed: boolean } | { ended: true };

/** All that an execution starts from, the first and each that continues it. */
export interface Start {
  run: string;
  plan: Plan;
  state: State;
  /** The entry of the journal that `state` stands at. */
  seq: number;
  shape: string;
  /** The start of the names of the workers' task queues. A mailbox's task has none: it runs only where it was admitted. */
  queue?: string;
  terms: Terms;
  lanes: Lane[];
  told: [string, Told][];
}
