import { Desk } from "../../agent/models/desk.ts";
import { hasEnded } from "../../core/ref.ts";
import type { Workflow } from "../../graph/program.ts";
import { workflow } from "../../graph/workflow.ts";
import { receiptsOf } from "../../mailboxes/receipts.ts";
import type { TraceEvent } from "../../ports/host.ts";
import type { RunRecord } from "../../ports/store.ts";
import { Catalog } from "../../runtime/catalog.ts";
import type { Runtime } from "../../runtime/options.ts";
import { Runs } from "../../runtime/runs.ts";
import { SqlHost } from "../../runtime/sql-host.ts";
import { verify } from "../../runtime/verify.ts";
import { show } from "../../runtime/views.ts";
import { SqliteStore } from "../../stores/sqlite/store.ts";
import { Secrets } from "../../values/secrets.ts";
import { Vault } from "../../values/vault.ts";
import { Random } from "../random.ts";
import { settle, Timeline } from "../timeline.ts";
import { Disk } from "./disk.ts";
import { Outside } from "./outside.ts";
import { People } from "./people.ts";
import { Plans } from "./plans.ts";
import { FAULTS, type Fault, isInjected, Process, type Surroundings } from "./process.ts";

export const RUNS_PER_SEED = 40;
const LEASE_MS = 600;
const CONCURRENCY = 2;
/** Runs start, and faults strike, for this long. */
const STORM_MS = 3000;
/** After that, this is how long runs have to end or to reach someone who will not answer. */
const CALM_MS = 120_000;
/** A bound on timers, so that a host which spins is reported and not waited for. */
const MAX_STEPS = 300_000;

/** What came of one seed. `counts` has runs by status, faults by kind, and events by type. */
export interface Outcome {
  seed: number;
  runs: number;
  problems: { check: string; message: string }[];
  counts: Record<string, number>;
}

/** One database, a few workers on the real SQL host, random workflows, and whatever can go wrong. */
class Simulation implements Surroundings {
  readonly random: Random;
  readonly timeline = new Timeline();
  readonly store: SqliteStore;
  readonly owners = new Map<string, string>();
  readonly knownDead = new Set<string>();
  readonly outcome: Outcome;
  readonly #disk: Disk;
  readonly #outside: Outside;
  readonly #people: People;
  readonly #workflows: Workflow<unknown>[];
  /** Other versions of those, which are served beside them. */
  readonly #versions: Workflow<unknown>[];
  readonly #hosts = new Map<Process, Runtime | undefined>();
  /** Each seed has its own mix, since one fault that is always on can hide another. */
  readonly #faults: Fault[];
  readonly #faultRate: number;
  readonly #hasMailboxes: boolean;
  #ids = 0;
  /** When the storm ended or a workflow's own timer last rang, since those in a row can outlast any calm. */
  #calmSince = STORM_MS;

  constructor(seed: number, disk: Disk) {
    const random = new Random(seed);
    this.random = random;
    this.outcome = { seed, runs: 0, problems: [], counts: {} };
    this.#disk = disk;
    this.store = new SqliteStore(disk, this.timeline.clock().now);
    this.#outside = new Outside(this);
    this.#people = new People(
      this,
      this.#outside,
      () => random.pick([...this.#hosts].filter(([{ isRunning }]) => isRunning))?.[1],
    );
    const plans = new Plans(random, this.#outside);
    this.#workflows = Array.from({ length: 4 }, () => plans.next());
    this.#versions = random.chance(0.15) ? this.#workflows.map((each) => plans.edited(each)) : [];
    if (this.#versions.length > 0) this.#people.versions = [...this.#workflows, ...this.#versions];
    this.#hasMailboxes = random.chance(0.3);
    this.#faults = FAULTS.filter(() => random.chance(0.6));
    this.#faultRate = random.pick([0.004, 0.012, 0.03]);
  }

  readonly complain = (check: string, message: string): void =>
    void this.outcome.problems.push({ check, message });

  nextId(): number {
    return ++this.#ids;
  }

  tempt(process: Process, side: "before" | "after", risk: number): Fault | undefined {
    const { random, timeline } = this;
    if (timeline.elapsed > STORM_MS || !process.isRunning || !random.chance(this.#faultRate * risk))
      return undefined;
    const fault = random.pick<Fault | undefined>(this.#faults);
    if (!fault || fault === (side === "before" ? "lost commit reply" : "busy database")) return undefined;
    if (fault === "stall") {
      process.stalledUntil = timeline.elapsed + random.between(LEASE_MS / 2, LEASE_MS * 4);
    } else if (fault === "clock jump") {
      // A worker that wakes to a clock set back cannot know that it lost its lease. Only the target can fence it.
      const mayGoBack = [...this.#hosts.keys()].every(
        ({ isRunning, delayedCalls }) => isRunning && delayedCalls === 0,
      );
      timeline.origin += random.between(mayGoBack ? -2000 : 0, 2000);
    } else if (fault === "shutdown") {
      const host = this.#hosts.get(process);
      if (host) this.#hosts.set(process, undefined);
      host?.close({ grace: random.between(0, 200) }).then(() => this.#kill(process), this.#report);
    } else if (fault === "crash" || fault === "power loss") {
      // Some strike a moment later, when what was just committed is being acted on.
      const strike = (): void => (fault === "crash" ? this.#kill(process) : this.#cutPower());
      if (random.chance(0.5)) strike();
      else timeline.after(random.between(0, 10), strike);
    }
    this.#count(`fault: ${fault}`);
    return fault;
  }

  async play(): Promise<void> {
    const { random, timeline } = this;
    for (let workers = random.between(2, 3); workers > 0; workers--) this.#boot();
    if (random.chance(0.2)) this.#bootNewerCode();
    for (let run = 0; run < RUNS_PER_SEED; run++)
      this.#people.start(
        random.pick(this.#workflows),
        random.between(0, STORM_MS * 0.7),
        this.#hasMailboxes && random.chance(0.6),
      );
    let nextLook = STORM_MS;
    for (let steps = 0; this.outcome.problems.length === 0; steps++) {
      timeline.step();
      await settle();
      if (timeline.elapsed < nextLook && steps < MAX_STEPS) continue;
      nextLook = timeline.elapsed + 500;
      const [stuck] = await this.#unsettled();
      if (stuck === undefined && this.#people.unstarted === 0) break;
      if (timeline.elapsed > this.#calmSince + CALM_MS || steps >= MAX_STEPS)
        this.complain(
          "progress",
          `${stuck ?? "A run that was asked for"} neither ended nor waits for a stated reason, long after the last fault.`,
        );
    }
    // Whatever was acknowledged must be on the disk by now, and a request still on its way must land.
    for (const process of this.#hosts.keys()) process.alive = false;
    this.#hosts.clear();
    for (const end = timeline.elapsed + 2000; timeline.next <= end; ) timeline.step();
    await this.#audit();
  }

  readonly #report = (error: unknown): void => {
    if (!isInjected(error)) this.complain("no-worker-fails", `A worker failed: ${Object(error).stack}`);
  };

  /** Hears that a task has been admitted. */
  admitted(mailbox: string): void {
    const held = Number(
      this.#disk.value("SELECT count(*) FROM runs WHERE owner IS NOT NULL AND +mailbox = ?", mailbox),
    );
    if (held > CONCURRENCY)
      this.complain("mailbox-concurrency", `${held} tasks of ${mailbox} were in hand at once.`);
  }

  #boot(): void {
    const process = new Process(this);
    this.#open(process, this.#workflows, this.#versions).then(
      (host) => this.#hosts.has(process) && this.#hosts.set(process, host),
      this.#report,
    );
  }

  /** A worker whose workflows have the same names and other shapes. Asked to resume a run, it strands it. */
  #bootNewerCode(): void {
    const { random, timeline } = this;
    const process = new Process(this);
    const opened = this.#open(
      process,
      this.#workflows.map(({ name }) => workflow(name).done(() => "newer")),
    );
    const resumeAny = (): void => {
      const id = random.pick<string | undefined>([...this.#people.told.keys()]);
      if (id && process.isRunning) opened.then((host) => host.resume(id)).catch(this.#report);
    };
    for (let asks = 8; asks > 0; asks--) timeline.after(random.between(0, STORM_MS), resumeAny);
  }

  async #open(process: Process, workflows: Workflow[], versions: Workflow[] = []): Promise<Runtime> {
    const catalog = new Catalog();
    for (const each of [...versions, ...workflows]) catalog.declare(each);
    const secrets = new Secrets(undefined);
    this.#hosts.set(process, undefined);
    const { machine, store } = process;
    const onEvent = (event: TraceEvent): void => {
      if (event.type === "wait.rang") this.#calmSince = Math.max(STORM_MS, this.timeline.elapsed);
      this.#people.notice(event);
    };
    const settings = {
      machine,
      catalog,
      secrets,
      leaseMs: LEASE_MS,
      services: { process },
      onEvent,
      // A worker rightly warns of the tasks that another version of its mailbox was given.
      onError: (error: unknown) => Object(error).code === "workflow_missing" || this.#report(error),
    };
    const queues = workflows.map((each, index) => ({
      name: each.name,
      served: catalog.add(each),
      concurrency: CONCURRENCY,
      gapMs: index === 0 ? 40 : 0,
      weight: index + 1,
    }));
    const office = { queues, receipts: receiptsOf, open: async () => async () => {} };
    const host = await SqlHost.open(store, {
      ...settings,
      office,
      models: await Desk.open(undefined, secrets),
    });
    if (!this.#hasMailboxes) return host;
    await host.work({ slots: 6 }).catch((error: unknown) => {
      // As a process that cannot start does.
      this.#report(error);
      this.#kill(process);
    });
    return host;
  }

  #kill(process: Process): void {
    if (!this.#hosts.delete(process)) return;
    process.alive = false;
    if (this.random.chance(0.6)) this.knownDead.add(process.id);
    this.timeline.after(this.random.between(0, 400), () => this.outcome.runs === 0 && this.#boot());
  }

  #cutPower(): void {
    if (this.#hosts.size === 0) return;
    for (const process of [...this.#hosts.keys()]) this.#kill(process);
    if (this.random.chance(0.2)) this.#disk.flush();
    this.#disk.losePower();
    this.owners.clear();
  }

  #reader(): Runs {
    const vault = new Vault((hash) => this.store.blob(hash), new Secrets(undefined));
    return new Runs(this.store, vault, new Process(this).machine, () => {});
  }

  /** The runs that are neither over nor waiting for someone who will not come. People look in on the rest. */
  async #unsettled(): Promise<string[]> {
    const open = this.#disk.all(
      "SELECT id, status FROM runs WHERE status IN ('queued', 'running', 'waiting')",
    );
    const unsettled: string[] = [];
    const { neglected } = this.#people;
    for (const row of open) {
      const id = String(row.id);
      const { waiting = [] } = row.status === "waiting" ? await show(this.#reader(), id) : {};
      const asks = waiting.some(({ kind }) => kind !== "resource");
      if (asks && !neglected.has(id)) this.#people.visit(id);
      const excused = waiting.every((item) =>
        item.kind === "resource"
          ? neglected.has(item.heldBy) && open.some((other) => other.id === item.heldBy)
          : neglected.has(id),
      );
      if (waiting.length === 0 || !excused) unsettled.push(id);
    }
    return unsettled;
  }

  async #audit(): Promise<void> {
    const runs = this.#reader();
    const records = new Map(
      (await this.store.list({})).map((record): [string, RunRecord] => [record.id, record]),
    );
    for (const id of this.#people.told.keys())
      if (!records.has(id)) this.complain("acknowledged-is-kept", `${id} was acknowledged, and is lost.`);
    for (const [id, record] of records) {
      const events: TraceEvent[] = [];
      const { violations } = await verify(runs, record, {}, (event) => events.push(event));
      for (const { invariant, node, message } of violations)
        this.complain(invariant, `${id}/${node}: ${message}`);
      this.#outside.compare(id, events, "fault: power loss" in this.outcome.counts);
      const { status = record.status, answers = [] } = this.#people.told.get(id) ?? {};
      if (status !== record.status)
        this.complain("shown-is-final", `${id} was shown as ${status}, and is ${record.status}.`);
      for (const by of answers)
        if (!events.some((event) => "by" in event && event.by === by))
          this.complain("acknowledged-is-kept", `An answer to ${id} was acknowledged, and is lost.`);
      if (hasEnded(record.status) && record.owner !== undefined)
        this.complain("lease-released", `${id} has ended, and is still leased.`);
      for (const { type } of events) this.#count(type);
      this.#count(`status: ${record.status}`);
      this.outcome.runs++;
    }
  }

  #count(what: string): void {
    this.outcome.counts[what] = (this.outcome.counts[what] ?? 0) + 1;
  }
}

/** Plays one seed. The same seed always plays the same way. `inspect` is given the database at the end. */
export async function simulate(seed: number, inspect?: (disk: Disk) => void): Promise<Outcome> {
  const disk = await Disk.open();
  try {
    const simulation = new Simulation(seed, disk);
    await simulation.play();
    inspect?.(disk);
    return simulation.outcome;
  } finally {
    disk.close();
  }
}
