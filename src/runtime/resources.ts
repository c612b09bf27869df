import type { Holder } from "../ports/ledger.ts";
import type { RunRecord } from "../ports/store.ts";
import type { Runs } from "./runs.ts";

/** How long a worker has to take up a run that falls due. */
const PICK_UP_MS = 2000;

/** A run that was put down until a timer will move again by itself. */
function isResting({ owner, dueAt = 0, status }: RunRecord, now: number): boolean {
  return owner === undefined && status === "running" && dueAt + PICK_UP_MS > now;
}

/** An effect that wants a resource. */
export interface Contender extends Holder {
  resource: string;
  /** The last committed head of its run. */
  head(): string;
  acquired(): void;
  /** The holder cannot move by itself. */
  blocked(heldBy: string): void;
  fail(error: unknown): void;
}

/** One worker's queues for resources. When one comes free, only the first in its queue asks the ledger. */
export class Resources {
  readonly #runs: Runs;
  readonly #queues = new Map<string, Set<Contender>>();
  readonly #byKey = new Map<string, Contender>();
  /** Those whose request is in the ledger. Only that wakes a run which was put down as blocked. */
  readonly #recorded = new WeakSet<Contender>();

  constructor(runs: Runs) {
    this.#runs = runs;
  }

  /** Joins the queue, and gives the function that leaves it. */
  want(contender: Contender): () => void {
    const queue = this.#queues.get(contender.resource) ?? new Set();
    this.#queues.set(contender.resource, queue.add(contender));
    this.#byKey.set(contender.key, contender);
    void this.#ask(contender, [contender]);
    return () => {
      if (this.#byKey.get(contender.key) === contender) this.#byKey.delete(contender.key);
      if (queue.delete(contender) && queue.size === 0) this.#queues.delete(contender.resource);
    };
  }

  /** Tries each queue again. */
  nudge(): void {
    for (const queue of this.#queues.values()) {
      const [first] = queue;
      if (first) void this.#ask(first, queue);
    }
  }

  async #ask(contender: Contender, affected: Iterable<Contender>): Promise<void> {
    try {
      const holder = await this.#runs.store.acquire(contender.resource, contender, contender.head());
      if (!holder) return;
      this.#recorded.add(contender);
      if (holder.key === contender.key) {
        contender.acquired();
        return;
      }
      // Its own answer may have been lost, and nothing else would make it ask again.
      const granted = this.#byKey.get(holder.key);
      if (granted) void this.#ask(granted, [granted]);
      const runs = this.#runs;
      const run = await runs.store.run(holder.run);
      if (!holder.unknown && (!run || runs.isAttended(run) || isResting(run, runs.machine.now()))) return;
      for (const other of affected) {
        if (other.key === holder.key) continue;
        if (this.#recorded.has(other)) other.blocked(holder.run);
        else void this.#ask(other, [other]);
      }
    } catch (error) {
      contender.fail(error);
    }
  }
}
