import type { Event, PassRecord, Resolution } from "../core/events.ts";
import type { Plan } from "../core/plan.ts";
import type { Ref, Status, StepStatus, UndoReport } from "../core/ref.ts";
import type { Artifact, ByteRange } from "../values/artifact.ts";
import type { Hold } from "../verify/audit.ts";
import type { Invariants } from "../verify/invariants.ts";
import type { Violation } from "../verify/rule.ts";

/** A thrown error's name, message, own fields and cause, as plain data. */
export interface RunError {
  name: string;
  message: string;
  /** Keelson's code for the failure, or the thrown error's own. */
  code?: unknown;
  /** The path of the node that failed. */
  node?: string;
  cause?: unknown;
  /** What became of each finished node that has an undo. */
  undo?: readonly UndoReport[];
  /** How far each step of a plan had got when one of them failed. */
  steps?: Readonly<Record<string, StepStatus>>;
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
  /** Set in a fork, where the effect under review may repeat one of this run's. */
  mayRepeat?: string;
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

/** A budget that has run out, and waits to be raised. */
export interface WaitingBudget {
  id: string;
  kind: "budget";
  reason: string;
  limit: Partial<Usage>;
  spent: Usage;
  /** When its time ends, if it limits time. */
  deadline?: number;
}

/** A wait that needs a signal. */
export interface WaitingSignal {
  id: string;
  kind: "signal";
  for: "first" | "all";
  /** Those that have not come. */
  signals: string[];
  /** When its timer or deadline is due. */
  until?: number;
}

export type Waiting =
  WaitingSignal | WaitingReview | WaitingEffect | WaitingBudget | WaitingResource | WaitingVersion;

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
  mailbox?: string;
  correlation?: string;
  tenant?: string;
  /** The run that handed this task on. */
  parent?: string;
  /** Set unless the database orders its inputs, as in `temporal:NAMESPACE/QUEUE`. */
  host?: string;
  /** Only its key and its status are left. */
  pruned?: true;
  /** Whether a live worker holds it. */
  attended: boolean;
  /** The number of its journal's last entry. */
  seq: number;
  createdAt: number;
  updatedAt: number;
}

/** An event of the journal, with its place. `run` is the id of the nested run that it belongs to. */
export type TraceEvent = Event & { run: string; seq: number; at: number };

/** Something that an attempt shows while it runs. */
export type Chunk =
  | { type: "text" | "reasoning"; text: string }
  | { type: "tool-call"; id: string; tool: string; input: unknown }
  | { type: "tool-result"; id: string; tool: string; shown: string; failed: boolean }
  | { type: "data"; data: unknown };

/** The chunks of an attempt count only if an `attempt.succeeded` event with its number follows. */
export type StreamItem = { cursor: string; run: string } & (
  | (Chunk & { attempt: number })
  | { type: "event"; event: TraceEvent }
);

export interface StreamOptions {
  /** Start after the item that had this cursor. */
  cursor?: string;
  signal?: AbortSignal;
}

export interface TokenCause {
  /** `instructions`, `tool definitions`, `messages`, or `results of NAME`. */
  cause: string;
  first: number;
  again: number;
  /** Each call's input cost, shared out by tokens. */
  usd: number;
}

/** Where a run's tokens went. `prepared` and `resent` add up to `input`, of which `cached` is a part. */
export interface UsageReport extends Usage {
  id: string;
  modelCalls: number;
  input: number;
  prepared: number;
  resent: number;
  cached: number;
  output: number;
  outputUsd: number;
  reasoning: number;
  /** Tokens of calls that were cut off or reported no usage, and were charged an estimate. */
  estimated: number;
  unpricedCalls: number;
  /** Attempts by other programs that did not say what they used. Each was charged all that it had reserved. */
  unreported: number;
  /** The input by cause, largest first. */
  causes: TokenCause[];
  models: { model: string; calls: number; tokens: number; usd: number }[];
}

/** What a check of one stored run found. */
export interface Verification {
  id: string;
  workflow: string;
  events: number;
  violations: Violation[];
  /** When its effects held resources, to be compared with other runs. */
  holds: Hold[];
}

export interface ForkOptions {
  /** The top-level node to run again from. */
  from: string;
  /** Send effects again without asking. */
  repeatEffects?: boolean;
  origin?: string;
}

/** What to add to a budget. */
export interface Raise {
  tokens?: number;
  usd?: number;
  calls?: number;
  bytes?: number;
  /** Milliseconds, or a duration such as "10m". */
  time?: number | `${number}${"ms" | "s" | "m" | "h" | "d"}`;
}

export interface Signed {
  /** Who is answering. The default is the operating system's user. */
  by?: string;
  note?: string;
}

export interface SignalOptions extends Signed {
  /** A signal that is sent again with the same key is delivered once. */
  key?: string;
}

export interface ListFilter {
  status?: Status;
  workflow?: string;
  key?: string;
  mailbox?: string;
  correlation?: string;
  /** "" is for runs that have none. Left out, every tenant's runs are listed. */
  tenant?: string;
  parent?: string;
  /** Text that its id, workflow, key or correlation id holds. The case of A to Z does not count. */
  search?: string;
  /** Only runs that are running or waiting. */
  active?: boolean;
  /** Only runs that last changed at this time or later. */
  updatedSince?: number;
  /** Only runs that are older than this one. The last id of a page gives the next. */
  before?: string;
  /** 50 unless set. */
  limit?: number;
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
  /** Newest first. */
  list(filter?: ListFilter): Promise<RunSummary[]>;
  /** The plan that the root run began with or, with `current`, the one that it has been migrated to since. */
  plan(id: string, options?: { current?: boolean }): Promise<Plan>;
  /** Every event so far, checked against the hash chain. */
  trace(id: string): AsyncIterable<TraceEvent>;
  /** Checks the root run against its hash chain, the built-in invariants and any others. */
  verify(id: string, invariants?: Invariants): Promise<Verification>;
  /** Follows a run's tokens and events, from any process, until it ends or needs a person. */
  stream(id: string, options?: StreamOptions): AsyncIterable<StreamItem>;
  /** The frozen value of a reference in one of the run's events. */
  value(id: string, ref: Ref): Promise<unknown>;
  read(artifact: Artifact, range?: ByteRange): Promise<Buffer>;
  usage(id: string): Promise<UsageReport>;
  /** Starts a new run that takes this one's results up to a node, and gives its id. */
  fork(id: string, options: ForkOptions): Promise<string>;
  /** Carries a run on until it ends or needs a person. */
  resume(id: string): Promise<RunResult>;
  approve(id: string, answer: Signed & { digest: string }): Promise<Answered>;
  deny(id: string, answer?: Signed & { digest?: string }): Promise<Answered>;
  /** Replaces the payload under review. `digest`, if given, must be that of the revision being replaced. */
  revise(id: string, answer: Signed & { value: unknown; digest?: string }): Promise<Answered>;
  resolve(id: string, answer: Signed & { resolution: Resolution; receipt?: unknown }): Promise<Answered>;
  raise(id: string, answer: Signed & Raise): Promise<Answered>;
  /** Sends a signal to the waits of a run or nested run. One that comes before its wait is kept. */
  signal(id: string, name: string, value?: unknown, options?: SignalOptions): Promise<Answered>;
  /** Also cancels the tasks that it has handed on. */
  cancel(id: string, answer?: Signed): Promise<Answered>;
  close(): Promise<void>;
}
