import type { Renames } from "./counterparts.ts";
import type { Claimed, Fork, Resolution, SentSignal, TaskResult, Use } from "./events.ts";
import type { Limits, Plan, Spend } from "./plan.ts";
import type { Fault, Json, Ref } from "./ref.ts";

/** What an attempt must wait for: a turn that it has booked under a rate limit, or a larger envelope. */
export type Pause = { turnAt: number } | { envelope: string; reason: string };

/** How one attempt ended. One that is paused runs again, and costs no retry. */
export type Outcome = Use &
  (
    | { kind: "succeeded"; result: TaskResult }
    | ({ kind: "paused" } & Pause)
    | {
        kind: "failed";
        fault: Fault;
        retryable: boolean;
        /** For a send: there is proof that this attempt did not happen. */
        unsent?: boolean;
        retryAfterMs?: number;
        /** A number from 0 to 1 that spreads retries out. */
        jitter?: number;
      }
  );

/** An outcome that the node has to act on. */
export type Conclusion = Exclude<Outcome, { kind: "paused" }>;

interface Person {
  by: string;
  note?: string;
}

/** What a person may say to a run. `id` is the path of the thing that waits. */
export type Answer =
  | ({ type: "approve"; id: string; digest: string } & Person)
  | ({ type: "deny"; id: string; digest?: string } & Person)
  | ({ type: "revise"; id: string; digest?: string; value: Ref; newDigest: string } & Person)
  | ({ type: "resolve"; id: string; resolution: Resolution; value?: Ref } & Person)
  | ({ type: "raise"; id: string; amount: Limits } & Person)
  | ({ type: "cancel"; id: string } & Person);

/** Everything that can happen to a run. */
export type Input =
  | Answer
  | { type: "begin"; input: Ref; fork?: Fork; budget?: Limits }
  | ({ type: "signal" } & SentSignal)
  | { type: "strand"; difference: string }
  | ({ type: "migrate"; plan: Plan; renames: Renames; shape: string; origin?: string } & Person)
  /** A worker has taken the run up. */
  | { type: "resume"; claim?: Claimed }
  | { type: "start"; scope: string }
  | { type: "tick"; scope: string }
  | { type: "reserve"; scope: string; attempt: number; amount: Spend; call?: Json }
  | { type: "emit"; scope: string; attempt: number; chunks: Ref }
  /** The attempt asks leave to call the target. Once this is committed, the effect may have happened. */
  | { type: "send"; scope: string; attempt: number }
  | { type: "finish"; scope: string; attempt: number; outcome: Outcome }
  | { type: "lose"; scope: string; attempt: number }
  /** The result of an attempt that had been withdrawn, timed out or taken over. */
  | { type: "late"; scope: string; visit: string; attempt: number; result: TaskResult }
  | { type: "acquired"; scope: string; key: string }
  | { type: "blocked"; scope: string; key: string; heldBy: string };

/** Why an input changed nothing. */
export interface Refusal {
  code:
    | "stale"
    | "not_open"
    | "digest_mismatch"
    | "not_editable"
    | "not_limited"
    | "not_migratable"
    | "key_conflict"
    | "budget_exhausted";
  message: string;
  /** The envelope that ran out, if it waits to be raised. */
  envelope?: string;
}

export const STALE: Refusal = { code: "stale", message: "The run has moved on." };
