import type { Clock } from "../ports/machine.ts";
import type { Batch, Lease, Store } from "../ports/store.ts";

/** Something with work to commit. Between `prepare` and the answer it must not change its state. */
export interface Writer {
  /** Adds its blobs and at most one change. */
  prepare(batch: Batch): void;
  committed(taken: boolean): void;
  fail(error: unknown): void;
}

/** Group commit: one flush in flight, and all that became ready meanwhile goes into the next. */
export class Committer {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #lease: Lease;
  readonly #syncAll: boolean;
  #ready = new Set<Writer>();
  #flushing = false;

  constructor(store: Store, clock: Clock, lease: Lease, syncAll: boolean) {
    this.#clock = clock;
    this.#store = store;
    this.#lease = lease;
    this.#syncAll = syncAll;
  }

  wake(writer: Writer): void {
    this.#ready.add(writer);
    this.#schedule();
  }

  /** Waiting a moment gathers a batch, and lets timers and I/O in between steps. */
  #schedule(): void {
    if (this.#flushing || this.#ready.size === 0) return;
    this.#flushing = true;
    this.#clock.soon(async () => {
      await this.#flush();
      this.#flushing = false;
      this.#schedule();
    });
  }

  async #flush(): Promise<void> {
    const ready = this.#ready;
    this.#ready = new Set();
    const batch: Batch = { ...this.#lease, blobs: [], changes: [], sync: this.#syncAll };
    const places = new Map<Writer, number | undefined>();
    for (const writer of ready) {
      const place = batch.changes.length;
      try {
        writer.prepare(batch);
        places.set(writer, batch.changes.length > place ? place : undefined);
      } catch (error) {
        writer.fail(error);
      }
    }
    let taken: boolean[] = [];
    try {
      if (batch.changes.length + batch.blobs.length > 0) taken = await this.#store.commit(batch);
    } catch (error) {
      for (const writer of places.keys()) writer.fail(error);
      return;
    }
    for (const [writer, place] of places) {
      try {
        writer.committed(place === undefined || taken[place] === true);
      } catch (error) {
        writer.fail(error);
      }
    }
  }
}
