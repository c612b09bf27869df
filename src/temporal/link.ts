import type { Input } from "../core/inputs.ts";
import { sleep, within } from "../executor/sleep.ts";
import type { Served } from "../runtime/catalog.ts";
import type { Helm } from "../runtime/driver.ts";
import type { Base, Link } from "../runtime/remote.ts";
import type { Replica } from "../runtime/replica.ts";
import type { Amended } from "../runtime/runs.ts";
import { Attendant, HEARTBEAT_MS } from "./attendant.ts";
import { workflowBundle } from "./bundle.ts";
import { claimCheck } from "./claim-check.ts";
import { type Connected, connect } from "./connect.ts";
import { Escort } from "./escort.ts";
import type { CheckedOptions } from "./options.ts";
import { codeQueueOf, type Terms } from "./protocol.ts";
import { homeQueueOf, identityOf } from "./queues.ts";
import { Client, Worker, type WorkerOptions } from "./sdk.ts";
import { slotsFromEventLoop } from "./slots.ts";
import { Teller } from "./teller.ts";

/** Heartbeats and workflow tasks take their time, so a shorter lease would lose attempts that are alive. */
const MIN_LEASE_MS = 3000;
/** How long an answer waits for a worker before this process decides it itself. */
const SELF_HELP_MS = 300;
/** The polls that are open on each queue. A process that stalls still takes a task with each, and with one more. */
const POLLS = 2;
const PARTING_MS = 1000;
const RESTART_MS = 1000;

interface Poller {
  stop: AbortController;
  stopped: Promise<void>;
}

/** One process's connection to one namespace and task queue, and the SDK's workers that it runs there. */
export class TemporalLink implements Link {
  readonly #base: Base;
  readonly #connected: Connected;
  readonly #common: Omit<WorkerOptions, "taskQueue">;
  readonly #client: Client;
  readonly #home: string;
  readonly #terms: Terms;
  readonly #attendant: Attendant;
  readonly #teller: Teller;
  readonly #pollers = new Map<string, Poller>();
  #draining = false;

  private constructor(base: Base, connected: Connected, { namespace, maxHistory }: CheckedOptions) {
    const { connection, address, queue } = connected;
    const { runs } = base;
    const dataConverter = claimCheck({
      keep: (blobs, run) => runs.keep(blobs, run),
      blob: (hash) => runs.vault.blob(hash),
    });
    const identity = identityOf(base.worker);
    this.#base = base;
    this.#connected = connected;
    this.#home = homeQueueOf(queue, base.worker);
    this.#terms = { leaseMs: Math.max(MIN_LEASE_MS, base.leaseMs), maxHistory };
    this.#attendant = new Attendant(base, this.#home);
    this.#client = new Client({ connection, namespace, dataConverter, identity });
    this.#teller = new Teller(runs, { client: this.#client, address, queue, terms: this.#terms });
    this.#common = {
      connection,
      namespace,
      dataConverter,
      identity,
      activities: this.#attendant.activities,
      maxConcurrentActivityTaskPolls: POLLS,
      maxHeartbeatThrottleInterval: HEARTBEAT_MS,
    };
  }

  static async open(base: Base, name: string, options: CheckedOptions): Promise<TemporalLink> {
    return new TemporalLink(base, await connect(base.runs.store, name, options), options);
  }

  async serve(): Promise<void> {
    if (!this.#base.adopt) return;
    await workflowBundle();
    this.#pollWorkflows();
    for (const shape of this.#base.catalog.shapes) this.#pollCode(shape);
  }

  /** A process that serves only what it is asked to has the attempts sent to it alone, and takes no one else's. */
  drive(replica: Replica, served: Served): Helm {
    const { adopt, catalog } = this.#base;
    const isUsualCode = catalog.codeFor({ id: "", shape: served.shape }) === served;
    const lends = !adopt || !isUsualCode || replica.identity.mailbox !== undefined;
    this.#pollWorkflows();
    if (lends) this.#poll(this.#home);
    else this.#pollCode(served.shape);
    const terms = { ...this.#terms, lender: lends ? this.#home : undefined, shape: served.shape };
    return new Escort(this.#base, this.#attendant, this.#teller, replica, terms);
  }

  async tell(run: string, inputs: Input[]): Promise<Amended | undefined> {
    // Deciding needs no user code, so an answer need not wait for a worker.
    const timer = this.#base.runs.machine.after(SELF_HELP_MS, () => this.#pollWorkflows());
    const signal = this.#draining ? AbortSignal.timeout(5 * PARTING_MS) : undefined;
    const told = await this.#teller.tell(run, { inputs }, signal).finally(timer.cancel);
    return "ended" in told ? undefined : told;
  }

  async drain(graceMs: number): Promise<void> {
    const { machine } = this.#base.runs;
    const { queue } = this.#connected;
    this.#draining = true;
    const shared = [...this.#pollers.keys()].filter((name) => name !== queue && name !== this.#home);
    const until = machine.elapsed() + graceMs;
    await this.#within(graceMs, this.#stop(shared));
    while (this.#attendant.isBusy() && machine.elapsed() < until) await sleep(machine, 20);
    this.#attendant.abandon();
    const lastWord = machine.elapsed() + PARTING_MS;
    while (this.#attendant.isBusy() && machine.elapsed() < lastWord) await sleep(machine, 20);
  }

  async close(): Promise<void> {
    // A workflow needs one more task after each export. This may be the only worker, and a task that the server hands
    // to a poll just as that is given up waits until it times out.
    const patience = AbortSignal.timeout(PARTING_MS);
    const settling = [...this.#attendant.recent].map((run) => this.#teller.settled(run, patience));
    await this.#within(PARTING_MS, Promise.allSettled(settling));
    this.#attendant.abandon();
    const closed = this.#stop([...this.#pollers.keys()]).then(() => this.#connected.connection.close());
    await this.#within(5 * PARTING_MS, closed);
    await this.#attendant.close();
  }

  #pollCode(shape: string): void {
    if (this.#draining) return;
    this.#poll(this.#home);
    this.#poll(codeQueueOf(this.#connected.queue, shape));
  }

  #pollWorkflows(): void {
    this.#poll(this.#connected.queue, async () => ({
      workflowBundle: await workflowBundle(),
      stickyQueueScheduleToStartTimeout: "2s",
      // A fifth of these are on the shared queue.
      maxConcurrentWorkflowTaskPolls: 5 * POLLS,
      maxCachedWorkflows: 1000,
      workflowThreadPoolSize: 1,
    }));
  }

  /** Keeps a worker on a task queue until it is stopped. */
  #poll(taskQueue: string, more?: () => Promise<Partial<WorkerOptions>>): void {
    if (this.#pollers.has(taskQueue)) return;
    const stop = new AbortController();
    const stopping = new Promise((resolve) => stop.signal.addEventListener("abort", resolve));
    const keep = async (): Promise<void> => {
      while (!stop.signal.aborted) {
        try {
          const options = { ...this.#common, ...(await more?.()), taskQueue, tuner: slotsFromEventLoop() };
          await (await Worker.create(options)).runUntil(stopping);
        } catch (error) {
          this.#base.report(error);
          await sleep(this.#base.runs.machine, RESTART_MS, stop.signal).catch(() => {});
        }
      }
    };
    this.#pollers.set(taskQueue, { stop, stopped: keep() });
  }

  async #stop(queues: string[]): Promise<void> {
    const pollers = queues.flatMap((queue) => this.#pollers.get(queue) ?? []);
    for (const { stop } of pollers) stop.abort();
    await Promise.all(pollers.map(({ stopped }) => stopped));
  }

  /** With the server away, the SDK would wait for a minute or more. */
  #within(limitMs: number, work: Promise<unknown>): Promise<void> {
    return within(this.#base.runs.machine, limitMs, work.catch(this.#base.report));
  }
}
