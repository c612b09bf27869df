import type { Chunk, Usage } from "../ports/host.ts";
import type { CallUse, MeteredModel, ModelChoice } from "../ports/model.ts";
import type { Notes, NotesChange, Submitted } from "../ports/post.ts";
import type { Artifact, ByteRange, Content } from "../values/artifact.ts";
import type { Memory } from "./memory.ts";
import type { Issue } from "./schema.ts";
import type { IndexOptions, SearchIndex } from "./search.ts";
import type { Budget } from "./settings.ts";

/** The live objects given to `createRuntime`. Add your own with `declare module "keelson"`. */
export interface Services {
  [name: string]: unknown;
}

export interface Amounts {
  tokens?: number;
  usd?: number;
  calls?: number;
}

export interface Reservation {
  /** Reports what was really used. An amount left out, or never settled, is charged as reserved. */
  settle(used: Amounts): void;
}

/** Why the run has come back to an earlier node. */
export interface Rework {
  /** The node that sent it back. */
  from: string;
  /** 1 for the first return. */
  round: number;
  issues: readonly Issue[];
  /** The value that a validation or review turned down. */
  previous?: unknown;
}

/** What every piece of user code is given beside its values. None of it is journaled. */
export interface Context {
  /** The id of the run, or nested run, that this node belongs to. */
  readonly run: string;
  /** The same on every attempt at this visit to this node, and different everywhere else. */
  readonly key: string;
  /** Shared by a run and every task that it hands on. It is the first run's id unless one was given. */
  readonly correlation: string;
  /** Whose run it is. Memory is kept apart by it. */
  readonly tenant: string | undefined;
  /** 1 for the first attempt. */
  readonly attempt: number;
  /** Fires on timeout, on cancellation, and when another worker takes the run over. */
  readonly signal: AbortSignal;
  /** Set from the node that rework returns to up to the node that asked for it, and in their children. */
  readonly rework: Rework | undefined;
  readonly services: Services;
  /** The runtime's model, if it has one. Its calls are charged to this node's envelope. */
  readonly model: MeteredModel | undefined;
  /** Any other model, metered in the same way. */
  meter(model: ModelChoice): Promise<MeteredModel>;
  secret(name: string): string;
  /** Sets an amount aside, on disk, before it is used. If it does not fit, the node ends `exhausted`. */
  reserve(amounts: Amounts): Promise<Reservation>;
  /** As `reserve`, for model calls that another program makes. Use that is never reported is shown as unknown. */
  reserveFor(program: string, amounts: Amounts): Promise<(use: CallUse) => void>;
  /** Hands a task to a mailbox, once however often the node is tried. Its envelope comes out of this one. */
  submit(
    mailbox: string,
    input: unknown,
    options?: { key?: string; priority?: number; budget?: Budget },
  ): Promise<Submitted>;
  /** A role's notes, after a change if one is given. That too is made once. */
  notes(role: string, change?: NotesChange): Promise<Notes>;
  /** Values that outlive the run, shared by all runs of its tenant that name the same space. */
  memory<Value = unknown>(space: string): Memory<Value>;
  /** The runtime's clock, in milliseconds since 1970. Expiries go by it, and a test runtime moves it. */
  now(): number;
  /** Searchable text, shared as memory is. Calls to its models are charged to this node's envelope. */
  index(name: string, options?: IndexOptions): SearchIndex;
  /** What the envelope has left; Infinity where it sets no limit. */
  remaining(): Usage & { timeMs: number };
  /** Stores content of any size, and gives a handle that a node can return. */
  store(content: Content, mediaType?: string): Promise<Artifact>;
  read(artifact: Artifact, range?: ByteRange): Promise<Buffer>;
  /** Shows something to those who stream the run. It also counts as progress. */
  emit(chunk: Chunk): void;
  /** Says that the attempt is alive, which starts its `idleTimeout` again. */
  progress(): void;
  /** One live object for each key, such as a connection, made on first use and closed with the runtime. */
  pooled<T extends { close(): unknown }>(key: object, create: () => T): T;
  /** Ends this branch, which its join reports as skipped. */
  skip(reason: string): never;
}
