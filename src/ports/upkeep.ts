import type { RunFilter, RunRecord } from "./run-record.ts";

/**
 * All that a store holds apart from its search indexes, in a form that any store can load. `run` is always a run's id, a
 * `hash` is hex, and `bytes` are bytes. Runs come oldest first. Leases are left out: a run that had one is due at once.
 */
export const TABLES = {
  runs: [
    ...[
      "id",
      "workflow",
      "key",
      "input_digest",
      "plan",
      "shape",
      "origin",
      "created_at",
      "updated_at",
      "status",
    ],
    ...["seq", "head", "due_at", "mailbox", "priority", "correlation", "parent", "tenant"],
  ],
  entries: ["run", "seq", "at", "hash", "events"],
  snapshots: ["run", "seq", "head", "checksum", "state"],
  blobs: ["hash", "bytes"],
  blob_holds: ["run", "hash"],
  doomed_blobs: ["hash", "round"],
  resource_claims: ["effect", "resource", "run", "held", "unknown"],
  rate_limits: ["name", "next_turn"],
  pages: ["book", "version", "key", "text"],
  memories: ["tenant", "space", "key", "expires_at", "text"],
  memory_deeds: ["deed", "run", "made_at", "review_at", "text"],
} as const satisfies Record<string, readonly string[]>;

export type Table = keyof typeof TABLES;
export type Cell = string | number | Uint8Array | null;

/** Some rows of a table, each with its cells in the order of `TABLES`. */
export interface Rows {
  table: Table;
  rows: Cell[][];
}

/** A blob that a removed run used. `round` is that removal's own. A commit that brings the blob again lifts the doom. */
export interface Doom {
  hash: string;
  round: string;
}

export interface Expiry extends Pick<RunFilter, "tenant" | "workflow" | "status"> {
  /** Only runs whose last entry is no later than this. */
  until: number;
  limit: number;
}

/** Removing what is old, and moving all of it elsewhere. */
export interface Upkeep {
  /** Runs that have ended and have a journal. With `leaves`, only those that handed no task on that still has one. */
  expired(expiry: Expiry, leaves: boolean): Promise<RunRecord[]>;
  /** The blobs that these runs wrote ahead of their events. */
  holds(runs: readonly string[]): Promise<string[]>;
  /**
   * In one transaction, which no commit that brings blobs overlaps: dooms the blobs, and removes each run whose head has
   * not moved, with its journal, snapshot and holds. One that has a key keeps its record, with a `seq` of 0 and no origin.
   * It gives how many it removed.
   */
  remove(
    runs: readonly Pick<RunRecord, "id" | "head">[],
    hashes: readonly string[],
    round: string,
  ): Promise<number>;
  /** In one such transaction, ends each doom that still stands, and deletes its blob unless it is `spared`. */
  sweep(dooms: readonly (Doom & { spared: boolean })[]): Promise<{ blobs: number; bytes: number }>;
  /** Gives the tables in turn, as they were at one moment, while others go on writing. `take` must not use the store. */
  dump(tables: readonly Table[], take: (rows: Rows) => void | Promise<void>): Promise<void>;
  /** Adds all of the rows or none, and syncs. Runs come before what names them. It gives false if the store holds anything. */
  load(batches: AsyncIterable<Rows>): Promise<boolean>;
  /** Writes a whole SQLite copy to a new file, if it has a quicker way than a dump. */
  copyTo?(path: string): Promise<void>;
}
