import { KeelsonError } from "../core/error.ts";
import type { Claimed } from "../core/events.ts";
import type { Environment } from "../executor/assignment.ts";
import type { Ledger } from "../ports/ledger.ts";
import type { Machine, Timer } from "../ports/machine.ts";
import type { Claim, Lease, RunRecord, Store } from "../ports/store.ts";
import type { Catalog, Served } from "./catalog.ts";
import { Committer } from "./committer.ts";
import { Driver, type Helm, type Station } from "./driver.ts";
import { LateResults } from "./late.ts";
import { Links, type RemoteHost } from "./remote.ts";
import { Replica } from "./replica.ts";
import { Resources } from "./resources.ts";
import type { Runs } from "./runs.ts";

const POLL_MS = 250;
const CLAIMS_AT_ONCE = 100;

export interface WorkerSettings {
  leaseMs: number;
  syncAll: boolean;
  adopt: boolean;
  hostFor(name: string): Promise<RemoteHost>;
  /** Hears of failures that no caller is waiting for. */
  report(error: unknown): void;
}

/** One process's share of the work: the runs that it drives, their leases, and the search for more. */
export class Worker {
  readonly lease: Lease;
  readonly links: Links;
  /** Set while it serves mailboxes: it is called at each poll, and keeps the process alive. */
  serving?: () => Promise<void>;
  readonly #store: Store;
  readonly #machine: Machine;
  readonly #catalog: Catalog;
  readonly #settings: WorkerSettings;
  readonly #station: Station;
  readonly #late: LateResults;
  readonly #drivers = new Map<string, Helm>();
  readonly #awaited = new WeakSet<Helm>();
  readonly #claimedAgain = new WeakSet<Helm>();
  readonly #timers: Timer[];
  #polling?: Promise<void>;
  #nextPoll?: Promise<void>;
  #phase: "open" | "closing" | "closed" = "open";

  constructor(
    store: Store & Ledger,
    runs: Runs,
    catalog: Catalog,
    environment: Environment,
    settings: WorkerSettings,
  ) {
    const { machine } = runs;
    this.#store = store;
    this.#machine = machine;
    this.#catalog = catalog;
    this.#settings = settings;
    this.lease = { worker: machine.newWorkerId(), leaseMs: settings.leaseMs };
    this.#late = new LateResults(runs);
    this.#station = {
      ...this.lease,
      runs,
      environment,
      committer: new Committer(store, machine, this.lease, settings.syncAll),
      resources: new Resources(runs),
      deliver: (run, input, blobs) => {
        if (this.#phase === "closed") return;
        this.#late.add(run, input, blobs);
        void this.#late.save(settings.report);
      },
    };
    const { adopt, report, hostFor } = settings;
    this.links = new Links({ ...this.#station, catalog, adopt, report }, hostFor);
    this.#timers = [
      machine.every(POLL_MS, () => this.#polling ?? this.poll()),
      machine.every(settings.leaseMs / 3, () => this.#renew()),
    ];
    this.#holdProcess();
    store.watch(() => void this.poll());
  }

  /** Whether there are runs that it would take up unasked. */
  get adopts(): boolean {
    return this.#settings.adopt && this.#catalog.shapes.length > 0;
  }

  assertOpen(): void {
    if (this.#phase !== "open") {
      throw new KeelsonError(
        "runtime_closed",
        "The runtime is closed. Unfinished runs are kept, and the next one carries them on.",
      );
    }
  }

  /** Takes charge of a run. The caller gives a new run its first input, and has any other reloaded. */
  drive(replica: Replica, served: Served): Helm {
    const { id } = replica.identity;
    const driver = this.links.own?.drive(replica, served) ?? new Driver(this.#station, replica, served.code);
    this.#catalog.pin(id, served);
    this.#drivers.set(id, driver);
    this.#holdProcess();
    void driver.parted.then((parting) => {
      if (this.#drivers.get(id) === driver) this.#drivers.delete(id);
      this.#holdProcess();
      if (parting.reason === "released" && parting.replica.state.ending) this.#catalog.unpin(id);
      if (parting.reason === "failed" && !this.#awaited.has(driver)) this.#settings.report(parting.error);
      if (parting.reason === "rewound" || (parting.reason !== "failed" && this.#claimedAgain.has(driver)))
        this.#retake(id, served).catch(this.#settings.report);
    });
    return driver;
  }

  /** Waits for something of a driver's. If the driver fails meanwhile, it is the caller who reports it. */
  async heeding<T>(driver: Helm, promise: Promise<T>): Promise<T> {
    this.#awaited.add(driver);
    const value = await promise;
    if (!driver.failed) this.#awaited.delete(driver);
    return value;
  }

  /** The driver of a run, claiming it if that can be done. */
  async take(id: string, served: Served, early: boolean): Promise<Helm | undefined> {
    if (!this.#drivers.has(id))
      await this.#claim({ shapes: [served.shape], limit: 1, run: { id, early } }, served);
    return this.#drivers.get(id);
  }

  /** Drives a run whose lease it has just been given. */
  takeUp(record: RunRecord, served: Served | undefined, claim?: Claimed): Helm | undefined {
    // A worker that stalled past its own lease finds its own runs due. And a claim may follow a release so closely
    // that its answer comes first.
    const present = this.#drivers.get(record.id);
    if (present) this.#claimedAgain.add(present);
    if (!served || present) return undefined;
    const driver = this.drive(new Replica(record, served.plan), served);
    driver.reload(record);
    driver.submit({ input: { type: "resume", claim } });
    if (this.#phase !== "open") driver.leave("now");
    return driver;
  }

  /** Looks for what others have changed or left behind. A look that is under way may have passed the news by. */
  poll(): Promise<void> {
    if (this.#polling) {
      this.#nextPoll ??= this.#polling.then(() => {
        this.#nextPoll = undefined;
        return this.poll();
      });
      return this.#nextPoll;
    }
    this.#polling = Promise.all([this.serving?.(), this.#look().catch(this.#settings.report)]).then(() => {
      this.#polling = undefined;
    });
    return this.#polling;
  }

  /** Lets running attempts finish for up to `graceMs`, then gives up every run. */
  async close(graceMs: number): Promise<void> {
    this.#phase = "closing";
    this.serving = undefined;
    await this.#polling;
    const drivers = [...this.#drivers.values()];
    for (const driver of drivers) driver.leave("when idle");
    const timer = this.#machine.after(graceMs, () => {
      for (const driver of drivers) driver.leave("now");
    });
    await Promise.all([this.links.own?.drain(graceMs), ...drivers.map((driver) => driver.parted)]);
    for (const each of [timer, ...this.#timers]) each.cancel();
    this.#phase = "closed";
    await this.#polling;
    await this.#late.save(this.#settings.report);
    await this.links.close();
  }

  /** A run that is still leased to it would otherwise lie until that lease ended. */
  async #retake(id: string, served: Served): Promise<void> {
    const record = this.#phase === "open" ? await this.#store.run(id) : undefined;
    if (record?.owner === this.lease.worker && this.#phase === "open")
      this.takeUp(record, served.shape === record.shape ? served : this.#catalog.codeFor(record));
  }

  /** An idle worker does not keep the process alive. */
  #holdProcess(): void {
    const [timer] = this.#timers;
    if (this.#drivers.size > 0 || this.serving) timer?.hold(true);
    else for (const each of this.#timers) each.hold(false);
  }

  async #renew(): Promise<void> {
    if (this.#drivers.size > 0)
      await this.#store.renew(this.lease, [...this.#drivers.keys()]).catch(this.#settings.report);
  }

  async #look(): Promise<void> {
    if (this.#phase === "closed") return;
    if (this.#drivers.size > 0) {
      const known = Array.from(this.#drivers, ([id, driver]) => ({ id, driver, stored: driver.stored }));
      const owned = new Map(
        (await this.#store.list({ owner: this.lease.worker })).map(({ id, head }) => [id, head]),
      );
      for (const { id, driver, stored } of known) {
        // One that has committed meanwhile was fenced by that commit.
        if (stored.seq > 0 && driver.stored === stored && owned.get(id) !== stored.head) driver.reload();
      }
      this.#station.resources.nudge();
    }
    await this.#late.save(this.#settings.report);
    this.#holdProcess();
    if (this.adopts && this.#catalog.hasRuns)
      await this.#claim({ shapes: this.#catalog.shapes, limit: CLAIMS_AT_ONCE });
  }

  async #claim(wanted: Pick<Claim, "shapes" | "limit" | "run">, served?: Served): Promise<void> {
    if (this.#phase !== "open" || (this.#catalog.host !== undefined && !this.links.own)) return;
    const dead = (await this.#store.owners()).filter(this.#machine.isDead);
    for (const record of await this.#store.claim({ ...this.lease, ...wanted, dead }))
      this.takeUp(record, served ?? this.#catalog.codeFor(record));
  }
}
