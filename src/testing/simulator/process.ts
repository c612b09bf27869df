import { KeelsonError } from "../../core/error.ts";
import type { Ledger } from "../../ports/ledger.ts";
import type { Machine } from "../../ports/machine.ts";
import type { Batch, Store } from "../../ports/store.ts";
import type { Random } from "../random.ts";
import type { Timeline } from "../timeline.ts";

export const FAULTS = [
  "crash",
  "stall",
  "shutdown",
  "busy database",
  "lost commit reply",
  "clock jump",
  "power loss",
] as const;
export type Fault = (typeof FAULTS)[number];

/** What a process needs of the simulation around it. */
export interface Surroundings {
  readonly random: Random;
  readonly timeline: Timeline;
  readonly store: Store & Ledger;
  /** Who last claimed each run. */
  readonly owners: Map<string, string>;
  /** The dead workers that others can tell are dead. The rest must be waited out. */
  readonly knownDead: Set<string>;
  /** Rolls the dice beside a write, and may strike this process or all of them. `risk` multiplies the odds. */
  tempt(process: Process, side: "before" | "after", risk: number): Fault | undefined;
  complain(check: string, message: string): void;
  admitted(mailbox: string): void;
  nextId(): number;
}

const INJECTED = "The simulator broke this call.";

export function isInjected(error: unknown): boolean {
  return Object(error).message === INJECTED;
}

/** The commit that permits a send is one in many, and the one beside which a fault can do most harm. */
function riskOf({ changes }: Batch): number {
  return changes.some(({ entry }) => entry?.events.includes('"effect.sending"')) ? 6 : 1;
}

/** One simulated process: its clock and its line to the database, both of which stop when it stalls or dies. */
export class Process {
  readonly id: string;
  readonly machine: Machine;
  readonly store: Store & Ledger;
  alive = true;
  stalledUntil = 0;
  /** How many of its calls a slow database is holding up. */
  delayedCalls = 0;
  readonly #around: Surroundings;

  constructor(around: Surroundings) {
    const { random, timeline, store, owners, knownDead } = around;
    this.#around = around;
    this.id = `worker-${around.nextId()}`;
    const deliver = (fire: () => void): void => {
      if (!this.alive) return;
      if (this.stalledUntil <= timeline.elapsed) fire();
      else timeline.after(this.stalledUntil - timeline.elapsed, () => deliver(fire));
    };
    this.machine = {
      ...timeline.clock(deliver),
      random: () => random.next(),
      newRunId: () => `run_${around.nextId()}`,
      newWorkerId: () => this.id,
      isDead: (worker) => knownDead.has(worker),
    };
    const read =
      <Args extends unknown[], T>(call: (...args: Args) => Promise<T>, risk?: (...args: Args) => number) =>
      (...args: Args): Promise<T> =>
        this.#call(() => call.apply(store, args), risk?.(...args));
    const { memory } = store;
    this.store = {
      // No simulated plan searches, and nothing is pruned.
      search: store.search,
      upkeep: store.upkeep,
      memory: {
        get: read(memory.get.bind(memory)),
        list: read(memory.list.bind(memory)),
        change: read(memory.change.bind(memory)),
      },
      commit: read(async (batch) => {
        const taken = await store.commit(batch);
        for (const [index, { run, create }] of batch.changes.entries()) {
          if (create) owners.set(run, this.id);
          if (taken[index] && (owners.get(run) ?? this.id) !== this.id)
            around.complain("fenced", `${this.id} advanced ${run}, which ${owners.get(run)} had taken over.`);
        }
        return taken;
      }, riskOf),
      claim: read(async (claim) => {
        const records = await store.claim(claim);
        for (const { id } of records) owners.set(id, this.id);
        return records;
      }),
      admit: read(async (admission) => {
        const found = await store.admit(admission);
        for (const { record } of found.tasks) owners.set(record.id, this.id);
        if (found.tasks.length > 0) around.admitted(admission.mailbox);
        return found;
      }),
      stirring: read(store.stirring),
      backlog: read(store.backlog),
      page: read(store.page),
      turnPage: read(store.turnPage),
      amend: read(store.amend, () => 1),
      acquire: read(store.acquire, () => 1),
      holder: read(store.holder),
      renew: read(store.renew),
      owners: read(store.owners),
      run: read(store.run),
      list: read(store.list),
      entries: read(store.entries),
      snapshot: read(store.snapshot),
      blob: read(store.blob),
      book: read(store.book),
      holdOff: read(store.holdOff),
      watch: () => {},
      close: async () => {},
    };
  }

  get isRunning(): boolean {
    return this.alive && this.stalledUntil <= this.#around.timeline.elapsed;
  }

  /** Waits as this process would: longer if it stalls, and for ever if it dies. */
  wait(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.machine.after(delayMs, resolve));
  }

  async #delay(): Promise<void> {
    this.delayedCalls++;
    await this.wait(this.#around.random.between(0, 20));
    this.delayedCalls--;
  }

  /** Only a write has a `risk`. */
  async #call<T>(work: () => Promise<T>, risk?: number): Promise<T> {
    const { random } = this.#around;
    const before = risk ? this.#around.tempt(this, "before", risk) : undefined;
    // A slow database lets other things happen between a question and its answer.
    if (!this.isRunning || random.chance(0.04)) await this.#delay();
    if (before === "busy database") throw new KeelsonError("database_busy", INJECTED);
    const result = await work();
    const after = risk ? this.#around.tempt(this, "after", risk) : undefined;
    if (!this.isRunning || random.chance(0.04)) await this.#delay();
    if (after === "lost commit reply") throw new KeelsonError("database_unavailable", INJECTED);
    return result;
  }
}
