import type { Claimed } from "../core/events.ts";
import type { Timer } from "../ports/machine.ts";
import type { Admitted } from "../ports/store.ts";
import type { Queue } from "./queues.ts";
import type { Runs } from "./runs.ts";
import type { Worker } from "./worker.ts";

/** A task that waited less than this was picked up at once, and needs no explaining. */
const PROMPT_MS = 100;
/** Each costs the database some work under the mailbox's lock. */
const MOST_AT_ONCE = 32;

interface Lane {
  queue: Queue;
  /** Grows by less for a heavier mailbox, and the lowest is served next. */
  turn: number;
  /** The last thing that held its tasks back. */
  held?: { why: string; at: number };
}

/** Fills one process's slots from the mailboxes that it serves, by rule and in proportion to their weights. */
export class Dispatcher {
  readonly #runs: Runs;
  readonly #worker: Worker;
  readonly #lanes: Lane[];
  readonly #slots: number;
  readonly #report: (error: unknown) => void;
  readonly #since: number;
  readonly #held = new Set<Promise<unknown>>();
  #dead = { workers: [] as string[], at: -Infinity };
  #turn = 0;
  #filling?: Promise<void>;
  #again = false;
  #timer?: Timer;
  #stopped = false;

  constructor(
    runs: Runs,
    worker: Worker,
    queues: readonly Queue[],
    slots: number,
    report: (error: unknown) => void,
  ) {
    this.#runs = runs;
    this.#worker = worker;
    this.#lanes = queues.map((queue) => ({ queue, turn: 0 }));
    this.#slots = slots;
    this.#report = report;
    this.#since = runs.machine.now();
  }

  /** Takes what it can now. A call that comes meanwhile makes it look once more. */
  fill(): Promise<void> {
    this.#again = true;
    this.#filling ??= this.#fillWhileAsked()
      .catch(this.#report)
      .finally(() => {
        this.#filling = undefined;
      });
    return this.#filling;
  }

  /** Takes no more, and resolves when the tasks in hand have ended or been put down. */
  async drain(): Promise<void> {
    this.#stopped = true;
    await this.#filling;
    this.#timer?.cancel();
    await Promise.all(this.#held);
  }

  async #fillWhileAsked(): Promise<void> {
    const { store, machine } = this.#runs;
    while (this.#again && !this.#stopped) {
      this.#again = false;
      const names = this.#lanes.map(({ queue }) => queue.name);
      const stirring = new Set(await store.stirring(names, this.#worker.lease.worker));
      const dead = stirring.size > 0 ? await this.#deadWorkers() : [];
      let wakeAt = Infinity;
      for (
        let open = this.#lanes.filter(({ queue }) => stirring.has(queue.name));
        open.length > 0 && !this.#stopped;
      ) {
        if (this.#held.size >= this.#slots) {
          const why = `every one of its worker's ${this.#slots} slots was in use`;
          for (const lane of open) lane.held = { why, at: machine.now() };
          break;
        }
        const lane = open.reduce((next, other) => (other.turn < next.turn ? other : next));
        const { name: mailbox, served, concurrency, gapMs } = lane.queue;
        const limit = gapMs > 0 ? 1 : this.#shareOf(lane, open);
        const { tasks, held } = await store.admit({
          ...this.#worker.lease,
          mailbox,
          shape: served.shape,
          dead,
          concurrency,
          gapMs,
          limit,
        });
        for (const task of tasks) this.#take(lane, task);
        if (tasks.length === limit) continue;
        open = open.filter((other) => other !== lane);
        if (!held) continue;
        wakeAt = Math.min(wakeAt, held.until ?? Infinity);
        const why =
          held.until === undefined
            ? `its mailbox was at its concurrency of ${concurrency}`
            : "its mailbox was at its rate limit";
        lane.held = { why, at: machine.now() };
      }
      this.#timer?.cancel();
      if (wakeAt < Infinity) this.#timer = machine.after(wakeAt - machine.now(), () => void this.fill());
    }
  }

  /** How many of the free slots a mailbox may fill in one go, so that those beside it are left theirs. */
  #shareOf({ queue }: Lane, open: Lane[]): number {
    const weights = open.reduce((total, lane) => total + lane.queue.weight, 0);
    return Math.max(
      1,
      Math.min(MOST_AT_ONCE, Math.floor(((this.#slots - this.#held.size) * queue.weight) / weights)),
    );
  }

  /** A busy worker need not ask for each task. */
  async #deadWorkers(): Promise<string[]> {
    const { store, machine } = this.#runs;
    if (machine.elapsed() - this.#dead.at >= PROMPT_MS)
      this.#dead = { workers: (await store.owners()).filter(machine.isDead), at: machine.elapsed() };
    return this.#dead.workers;
  }

  #take(lane: Lane, admitted: Admitted): void {
    // A mailbox that has been idle has saved up no turns.
    this.#turn = Math.max(this.#turn, lane.turn);
    lane.turn = this.#turn + 1 / lane.queue.weight;
    const driver = this.#worker.takeUp(admitted.record, lane.queue.served, this.#claimOf(lane, admitted));
    if (!driver) return;
    const held = driver.parted.then(({ reason }) => {
      this.#held.delete(held);
      // After a failure of the database, the next poll is soon enough.
      if (reason !== "failed") void this.fill();
    });
    this.#held.add(held);
  }

  #claimOf({ held }: Lane, { dueSince, orphaned }: Admitted): Claimed {
    const { worker } = this.#worker.lease;
    const claim = { worker, dueSince };
    if (orphaned) return { ...claim, delay: "the worker that had it died or stalled" };
    if (this.#runs.machine.now() - dueSince < PROMPT_MS) return claim;
    if (held && held.at >= dueSince) return { ...claim, delay: held.why, limited: true };
    if (this.#since > dueSince) return { ...claim, delay: "this process had not yet started serving" };
    return { ...claim, delay: "its worker was busy, or found it only by polling" };
  }
}
