import { KeelsonError, messageOf } from "../core/error.ts";
import { hasEnded, type Json } from "../core/ref.ts";
import type { Waiting } from "../ports/host.ts";
import type { Timer } from "../ports/machine.ts";
import type { Counter } from "../runtime/post-office.ts";
import { sha256 } from "../values/digest.ts";
import { receiptsOf } from "./receipts.ts";
import type { ItemResult, ReadRequest, TaskSource } from "./source.ts";

/** How many of a source's tasks may be queued or running. Reading goes on when half of them have ended. */
const WINDOW = 200;
const IDLE_MS = 1000;
const BUSY_MS = 100;
const HOLD_MS = 15_000;
const MAX_TOLD = 5;
const MAX_KEY_LENGTH = 512;

/** A task of the source that has not been reported as ended. `told` is when it last changed, if it waits. */
interface Open {
  id: string;
  run: string;
  told?: number;
}

/** What is stored of a source: who reads it, how far they have got, and what is still to be reported. */
interface Place {
  owner?: string;
  until: number;
  cursor?: Json;
  open: Open[];
}

function reasonFor(waiting: Waiting): string {
  if (waiting.kind === "review") return waiting.preview?.split("\n", 1)[0] ?? "It waits for a review.";
  if (waiting.kind === "effect") return `Its outcome is unknown. ${waiting.reason}`;
  return waiting.kind === "budget" ? waiting.reason : `It waits for a ${waiting.kind}.`;
}

/** Moves one source's items into its mailbox, and their results back. Of all processes, one does so at a time. */
export class Feeder {
  readonly #counter: Counter;
  readonly #mailbox: string;
  readonly #source: TaskSource;
  readonly #schema: ReadRequest["schema"];
  readonly #book: string;
  #version = 0;
  #readAt = 0;
  #waitersAt = 0;
  #complaint = "";
  #timer?: Timer;
  #turn?: Promise<void>;
  #stopped = false;

  constructor(counter: Counter, mailbox: string, source: TaskSource, schema: ReadRequest["schema"]) {
    this.#counter = counter;
    this.#mailbox = mailbox;
    this.#source = source;
    this.#schema = schema;
    this.#book = `source ${mailbox} ${source.name}`;
    this.#again(0);
  }

  /** Reports what has ended, and lets another process take over at once. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#timer?.cancel();
    await this.#turn;
    try {
      const place = await this.#load();
      if (place.owner === this.#counter.worker)
        await this.#save({ ...place, open: await this.#tell(place.open), owner: undefined });
    } catch (error) {
      this.#complain(error);
    }
  }

  #again(delayMs: number): void {
    if (this.#stopped) return;
    this.#timer = this.#counter.machine.after(delayMs, () => {
      this.#turn = this.#feed().then(
        (nextMs) => {
          this.#complaint = "";
          this.#again(nextMs);
        },
        (error: unknown) => {
          this.#complain(error);
          this.#again(IDLE_MS);
        },
      );
    });
  }

  #complain(error: unknown): void {
    const message = `The source ${this.#source.name} of "${this.#mailbox}": ${messageOf(error)}`;
    if (message !== this.#complaint) this.#counter.report(new Error(message, { cause: error }));
    this.#complaint = message;
  }

  /** One turn. It says how long to wait before the next. */
  async #feed(): Promise<number> {
    const { machine, worker } = this.#counter;
    let place = await this.#load();
    const { owner, until } = place;
    if (owner !== worker && owner !== undefined && until > machine.now() && !machine.isDead(owner))
      return IDLE_MS;
    if (owner !== worker || until - machine.now() < HOLD_MS / 2) {
      place = { ...place, owner: worker, until: machine.now() + HOLD_MS };
      if (!(await this.#save(place))) return IDLE_MS;
    }
    const open = await this.#tell(place.open);
    if (JSON.stringify(open) !== JSON.stringify(place.open)) {
      place = { ...place, open };
      if (!(await this.#save(place))) return IDLE_MS;
    }
    const active = open.filter(({ told }) => told === undefined).length;
    if (active <= WINDOW / 2 && machine.now() >= this.#readAt && (await this.#read(place, WINDOW - active)))
      return 0;
    return active > 0 ? BUSY_MS : Math.max(0, Math.min(IDLE_MS, this.#readAt - machine.now()));
  }

  /** Says whether there may be more at once. The cursor moves only once all that it passes is stored or reported. */
  async #read(place: Place, limit: number): Promise<boolean> {
    const { machine, submitAll } = this.#counter;
    const { name } = this.#source;
    const { items, cursor, nextAt } = await this.#source.read({
      cursor: place.cursor,
      limit,
      now: machine.now(),
      schema: this.#schema,
    });
    const tasks = items.filter((item) => "input" in item);
    const keyOf = (key: string): string => (key.length > MAX_KEY_LENGTH ? sha256(key) : key);
    const submitted = await submitAll(
      this.#mailbox,
      tasks.map(({ id, input }) => ({ input, key: keyOf(`${name}:${id}`) })),
    );
    const aside = items.flatMap((item) => ("problem" in item ? { id: item.id, reason: item.problem } : []));
    const open = [...place.open];
    const known = new Set(open.map(({ run }) => run));
    for (const [index, task] of submitted.entries()) {
      const { id } = tasks[index] as { id: string };
      if (task instanceof KeelsonError)
        aside.push({
          id,
          reason:
            task.code === "key_conflict"
              ? `The id "${id}" is repeated or was edited: it has already been taken, with other values. Give this one a new id to run it.`
              : task.message,
        });
      // A task that exists may be from a read whose cursor was never stored, and so not yet reported.
      else if (!known.has(task.id)) open.push({ id, run: task.id });
    }
    if (aside[0]) {
      await this.#source.report?.(aside.map((item) => ({ ...item, status: "set aside", attempts: 0 })));
      // Without a report, this is all that anyone hears of them.
      for (const { reason } of this.#source.report ? aside.slice(0, MAX_TOLD) : aside)
        this.#complain(`an item was set aside: ${reason}`);
      if (this.#source.report && aside.length > MAX_TOLD)
        this.#complain(`${aside.length - MAX_TOLD} more were set aside, and are in its results.`);
    }
    const moved = JSON.stringify(cursor) !== JSON.stringify(place.cursor);
    if (moved || items.length > 0) await this.#save({ ...place, cursor, open }, items.length > 0);
    this.#readAt = items.length > 0 ? 0 : (nextAt ?? machine.now() + IDLE_MS);
    return this.#readAt <= machine.now();
  }

  /** Reports the tasks that have ended or begun to wait, and gives those that are still open. */
  async #tell(open: readonly Open[]): Promise<Open[]> {
    const { host, machine } = this.#counter;
    // There may be any number that wait, and a person is in no hurry.
    const looksAtWaiters = this.#stopped || machine.now() >= this.#waitersAt;
    if (looksAtWaiters) this.#waitersAt = machine.now() + Math.max(IDLE_MS, open.length);
    const results: ItemResult[] = [];
    const remaining: Open[] = [];
    for (const task of open) {
      const run = task.told === undefined || looksAtWaiters ? await host.summary(task.run) : undefined;
      const isNews =
        run &&
        !run.pruned &&
        (hasEnded(run.status) || (run.status === "waiting" && run.updatedAt !== task.told));
      const result = isNews && this.#source.report ? await this.#resultOf(task) : undefined;
      if (result) results.push(result);
      if (!run || !hasEnded(run.status)) remaining.push(isNews ? { ...task, told: run.updatedAt } : task);
    }
    if (results.length > 0) await this.#source.report?.(results);
    return remaining;
  }

  async #resultOf({ id, run }: Open): Promise<ItemResult | undefined> {
    const { host } = this.#counter;
    const { status, output, error, waiting } = await host.show(run);
    if (status === "queued" || status === "running") return undefined;
    const { attempts } = await receiptsOf(host, run);
    const [queued, claimed, reported, verified] = (
      ["queued", "claimed", "reported", "verified"] as const
    ).map((wanted) => attempts.at(-1)?.receipts.find(({ state }) => state === wanted));
    const times = {
      queuedAt: queued?.at,
      claimedAt: claimed?.at,
      reportedAt: reported?.at,
      verifiedAt: verified?.at,
    };
    const reason = error?.message ?? (waiting[0] && reasonFor(waiting[0]));
    return { id, status, run, reason, output, attempts: attempts.length, worker: claimed?.worker, ...times };
  }

  async #load(): Promise<Place> {
    const page = await this.#counter.ledger.page(this.#book);
    this.#version = page?.version ?? 0;
    return page ? JSON.parse(page.text) : { until: 0, open: [] };
  }

  /** False if another process has written meanwhile. */
  async #save(place: Place, sync = false): Promise<boolean> {
    const page = { version: this.#version + 1, text: JSON.stringify(place) };
    const saved = await this.#counter.ledger.turnPage(this.#book, page, { keep: 1, sync });
    if (saved) this.#version++;
    return saved;
  }
}
