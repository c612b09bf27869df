import { setImmediate } from "node:timers";
import { Desk } from "../../agent/models/desk.ts";
import { KeelsonError } from "../../core/error.ts";
import type { RuntimeOptions } from "../../create-runtime.ts";
import type { CallSite, ModelDesk } from "../../executor/assignment.ts";
import { officeOf } from "../../mailboxes/office.ts";
import type { Ledger } from "../../ports/ledger.ts";
import type { Machine, Timer } from "../../ports/machine.ts";
import type { ModelChoice } from "../../ports/model.ts";
import type { Store } from "../../ports/store.ts";
import type { Catalog } from "../../runtime/catalog.ts";
import type { Runtime } from "../../runtime/options.ts";
import { SqlHost } from "../../runtime/sql-host.ts";
import { IN_MEMORY } from "../../stores/sqlite/open.ts";
import { SqliteStore } from "../../stores/sqlite/store.ts";
import { Secrets } from "../../values/secrets.ts";
import { Random } from "../random.ts";
import { Watcher } from "./outlook.ts";
import { Timekeeper } from "./timekeeper.ts";

/** Longer than any test can advance the clock, so that a lease ends only with its worker. */
const LEASE_MS = 2 ** 52;
const NO_TIMER: Timer = { cancel: () => {}, restart: () => {}, hold: () => {} };

export interface BenchSettings {
  seed: number;
  runId(count: number): string;
  /** Gives the models to use in place of those that were chosen. */
  models(choice: ModelChoice): ModelChoice;
  report(error: unknown): void;
}

/** One process on a bench. */
export interface Process {
  host: Runtime;
  /** From this call on it can write nothing. Its attempts are then aborted, and its connections closed. */
  kill(): Promise<void>;
}

export function killed(): KeelsonError {
  return new KeelsonError(
    "runtime_closed",
    "The test runtime was closed or restarted. After a restart, carry a run on with resume().",
  );
}

/** A part of the store, whose methods reject once the process has been killed. */
function cutWith<Part extends object>(part: Part, isAlive: () => boolean): Part {
  return new Proxy(part, {
    get: (_, name) => (isAlive() ? Object(part)[name].bind(part) : () => Promise.reject(killed())),
  });
}

/** What outlives a process in a test: an in-memory database, virtual time, and the source of ids. */
export class Bench {
  readonly store: Store & Ledger;
  readonly time: Timekeeper;
  readonly #settings: BenchSettings;
  readonly #watcher: Watcher;
  readonly #random: Random;
  #runs = 0;
  #workers = 0;

  private constructor(store: Store & Ledger, settings: BenchSettings) {
    this.store = store;
    this.#settings = settings;
    this.#watcher = new Watcher(store);
    this.#random = new Random(settings.seed);
    this.time = new Timekeeper(this.#watcher, settings.report);
  }

  static async open(settings: BenchSettings): Promise<Bench> {
    const bench: Bench = new Bench(await SqliteStore.open(IN_MEMORY, () => bench.time.now), settings);
    return bench;
  }

  /** Starts a process. The one before must have been killed. */
  async launch(
    catalog: Catalog,
    options: Omit<RuntimeOptions, "db" | "lease" | "onError">,
  ): Promise<Process> {
    let alive = true;
    const secrets = new Secrets(options.secrets);
    const host = await SqlHost.open(
      this.#line(() => alive),
      {
        ...options,
        machine: this.#machine(() => alive),
        catalog,
        office: officeOf(options.mailboxes ?? {}, catalog),
        secrets,
        leaseMs: LEASE_MS,
        models: await this.#desk(options.model, secrets),
        onError: (error) => alive && this.#settings.report(error),
      },
    );
    const kill = (): Promise<void> => {
      if (alive) this.time.forget();
      alive = false;
      return host.close({ grace: 0 });
    };
    return { host, kill };
  }

  /** The last process must have been killed. */
  async close(): Promise<void> {
    await this.time.stop();
    await this.store.close();
  }

  #machine(isAlive: () => boolean): Machine {
    const { time } = this;
    const worker = `worker_${++this.#workers}`;
    return {
      now: () => time.now,
      elapsed: () => time.now,
      after: (delayMs, fire) => {
        if (isAlive()) return time.after(delayMs, fire);
        // A killed host is closed with no grace, and waits for that.
        if (delayMs === 0) setImmediate(fire);
        return NO_TIMER;
      },
      // The timekeeper polls after each change, and leases need no renewal.
      every: () => NO_TIMER,
      soon: (fire) => time.soon(fire),
      random: () => this.#random.next(),
      newRunId: () => this.#settings.runId(++this.#runs),
      newWorkerId: () => worker,
      isDead: (other) => other !== worker,
    };
  }

  /** A process's line to the database. It tells the timekeeper of each change, and is cut by a kill. */
  #line(isAlive: () => boolean): Store & Ledger {
    const { store, time } = this;
    const changed = (run: string): void => {
      this.#watcher.changed(run);
      time.stir();
    };
    const own: Partial<Store & Ledger> = {
      commit: async (batch) => {
        const taken = await store.commit(batch);
        for (const [index, { run }] of batch.changes.entries()) if (taken[index]) changed(run);
        return taken;
      },
      amend: (run, ...rest) => store.amend(run, ...rest).then(() => changed(run)),
      book: async (limit, gapMs) => {
        const turn = await store.book(limit, gapMs);
        time.booked(turn);
        return turn;
      },
      watch: (poll) => {
        time.poll = poll;
      },
    };
    return new Proxy(store, {
      get: (_, name) => {
        if (name === "close") return async () => {};
        if (name === "memory" || name === "search") return cutWith(store[name], isAlive);
        if (!isAlive()) return () => Promise.reject(killed());
        return Reflect.get(own, name) ?? Reflect.get(store, name)?.bind(store);
      },
    });
  }

  async #desk(usual: ModelChoice | undefined, secrets: Secrets): Promise<ModelDesk> {
    const { models } = this.#settings;
    const desk = await Desk.open(usual === undefined ? usual : models(usual), secrets);
    const watched = (site: CallSite): CallSite => ({
      ...site,
      pace: (limit, gapMs) => this.time.pace(site.context.run, site.pace(limit, gapMs)),
    });
    return {
      usual: (site) => desk.usual(watched(site)),
      other: (choice, site) => desk.other(models(choice), watched(site)),
      forSearch: (site) => desk.forSearch("context" in site ? watched(site as CallSite) : site),
    };
  }
}
