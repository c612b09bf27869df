import type { Status } from "../core/ref.ts";
import type { Blob } from "../values/vault.ts";
import type { MemoryStore } from "./memory.ts";
import type { RunFilter, RunIdentity, RunRecord } from "./run-record.ts";
import type { SearchStore } from "./search.ts";
import type { Upkeep } from "./upkeep.ts";

export type { RunFilter, RunIdentity, RunRecord };

/** The events of one commit to one run. Its hash covers the hash of the entry before. */
export interface Entry {
  seq: number;
  at: number;
  /** A JSON array. */
  events: string;
  hash: string;
}

export interface Snapshot {
  seq: number;
  /** The hash of the entry at `seq`. */
  head: string;
  state: string;
  checksum: string;
}

/** One change to one run. */
export interface Change {
  run: string;
  /** The hash that the run's last entry must have. */
  after: string;
  entry?: Entry;
  status: Status;
  /** Gives up the lease. The run needs a worker again at `dueAt`, if ever. */
  release?: { dueAt?: number };
  /** Replaces the last snapshot. */
  snapshot?: Snapshot;
  /** News for the ledger, written in the same transaction. A settled effect gives up its resource. */
  effects: { key: string; now: "unknown" | "known" | "settled" }[];
  create?: RunIdentity;
  /** Replaces the run's shape and, if there is one here, its origin. */
  migrate?: Pick<RunIdentity, "shape" | "origin">;
}

export interface Lease {
  worker: string;
  leaseMs: number;
}

export interface Batch extends Lease {
  blobs: Blob[];
  changes: Change[];
  /**
   * Reach the disk before resolving, and renew the leases of the runs changed.
   * Without it a commit survives a kill, but maybe not a power cut.
   */
  sync: boolean;
  /**
   * Later commits to these runs will name these blobs without bringing them, so each is kept until its run is removed.
   * A store that can lose a commit while its workers live on, as a server that crashes does, must then sync.
   */
  holds?: { run: string; hash: string }[];
}

export interface Claim extends Lease {
  shapes: string[];
  limit: number;
  /** Workers known to be dead, whose leases count as ended. */
  dead: string[];
  /** Only this run. With `early`, even if it has no work due, as long as no one else holds it. */
  run?: { id: string; early: boolean };
}

/** A request for the next tasks of a mailbox. */
export interface Admission extends Lease, Pick<Claim, "dead"> {
  mailbox: string;
  shape: string;
  /** The most tasks of the mailbox that all workers together may hold. */
  concurrency: number;
  gapMs: number;
  /** The most tasks to lease now. With a gap it is 1. */
  limit: number;
}

/** With fewer tasks than were asked for, and none `held`, no more are due. */
export interface Intake {
  tasks: Admitted[];
  /** The next is due and held back: by the rate limit `until` a time, or else by concurrency. */
  held?: { until?: number };
}

export interface Admitted {
  record: RunRecord;
  /** Since when it has needed a worker. */
  dueSince: number;
  /** Another worker had it. */
  orphaned: boolean;
}

export interface Backlog {
  mailbox: string;
  status: Status;
  shape: string;
  count: number;
}

/** Keeps journals, leases and blobs. It knows nothing of what events mean. */
export interface Store {
  readonly memory: MemoryStore;
  readonly search: SearchStore;
  readonly upkeep: Upkeep;
  /** The time that all its workers share, if their own clocks may differ. The runtime goes by it. */
  now?(): number;
  /**
   * Writes a batch in one transaction, and says for each change whether it was taken. One is refused,
   * alone, if the head has moved, the worker is not the owner, or a new run's key is in use.
   */
  commit(batch: Batch): Promise<boolean[]>;
  /**
   * Changes a run that the caller need not own, and syncs. `change` is given the entries after `seq`
   * while the run is locked, so that a busy owner cannot starve it. A lease that is held stays held,
   * unless the run ends.
   */
  amend(
    run: string,
    seq: number,
    blobs: Blob[],
    change: (newer: Entry[]) => Change | undefined,
  ): Promise<void>;
  /** Leases runs that are due. Tasks are not among them. */
  claim(claim: Claim): Promise<RunRecord[]>;
  /** Those of some mailboxes that may have a task to admit. It is all that an idle worker asks. */
  stirring(mailboxes: readonly string[], worker: string): Promise<string[]>;
  /** Leases tasks: those whose worker is gone first, and then by priority and age. */
  admit(admission: Admission): Promise<Intake>;
  /** How many unfinished tasks each mailbox has, by status and shape. */
  backlog(): Promise<Backlog[]>;
  renew(lease: Lease, runs: string[]): Promise<void>;
  /** The workers that hold a lease. */
  owners(): Promise<string[]>;
  run(id: string): Promise<RunRecord | undefined>;
  /** Newest first. A pruned run is listed only by its key. */
  list(filter: RunFilter): Promise<RunRecord[]>;
  entries(run: string, afterSeq: number, limit: number): Promise<Entry[]>;
  snapshot(run: string): Promise<Snapshot | undefined>;
  /** The bytes that were first committed under a hash. They may be a pointer to a bucket, so a store does not check them. */
  blob(hash: string): Promise<Uint8Array | undefined>;
  /** Calls back when another process may have changed something. Only a hint: callers also poll. */
  watch(changed: () => void): void;
  close(): Promise<void>;
}
