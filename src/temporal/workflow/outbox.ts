import { proxyActivities } from "@temporalio/workflow";
import type { Event } from "../../core/events.ts";
import type { Activities, Batch, Exported, Log } from "../protocol.ts";

// An export is no attempt, and is safe to repeat. A local activity would be quicker, but it runs before its workflow
// task is in the history, and so could put into the journal what the history never comes to hold.
const { exportLog } = proxyActivities<Activities>({
  startToCloseTimeout: "1m",
  heartbeatTimeout: "5s",
  retry: { initialInterval: "200ms", maximumInterval: "5s" },
});

/** FNV-1a. Only kinds and places count, so that a reworded message does not stop a replay. */
function printOf(print: number, events: Event[]): number {
  let sum = print;
  for (const { type, scope } of events) {
    const text = type + scope;
    for (let index = 0; index < text.length; index++)
      sum = Math.imul(sum ^ text.charCodeAt(index), 0x1000193);
  }
  return sum;
}

/** What has been decided and is not yet known to be in the journal. Batches are counted from the execution's start. */
export class Outbox {
  /** How many batches are known to be in the journal, and the entry that the last of them became. */
  exported = 0;
  seq: number;
  readonly #run: string;
  readonly #stir: () => void;
  #batches: Batch[] = [];
  #print = 0;
  #flushing = false;

  constructor(run: string, seq: number, stir: () => void) {
    this.#run = run;
    this.seq = seq;
    this.#stir = stir;
  }

  get decided(): number {
    return this.exported + this.#batches.length;
  }

  /** Since when a batch has waited with no export under way. */
  get waitingSince(): number {
    return this.#flushing ? Infinity : (this.#batches[0]?.at ?? Infinity);
  }

  get isEmpty(): boolean {
    return this.#batches.length === 0 && !this.#flushing;
  }

  add(at: number, events: Event[]): void {
    if (events.length === 0) return;
    this.#batches.push({ at, events: JSON.stringify(events) });
    this.#print = printOf(this.#print, events);
  }

  /** The length of what is still to be exported of the first `count` batches. */
  lengthUpTo(count: number): number {
    return this.#upTo(count).reduce((length, { events }) => length + events.length, 0);
  }

  /** Has an activity export the first `count` batches. */
  async through<Result extends Exported>(
    count: number,
    send: (log: Log) => Promise<Result>,
  ): Promise<Result> {
    const print = this.#print;
    const result = await send({ run: this.#run, after: this.seq, batches: this.#upTo(count), print });
    // An ordinary error fails the workflow task and not the workflow, which waits for a worker that can replay it.
    if (result.print !== print)
      throw new Error(
        `This version of Keelson decides ${this.#run} otherwise than the one that wrote its history.`,
      );
    if (count > this.exported) {
      this.#batches = this.#batches.slice(count - this.exported);
      this.exported = count;
      this.seq = result.seq;
    }
    return result;
  }

  flush(): void {
    if (this.#flushing || this.#batches.length === 0) return;
    this.#flushing = true;
    void this.through(this.decided, exportLog).then(() => {
      this.#flushing = false;
      this.#stir();
    });
  }

  #upTo(count: number): Batch[] {
    return this.#batches.slice(0, Math.max(0, count - this.exported));
  }
}
