import type { Json, Status } from "../core/ref.ts";

/**
 * One thing found in a source: a task, or something that cannot be one and why. `id` names it for good, so an id
 * that has been seen is never a second task.
 */
export type SourceItem = { id: string } & ({ input: unknown } | { problem: string });

export interface SourceWindow {
  items: SourceItem[];
  /** Where to read on. It is stored only once the items are, so a read may be repeated after a crash. */
  cursor: Json;
  /** When to read again if there was nothing, by the clock. In a second unless set. */
  nextAt?: number;
}

export interface ReadRequest {
  /** Absent on the very first read. */
  cursor?: Json;
  /** The most items to give. */
  limit: number;
  now: number;
  /** The mailbox's input schema as JSON Schema, if it has one, for sources whose values are all text. */
  schema?: Record<string, unknown>;
}

/** What became of an item. One that waits is reported, and reported again when it ends. */
export interface ItemResult {
  id: string;
  status: Exclude<Status, "queued" | "running"> | "set aside";
  /** The task's run. An item that was set aside has none. */
  run?: string;
  /** Why it is not done. */
  reason?: string;
  output?: unknown;
  attempts: number;
  /** The receipts of its last attempt. */
  worker?: string;
  queuedAt?: number;
  claimedAt?: number;
  reportedAt?: number;
  verifiedAt?: number;
}

/** Where a mailbox's tasks come from. One process at a time reads it, and makes one call at a time. */
export interface TaskSource {
  /** Names its cursor, and its tasks' keys. It must stay the same from one start to the next. */
  readonly name: string;
  /** What it throws is shown once, and the read is tried again later. */
  read(request: ReadRequest): Promise<SourceWindow>;
  /** After a crash it may be given the latest results again. */
  report?(results: readonly ItemResult[]): Promise<void>;
}
