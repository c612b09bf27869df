import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { type Ending, hasEnded } from "../../core/ref.ts";
import { type Duration, Settings } from "../../graph/settings.ts";
import type { RunRecord, Store } from "../../ports/store.ts";
import { type Expiry, TABLES, type Table } from "../../ports/upkeep.ts";
import type { Runs } from "../runs.ts";
import { Mentions } from "./mentions.ts";

export interface PruneOptions {
  /** Only runs that ended at least this long ago. */
  olderThan: Duration;
  workflow?: string;
  tenant?: string;
  status?: Ending["status"];
  /** Only counts the runs. */
  dryRun?: boolean;
  signal?: AbortSignal;
}

export interface Pruned {
  runs: number;
  /** Stored values and chunks of artifacts that nothing else used. */
  blobs: number;
  bytes: number;
}

const RUNS_AT_ONCE = 500;
const ENTRIES_AT_ONCE = 1000;
const SWEPT_AT_ONCE = 500;
const ENDINGS = ["done", "failed", "denied", "exhausted", "cancelled", "unknown"];

/** Where a blob may be named. */
const NAMING = {
  blob_holds: "hash",
  entries: "events",
  memories: "text",
  memory_deeds: "text",
  pages: "text",
} as const satisfies { [T in Table]?: string };

/** A damaged journal can be pruned too, so this reads entries unchecked. A worker trusts a plan to stay stored. */
async function blobsOf(store: Store, runs: readonly RunRecord[]): Promise<string[]> {
  const hashes = new Set(await store.upkeep.holds(runs.map(({ id }) => id)));
  const mentions = new Mentions((hash) => hashes.add(hash));
  for (const { id, seq } of runs)
    for (let after = 0; after < seq; after += ENTRIES_AT_ONCE)
      for (const { events } of await store.entries(id, after, ENTRIES_AT_ONCE)) mentions.read(events);
  await mentions.follow(store);
  for (const { plan } of runs) hashes.delete(plan);
  return [...hashes];
}

/** Deletes the doomed blobs that nothing names. Those that an interrupted prune left are among them. */
async function sweep(store: Store, signal?: AbortSignal): Promise<Omit<Pruned, "runs">> {
  const dooms = new Map<string, { hash: string; round: string; spared: boolean }>();
  await store.upkeep.dump(["doomed_blobs"], ({ rows }) => {
    for (const [hash, round] of rows as [string, string][]) dooms.set(hash, { hash, round, spared: false });
  });
  const total = { blobs: 0, bytes: 0 };
  if (dooms.size === 0) return total;
  const mentions = new Mentions((hash) => {
    const doom = dooms.get(hash);
    if (doom) doom.spared = true;
  });
  await store.upkeep.dump(Object.keys(NAMING) as Table[], ({ table, rows }) => {
    signal?.throwIfAborted();
    const column = (TABLES[table] as readonly string[]).indexOf(NAMING[table as keyof typeof NAMING]);
    for (const row of rows) mentions.read(String(row[column]));
  });
  await mentions.follow(store, signal);
  for (const all = [...dooms.values()]; all.length > 0; await setImmediate()) {
    const { blobs, bytes } = await store.upkeep.sweep(all.splice(-SWEPT_AT_ONCE));
    total.blobs += blobs;
    total.bytes += bytes;
  }
  return total;
}

/** An expired run stays while a task that it handed on does, so that a cancellation can still reach that task. */
async function countRemovable(store: Store, expiry: Expiry): Promise<number> {
  const expired = await store.upkeep.expired({ ...expiry, limit: Number.MAX_SAFE_INTEGER }, false);
  const removable = new Set<string>();
  for (const { id } of expired.reverse()) {
    const handed = await store.list({ parent: id });
    if (handed.every((task) => hasEnded(task.status) && removable.has(task.id))) removable.add(id);
  }
  return removable.size;
}

/** Removes finished runs by age, and then the blobs that only they used. Workers go on meanwhile. */
export async function prune({ store, machine }: Runs, options: PruneOptions): Promise<Pruned> {
  const settings: Settings = new Settings("prune", "invalid_option");
  settings.only(options, ["olderThan", "workflow", "tenant", "status", "dryRun", "signal"]);
  const { olderThan, dryRun, signal, ...filter } = options;
  const ageMs =
    settings.duration(olderThan, "olderThan") ?? settings.refuse('it needs olderThan, such as "30d".');
  if (filter.status !== undefined && !ENDINGS.includes(filter.status))
    settings.refuse(`only runs that have ended are pruned, so status must be one of: ${ENDINGS.join(", ")}.`);
  const expiry = { ...filter, until: machine.now() - ageMs, limit: RUNS_AT_ONCE };
  if (dryRun) return { runs: await countRemovable(store, expiry), blobs: 0, bytes: 0 };

  let runs = 0;
  for (;;) {
    signal?.throwIfAborted();
    const expired = await store.upkeep.expired(expiry, true);
    if (expired.length === 0) return { runs, ...(await sweep(store, signal)) };
    runs += await store.upkeep.remove(expired, await blobsOf(store, expired), randomUUID());
    await setImmediate();
  }
}
