import type { Event, PassRecord, Resolution } from "../core/events.ts";
import type { Status } from "../core/ref.ts";

/** A thrown error's name, message, own fields and cause, as plain data. */
export interface RunError {
  name: string;
  message: string;
  /** Keelson's code for the failure, or the thrown error's own. */
  code?: unknown;
  /** The path of the node that failed. */
  node?: string;
  cause?: unknown;
  [field: string]: unknown;
}

export interface WaitingReview {
  id: string;
  kind: "review";
  /** An approval must name it. */
  digest: string;
  revision: number;
  payload: unknown;
  /** The payload in words, if the review declares a preview. */
  preview?: string;
  editable: boolean;
  role?: string;
  expiresAt?: number;
  /** The denial that paused the run here. */
  denial?: { by: string; note?: string };
  /** Why the last edit did not pass the guards. */
  refusedEdit?: string;
}

/** An effect whose outcome is unknown. */
export interface WaitingEffect {
  id: string;
  kind: "effect";
  key: string;
  digest: string;
  payload: unknown;
  passes: PassRecord[];
  /** Why it is not known. */
  reason: string;
  sends: number;
  lookups: number;
  resource?: string;
}

/** An effect whose resource is held by one that cannot move by itself. */
export interface WaitingResource {
  id: string;
  kind: "resource";
  resource: string;
  /** The run that holds it. */
  heldBy: string;
}

/** The workflow's shape has changed since the run began. */
export interface WaitingVersion {
  id: string;
  kind: "version";
  difference: string;
}

export type Waiting = WaitingReview | WaitingEffect | WaitingResource | WaitingVersion;

export interface Usage {
  tokens: number;
  usd: number;
  calls: number;
  /** Counted only inside an envelope that limits it. */
  bytes: number;
}

interface RunFacts {
  id: string;
  workflow: string;
  waiting: Waiting[];
  usage: Usage;
}

/** Where a run stands. Only a `done` run has an output, and only another ending has an error. */
export type RunResult<Output = unknown> = RunFacts &
  (
    | { status: "done"; output: Output; error: undefined }
    | { status: "queued" | "running" | "waiting"; output: undefined; error: undefined }
    | {
        status: "failed" | "denied" | "exhausted" | "cancelled" | "unknown";
        output: undefined;
        error: RunError;
      }
  );

export interface RunSummary {
  id: string;
  workflow: string;
  status: Status;
  key?: string;
  origin?: string;
  /** Whether a live worker holds it. */
  attended: boolean;
  createdAt: number;
  updatedAt: number;
}

/** An event of the journal, with its place. `run` is the id of the nested run that it belongs to. */
export type TraceEvent = Event & { run: string; seq: number; at: number };

export interface Signed {
  /** Who is answering. The default is the operating system's user. */
  by?: string;
  note?: string;
}

export interface Answered {
  /** The root run. */
  run: string;
  /** False when the very same answer was already stored. */
  recorded: boolean;
}

/** What commands and servers may ask of whatever runs the workflows. Every id may be a nested run's. */
export interface Host {
  show(id: string): Promise<RunResult>;
  /** The root run that an id belongs to. */
  summary(id: string): Promise<RunSummary>;
  list(filter?: { status?: Status; workflow?: string; limit?: number }): Promise<RunSummary[]>;
  /** Every event so far, checked against the hash chain. */
  trace(id: string): AsyncIterable<TraceEvent>;
  /** Carries a run on until it ends or needs a person. */
  resume(id: string): Promise<RunResult>;
  approve(id: string, answer: Signed & { digest: string }): Promise<Answered>;
  deny(id: string, answer?: Signed & { digest?: string }): Promise<Answered>;
  /** Replaces the payload under review. `digest`, if given, must be that of the revision being replaced. */
  revise(id: string, answer: Signed & { value: unknown; digest?: string }): Promise<Answered>;
  resolve(id: string, answer: Signed & { resolution: Resolution; receipt?: unknown }): Promise<Answered>;
  cancel(id: string, answer?: Signed): Promise<Answered>;
  close(): Promise<void>;
}
