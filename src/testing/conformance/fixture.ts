import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Ledger } from "../../ports/ledger.ts";
import type { Batch, Change, Claim, Lease, RunIdentity, RunRecord, Store } from "../../ports/store.ts";
import { entryAfter, genesis } from "../../runtime/journal.ts";
import { sha256 } from "../../values/digest.ts";

export type WholeStore = Store & Ledger;
export type Checks = Readonly<Record<string, (fixture: Fixture) => Promise<void>>>;

export const FIRST: Lease = { worker: "first", leaseMs: 600_000 };
export const SECOND: Lease = { worker: "second", leaseMs: 600_000 };
export const SHAPE = "shape";
/** Text that a database, its driver or its collation may be tempted to change. */
export const AWKWARD = ` 'a' "b" \\u0000 \\ %_ $1 ? {x,y} NULL é e\u0301 😀\n`;
/** A release of a run that needs a worker at once. */
export const DUE = { release: { dueAt: 0 } };

export function idsOf(records: readonly { id: string }[]): string[] {
  return records.map(({ id }) => id);
}

/** Asks until the answer is true, for what only time brings about. */
export async function eventually(what: string, holds: () => Promise<boolean> | boolean): Promise<void> {
  for (const deadline = Date.now() + 5000; !(await holds()); await sleep(10))
    assert.ok(Date.now() < deadline, `It never happened that ${what}.`);
}

/** The first change of a run. */
export function creation(
  id: string,
  identity: Partial<RunIdentity> = {},
  more: Partial<Change> = {},
): Change {
  const create = { id, workflow: "flow", plan: sha256("plan"), shape: SHAPE, createdAt: 1000, ...identity };
  const start = genesis(create);
  const entry = entryAfter(start, 1000, "[]");
  return { run: id, after: start.head, entry, status: "running", effects: [], create, ...more };
}

/** The change that follows another. */
export function next(last: Change, more: Partial<Change> = {}, events = "[]"): Change {
  const { seq, hash: head, at } = last.entry ?? assert.fail("Only a change with an entry can be followed.");
  const entry = entryAfter({ seq, head }, at + 1, events);
  return { run: last.run, after: head, entry, status: "running", effects: [], ...more };
}

/** One empty database, reached through two connections, as two processes would. */
export class Fixture {
  readonly store: WholeStore;
  readonly other: WholeStore;

  constructor(store: WholeStore, other: WholeStore) {
    this.store = store;
    this.other = other;
  }

  now(): number {
    return this.store.now?.() ?? Date.now();
  }

  commit(changes: Change[], more: Partial<Batch> = {}): Promise<boolean[]> {
    return this.store.commit({ ...FIRST, blobs: [], sync: false, changes, ...more });
  }

  /** Commits a change that must be taken. */
  async take(change: Change, more: Partial<Batch> = {}): Promise<Change> {
    assert.deepEqual(await this.commit([change], more), [true]);
    return change;
  }

  async record(id: string): Promise<RunRecord> {
    return (await this.other.run(id)) ?? assert.fail(`The run ${id} is not there.`);
  }

  async claim(more: Partial<Claim> = {}, store = this.other): Promise<string[]> {
    return idsOf(await store.claim({ ...SECOND, shapes: [SHAPE], limit: 100, dead: [], ...more })).sort();
  }

  /** Does something so many times at once, over both connections. */
  race<Result>(times: number, act: (store: WholeStore, index: number) => Promise<Result>): Promise<Result[]> {
    return Promise.all(
      Array.from({ length: times }, (_, index) => act(index % 2 ? this.store : this.other, index)),
    );
  }
}
