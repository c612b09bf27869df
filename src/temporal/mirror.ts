import { apply } from "../core/apply.ts";
import { KeelsonError } from "../core/error.ts";
import type { Event } from "../core/events.ts";
import type { Input } from "../core/inputs.ts";
import type { Plan } from "../core/plan.ts";
import type { Change, Entry, RunRecord } from "../ports/store.ts";
import { bareShapeOf, hostOf, shapeOn } from "../runtime/catalog.ts";
import { entriesOf, type Position } from "../runtime/journal.ts";
import type { Replica } from "../runtime/replica.ts";
import type { Runs } from "../runtime/runs.ts";
import type { Blob } from "../values/vault.ts";
import type { Batch, Log } from "./protocol.ts";

const EVERY_ENTRY = 2 ** 31 - 1;

/** Emitted chunks change no state, and are the only entries that do not come from the history. */
export function isFromHistory({ events }: Entry): boolean {
  return !events.startsWith('[{"type":"attempt.emitted"');
}

const shapes = new WeakMap<Plan, string>();

/** A replica's identity was read when it was loaded, and a migration may have come since. */
export function presentShape({ identity, state: { plan } }: Replica): string {
  if (!plan) return identity.shape;
  const shape = shapes.get(plan) ?? shapeOn(hostOf(identity), bareShapeOf(plan));
  shapes.set(plan, shape);
  return shape;
}

/** One process's copy of a run, kept from the journal, and its way of writing there. It does one thing at a time. */
export class Mirror {
  replica: Replica;
  /** Where the journal is known to stand. The replica is ahead of that while an entry is being written. */
  stored: Position;
  /** Each hears of the entries by which the replica has moved. */
  readonly watchers = new Set<(entries: Entry[]) => void>();
  readonly #runs: Runs;
  readonly #record: RunRecord;
  #news: Entry[] = [];
  #queue: Promise<unknown> = Promise.resolve();
  #spoilt = false;
  #emitted: { input: Input; blobs: Blob[] }[] = [];

  constructor(runs: Runs, record: RunRecord, replica: Replica) {
    this.#runs = runs;
    this.#record = record;
    this.replica = replica;
    this.stored = replica.position;
  }

  /** Runs a job while nothing else moves the replica. */
  inTurn<T>(job: () => Promise<T>): Promise<T> {
    const done = this.#queue.then(async () => {
      try {
        if (this.#spoilt) await this.#reload();
        return await job();
      } finally {
        this.#spoilt ||= this.replica.position.head !== this.stored.head || this.replica.events.length > 0;
        if (!this.#spoilt) this.#tellWatchers();
      }
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  /** Catches up with what other processes have written. */
  follow(): Promise<void> {
    return this.inTurn(async () => this.#absorb(await this.#entriesAfter(this.stored.seq)));
  }

  /** Writes those of a log's batches that no one has yet, and gives the entry that the last became. */
  export({ after, batches }: Log): Promise<number> {
    return this.inTurn(async () => {
      const entries = await this.#entriesAfter(Math.min(after, this.stored.seq));
      this.#absorb(entries);
      if (this.stored.seq < after) throw this.#diverged(`it ends before entry ${after}`);
      const written = entries.filter((entry) => entry.seq > after && isFromHistory(entry));
      let seq = after;
      for (const [index, batch] of batches.entries()) {
        const entry = written[index] ?? (await this.#append(batch, seq));
        if (entry.at !== batch.at) throw this.#diverged(`entry ${entry.seq} is another`);
        seq = entry.seq;
      }
      return seq;
    });
  }

  /** Journals an attempt's chunks, unless the journal shows that it has ended. */
  emit(input: Input, blobs: Blob[]): Promise<void> {
    this.#emitted.push({ input, blobs });
    return this.inTurn(async () => {
      const emitted = this.#emitted.splice(0);
      if (emitted.length === 0) return;
      const all = emitted.flatMap((each) => each.blobs);
      await this.#amend(this.stored.seq, all, () => {
        const now = this.#runs.machine.now();
        for (const each of emitted) this.replica.decide(each.input, now);
        return now;
      });
    });
  }

  async #append({ at, events }: Batch, after: number): Promise<Entry> {
    let found: Entry | undefined;
    const added = await this.#amend(after, [], (newer) => {
      found = newer.find(isFromHistory);
      for (const event of found ? [] : (JSON.parse(events) as Event[])) {
        apply(this.replica.plan, this.replica.state, event);
        this.replica.events.push(event);
      }
      return at;
    });
    return (found ?? added) as Entry;
  }

  /** `decide` adds events to the replica while the run is locked, and gives their time. */
  async #amend(after: number, blobs: Blob[], decide: (newer: Entry[]) => number): Promise<Entry | undefined> {
    let change: Change | undefined;
    await this.#runs.store.amend(this.#record.id, after, blobs, (newer) => {
      this.#absorb(newer);
      const at = decide(newer);
      change = this.replica.events.length > 0 ? this.replica.seal(at, true) : undefined;
      return change;
    });
    this.stored = this.replica.position;
    if (change?.entry) this.#news.push(change.entry);
    this.#runs.announce(change);
    return change?.entry;
  }

  #entriesAfter(seq: number): Promise<Entry[]> {
    return this.#runs.store.entries(this.#record.id, seq, EVERY_ENTRY);
  }

  #absorb(entries: Entry[]): void {
    for (const entry of entries) {
      if (entry.seq <= this.stored.seq) continue;
      this.replica.absorb(entry);
      this.stored = this.replica.position;
      this.#news.push(entry);
    }
  }

  /** After a write that failed, the state may be ahead of the journal. */
  async #reload(): Promise<void> {
    const replica = await this.#runs.load(this.#record);
    const missed: Entry[] = [];
    for await (const entry of entriesOf(this.#runs.store, this.#record, this.stored))
      if (entry.seq <= replica.position.seq) missed.push(entry);
    this.#news = [...this.#news, ...missed];
    this.replica = replica;
    this.stored = replica.position;
    this.#spoilt = false;
  }

  #tellWatchers(): void {
    const news = this.#news.splice(0);
    if (news.length > 0) for (const watcher of [...this.watchers]) watcher(news);
  }

  #diverged(how: string): KeelsonError {
    const message = `The journal of ${this.#record.id} is not the one that its Temporal history wrote: ${how}. Was the database restored from a backup?`;
    return new KeelsonError("database_corrupt", message);
  }
}

/** A mirror that no one has watched or asked for in this long is dropped. */
const KEEP_MS = 10_000;

/** The mirrors of one process. Each is kept for a while, so that a run is not loaded anew for every step. */
export class Mirrors {
  readonly #runs: Runs;
  readonly #kept = new Map<string, { loading: Promise<Mirror>; mirror?: Mirror; usedAt: number }>();

  constructor(runs: Runs) {
    this.#runs = runs;
  }

  async of(run: string): Promise<Mirror> {
    const kept = this.#kept.get(run) ?? { loading: this.#load(run), usedAt: 0 };
    this.#kept.set(run, kept);
    try {
      kept.mirror = await kept.loading;
    } catch (error) {
      this.#kept.delete(run);
      throw error;
    }
    kept.usedAt = this.#runs.machine.elapsed();
    return kept.mirror;
  }

  sweep(): void {
    const now = this.#runs.machine.elapsed();
    for (const [run, kept] of this.#kept) {
      if (!kept.mirror || kept.mirror.watchers.size > 0) kept.usedAt = now;
      else if (kept.mirror.replica.state.ending || now - kept.usedAt > KEEP_MS) this.#kept.delete(run);
    }
  }

  async #load(run: string): Promise<Mirror> {
    const record = await this.#runs.record(run);
    return new Mirror(this.#runs, record, await this.#runs.load(record));
  }
}
