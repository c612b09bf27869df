import { KeelsonError } from "../core/error.ts";
import type { Input, Refusal } from "../core/inputs.ts";
import { overdue } from "../core/pending.ts";
import { known, type Plan } from "../core/plan.ts";
import { hasEnded } from "../core/ref.ts";
import type { TraceEvent } from "../ports/host.ts";
import type { Ledger } from "../ports/ledger.ts";
import type { Machine } from "../ports/machine.ts";
import type { Batch, Change, Entry, RunRecord, Store } from "../ports/store.ts";
import type { Blob, Vault } from "../values/vault.ts";
import { hostOf } from "./catalog.ts";
import { entriesOf, eventsIn } from "./journal.ts";
import { Replica } from "./replica.ts";

export function isWithin(scope: string, path: string): boolean {
  return scope === path || scope.startsWith(`${path}/`);
}

export function holdsOf(run: string, blobs: readonly Blob[]): NonNullable<Batch["holds"]> {
  return blobs.map(({ hash }) => ({ run, hash }));
}

/** What came of inputs from outside: the last one's refusal, and whether any added an event. */
export interface Amended {
  refusal?: Refusal;
  changed: boolean;
}

/** The stored runs, for anyone: reading them and answering them needs neither a lease nor their code. */
export class Runs {
  readonly store: Store & Ledger;
  readonly vault: Vault;
  readonly machine: Machine;
  /** Passes inputs to the remote host that orders a run's. Nothing if the run has ended meanwhile. */
  relay?: (host: string, run: string, inputs: Input[]) => Promise<Amended | undefined>;
  readonly #plans = new Map<string, Plan>();
  readonly #committed: (run: string, entry: Entry) => void;

  constructor(
    store: Store & Ledger,
    vault: Vault,
    machine: Machine,
    committed: (run: string, entry: Entry) => void,
  ) {
    this.store = store;
    this.vault = vault;
    this.machine = machine;
    this.#committed = committed;
  }

  /** One that was pruned is an error, unless `evenPruned`. */
  async record(id: string, evenPruned = false): Promise<RunRecord> {
    const record = await this.store.run(id);
    if (!record)
      throw new KeelsonError("not_found", `There is no run ${JSON.stringify(id)} in this database.`);
    if (record.seq === 0 && !evenPruned) {
      const { key, status, updatedAt } = record;
      const message = `${id} ended ${status} on ${new Date(updatedAt).toISOString().slice(0, 10)}, and has been pruned. Its key ${JSON.stringify(key)} stays taken, so that it cannot run twice.`;
      throw new KeelsonError("pruned", message, { details: { run: id, status } });
    }
    return record;
  }

  /** Whether a live worker holds a run. */
  isAttended({ owner, dueAt = 0 }: RunRecord): boolean {
    return owner !== undefined && dueAt > this.machine.now() && !this.machine.isDead(owner);
  }

  async plan(hash: string): Promise<Plan> {
    const plan: Plan =
      this.#plans.get(hash) ?? JSON.parse(Buffer.from(await this.vault.blob(hash)).toString());
    this.#plans.set(hash, plan);
    return plan;
  }

  async load(record: RunRecord): Promise<Replica> {
    return Replica.load(this.store, record, await this.plan(record.plan));
  }

  async currentPlan(record: RunRecord): Promise<Plan> {
    return (await this.load(record)).plan;
  }

  async *events(record: RunRecord): AsyncGenerator<TraceEvent> {
    for await (const entry of entriesOf(this.store, record)) {
      for (const event of eventsIn(record.id, entry)) yield event;
    }
  }

  /** Puts blobs on disk ahead of the events that will refer to them. With no run, they are never pruned. */
  async keep(blobs: Blob[], run: string | undefined): Promise<void> {
    const holds = run === undefined ? undefined : holdsOf(run, blobs);
    if (blobs.length > 0)
      await this.store.commit({ worker: "", leaseMs: 0, blobs, holds, changes: [], sync: true });
  }

  /** Tells listeners of events that are now in the journal. */
  announce(change: Change | undefined): void {
    if (change?.entry) this.#committed(change.run, change.entry);
  }

  /** Gives inputs to a run from outside. Its owner, if it has one, meets a conflict and reloads. */
  async amend(id: string, inputs: Input[], blobs: Blob[] = []): Promise<Amended> {
    const record = await this.record(id);
    const host = hostOf(record);
    if (host !== undefined && !hasEnded(record.status)) {
      await this.keep(blobs, id);
      const amended = await known(this.relay, "a way to a run's host")(host, id, inputs);
      if (amended) return amended;
    }
    const replica = await this.load(record);
    let refusal: Refusal | undefined;
    let changed = false;
    let change: Change | undefined;
    await this.store.amend(id, replica.position.seq, blobs, (newer) => {
      for (const entry of newer) replica.absorb(entry);
      const now = this.machine.now();
      for (const tick of overdue(replica.state, now)) replica.decide(tick, now);
      const before = replica.events.length;
      for (const input of inputs) refusal = replica.decide(input, now);
      changed = replica.events.length > before;
      change = replica.events.length > 0 ? replica.seal(now, true) : undefined;
      return change;
    });
    this.announce(change);
    return { refusal, changed };
  }
}
