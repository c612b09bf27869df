import type { TaskResult } from "../core/events.ts";
import type { Outcome, Refusal } from "../core/inputs.ts";
import type { Plan, Resource, Spend } from "../core/plan.ts";
import type { Json, Ref } from "../core/ref.ts";
import type { Scope, State } from "../core/state.ts";
import type { Amounts, Context, Services } from "../graph/context.ts";
import type { NodeCode } from "../graph/program.ts";
import type { Bucket } from "../ports/bucket.ts";
import type { Ledger } from "../ports/ledger.ts";
import type { Machine } from "../ports/machine.ts";
import type { MemoryStore } from "../ports/memory.ts";
import type { CallPlan, CallUse, MeteredModel, ModelChoice } from "../ports/model.ts";
import type { Post } from "../ports/post.ts";
import type { SearchStore } from "../ports/search.ts";
import type { SearchModels } from "../retrieval/relevance.ts";
import type { Blob, Vault } from "../values/vault.ts";

export type Allowance = Record<"tokens" | "usd" | "calls" | "timeMs", number>;

/** What a metered model needs of the attempt that calls it. */
export interface CallSite {
  context: Context;
  /** How many attempts of this task have failed. */
  failures: number;
  /** Waits for a turn under a rate limit. A long wait pauses the attempt instead. */
  pace(limit: string, gapMs: number): Promise<void>;
  holdOff(limit: string, delayMs: number): Promise<void>;
  /** How much longer a `holdOff` lasts. Turns that others have booked do not count. */
  heldOffMs(limit: string): Promise<number>;
  /** What is left before the work would end. A budget that waits to be raised ends nothing, so it is Infinity. */
  allowance(): Allowance;
  /** Reserves a call, and gives the function that settles it. `advice` is for when its size is refused. */
  reserve(amounts: Amounts, plan: CallPlan, advice?: string): Promise<(use: CallUse) => void>;
}

/** What a call to an embedding or reranking model needs, which may be made outside any attempt. */
export type SearchSite = Pick<CallSite, "pace" | "holdOff" | "allowance" | "reserve">;

/** Hands out metered models. */
export interface ModelDesk {
  usual(site: CallSite): MeteredModel | undefined;
  other(choice: ModelChoice, site: CallSite): Promise<MeteredModel>;
  forSearch(site: SearchSite): SearchModels;
}

/** What a worker lends to every attempt. None of it is journaled. */
export interface Environment {
  machine: Machine;
  vault: Vault;
  bucket?: Bucket;
  services: Services;
  models: ModelDesk;
  post: Post;
  memory: MemoryStore;
  search: SearchStore;
  ledger: Pick<Ledger, "book" | "holdOff">;
  /** The live objects that attempts share. */
  pool: Map<object, { close(): unknown }>;
}

/** What a running attempt may ask of its host. Each promise settles once the answer is committed. */
export interface HostLine {
  available(resource: Resource): number;
  deadline(): number;
  reserve(amount: Spend, call?: Json): Promise<Refusal | undefined>;
  emit(chunks: Ref, blobs: Blob[]): void;
  write(blob: Blob): Promise<void>;
  /** Journals that the effect is about to be sent. On success the lease is good for `leaseMs` from the asking. */
  permitSend(): Promise<Refusal | { leaseMs: number }>;
  /** Takes the receipt of a send that had already been reported as timed out. */
  late(result: TaskResult, blobs: Blob[]): void;
}

/** One attempt to run: the task of `scope`, which must be open and started. */
export interface Assignment {
  run: string;
  correlation?: string;
  tenant?: string;
  plan: Plan;
  code: NodeCode[][];
  state: State;
  scope: Scope;
  host: HostLine;
  environment: Environment;
}

/** An outcome, and the blobs that must be committed with it. */
export interface Report {
  outcome: Outcome;
  blobs: Blob[];
}
