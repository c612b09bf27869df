import { type Event, needsSync } from "../core/events.ts";
import { type Input, type Refusal, STALE } from "../core/inputs.ts";
import { commandOf, nextWork, overdue } from "../core/pending.ts";
import type { StoredRef } from "../core/ref.ts";
import { eachLiveValue } from "../core/state.ts";
import type { NodeCode } from "../graph/program.ts";
import type { Batch, Change, RunRecord } from "../ports/store.ts";
import type { Blob } from "../values/vault.ts";
import type { Committer, Writer } from "./committer.ts";
import { Duties, type Means } from "./duties.ts";
import { type Position, reaches } from "./journal.ts";
import type { Principal, Submission } from "./principal.ts";
import type { Replica } from "./replica.ts";
import { holdsOf, type Runs } from "./runs.ts";

/** A run whose next timer is further off than this is put down, and holds no memory meanwhile. */
export const MAX_IDLE_MS = 5000;

export interface Station extends Means {
  worker: string;
  runs: Runs;
  committer: Committer;
  /** Records a result for a run that this worker no longer drives. */
  deliver(run: string, late: Input, blobs: Blob[]): void;
}

/**
 * `taken` means that another worker has the run or, for a new one, that its key is in use. `rewound` means that the
 * database has lost commits that this driver built on.
 */
export type Parting =
  | { reason: "released"; replica: Replica }
  | { reason: "taken" | "rewound" }
  | { reason: "failed"; error: unknown };

/** A worker's hold on a run whose lease it has. */
export interface Helm {
  readonly replica: Replica;
  /** The last entry that it knows to be in the journal. */
  readonly stored: Position;
  readonly parted: Promise<Parting>;
  readonly failed: boolean;
  submit(submission: Submission): void;
  /** Reads the run from the database, as after a claim, a conflict or someone else's commit. A claim gives its record. */
  reload(claimed?: RunRecord): void;
  /** Starts nothing more, and gives the run up once its attempts have ended, or at once. */
  leave(when: "when idle" | "now"): void;
}

interface Flight {
  at: number;
  submissions: Submission[];
  refusals: (Refusal | undefined)[];
  touched: Set<string>;
  started: Set<number>;
  change?: Change;
}

/**
 * Drives one run while this worker holds its lease. Inputs wait in the inbox and are decided just before
 * a commit, so a conflict is met by putting them back, reloading and deciding them again.
 */
export class Driver implements Helm, Writer, Principal {
  replica: Replica;
  stored: Position;
  readonly parted: Promise<Parting>;
  readonly #station: Station;
  readonly #duties: Duties;
  #part!: (parting: Parting) => void;
  #parting?: Parting;
  #inbox: Submission[] = [];
  #flight?: Flight;
  #touched = new Set<string>();
  /** The scopes whose attempts the state shows as running. */
  readonly #running = new Set<string>();
  #loading = false;
  #leaving?: "when idle" | "now";

  constructor(station: Station, replica: Replica, code: NodeCode[][]) {
    this.#station = station;
    this.replica = replica;
    this.stored = replica.position;
    this.#duties = new Duties(this, code, station);
    this.parted = new Promise((resolve) => {
      this.#part = resolve;
    });
  }

  get failed(): boolean {
    return this.#parting?.reason === "failed";
  }

  submit(submission: Submission): void {
    if (this.#parting) {
      this.#turnAway(submission, this.#parting);
      return;
    }
    this.#inbox.push(submission);
    this.#station.committer.wake(this);
  }

  reload(claimed?: RunRecord): void {
    if (this.#loading || this.#flight || this.#parting) return;
    this.#loading = true;
    this.#load(claimed).catch((error: unknown) => this.fail(error));
  }

  leave(when: "when idle" | "now"): void {
    this.#leaving = when;
    this.#station.committer.wake(this);
  }

  fail(error: unknown): void {
    this.#end({ reason: "failed", error });
  }

  prepare(batch: Batch): void {
    if (this.#loading || this.#parting) return;
    const { replica } = this;
    const at = this.#station.runs.machine.now();
    const flight: Flight = {
      at,
      submissions: this.#inbox,
      refusals: [],
      touched: this.#touched,
      started: new Set(),
    };
    this.#flight = flight;
    this.#inbox = [];
    this.#touched = new Set();

    for (const { input, late, blobs = [], sync, ahead } of flight.submissions) {
      let refusal = input && replica.decide(input, at);
      if (late && (refusal || !input)) refusal = replica.decide(late, at);
      flight.refusals.push(refusal);
      // A timer that fired early must be set again.
      if (input?.type === "tick") flight.touched.add(input.scope);
      if (!refusal) for (const blob of blobs) batch.blobs.push(blob);
      batch.sync ||= sync === true;
      if (ahead) batch.holds = [...(batch.holds ?? []), ...holdsOf(replica.identity.id, blobs)];
    }
    // Starting may decide more, as a quick exit test does, and so touch scopes that have had their turn.
    let seen = 0;
    const due = new Set(flight.touched);
    const gather = (): void => {
      for (; seen < replica.events.length; seen++) due.add((replica.events[seen] as Event).scope);
    };
    gather();
    for (const id of due) {
      due.delete(id);
      flight.touched.add(id);
      if (this.#startIfReady(id, flight)) gather();
      else seen = replica.events.length;
    }
    batch.sync ||= replica.events.some(needsSync);

    const release = this.#isIdle(at);
    if (replica.events.length === 0 && !release) return;
    flight.change = replica.seal(at, release);
    batch.changes.push(flight.change);
  }

  committed(taken: boolean): void {
    const flight = this.#flight;
    if (!flight || this.#parting) return;
    this.#flight = undefined;
    if (!taken) {
      this.#inbox = [...flight.submissions, ...this.#inbox];
      if (flight.change?.create) this.#end({ reason: "taken" });
      else this.reload();
      return;
    }
    this.stored = this.replica.position;
    for (const [index, { settled }] of flight.submissions.entries()) settled?.(flight.refusals[index]);
    this.#station.runs.announce(flight.change);
    if (flight.change?.release) this.#end({ reason: "released", replica: this.replica });
    else for (const id of flight.touched) this.#duties.reconcile(id, flight.started);
    if (flight.change?.effects.length) this.#station.resources.nudge();
  }

  /** A result commits together with the start of the attempt that follows from it. True if that has ended too. */
  #startIfReady(id: string, flight: Flight): boolean {
    const scope = this.replica.state.scopes[id];
    const ready = scope && !this.#leaving && commandOf(scope)?.type === "start";
    if (ready) this.replica.decide({ type: "start", scope: id }, flight.at);
    const command = scope && commandOf(scope);
    if (command?.type !== "watch") {
      this.#running.delete(id);
      return false;
    }
    const { attempt } = command;
    const result = ready && this.#duties.quickResult(scope);
    if (result) {
      this.replica.decide(
        { type: "finish", scope: id, attempt, outcome: { kind: "succeeded", result } },
        flight.at,
      );
      return true;
    }
    if (ready) flight.started.add(attempt);
    this.#running.add(id);
    return false;
  }

  #isIdle(now: number): boolean {
    const { state } = this.replica;
    if (this.#leaving === "now" || state.busy === 0) return true;
    return this.#running.size === 0 && (this.#leaving !== undefined || nextWork(state) > now + MAX_IDLE_MS);
  }

  async #load(claimed?: RunRecord): Promise<void> {
    const { runs, worker, committer } = this.#station;
    const record = claimed ?? (await runs.store.run(this.replica.identity.id));
    if (record?.owner !== worker) {
      this.#end({ reason: "taken" });
      return;
    }
    // The numbers of lost attempts will be given out again, so nothing that this driver has begun may count.
    if (!(await reaches(runs.store, record, this.stored))) {
      this.#end({ reason: "rewound" });
      return;
    }
    const replica = await runs.load(record);
    const values: StoredRef[] = [];
    eachLiveValue(replica.state, (ref) => values.push(ref));
    await runs.vault.load(values);

    // It has been migrated since it was claimed, and this driver has the earlier version's code.
    const migrated = replica.position.seq > record.seq ? await runs.store.run(record.id) : record;
    if (migrated?.shape !== this.replica.identity.shape) this.#leaving = "now";
    this.replica = replica;
    this.stored = replica.position;
    this.#running.clear();
    this.#touched = new Set([...this.#duties.scopes(), ...Object.keys(replica.state.scopes)]);
    this.#inbox = [...overdue(replica.state, runs.machine.now()).map((input) => ({ input })), ...this.#inbox];
    this.#loading = false;
    committer.wake(this);
  }

  #end(parting: Parting): void {
    if (this.#parting) return;
    this.#parting = parting;
    const unsaved = [...(this.#flight?.submissions ?? []), ...this.#inbox];
    this.#inbox = [];
    this.#flight = undefined;
    this.#duties.dropAll();
    for (const submission of unsaved) this.#turnAway(submission, parting);
    this.#part(parting);
  }

  /** A worker that lost the run may add nothing to it but proof of what it sent. */
  #turnAway({ late, receipt, blobs = [], settled }: Submission, { reason }: Parting): void {
    if (late && (receipt || reason === "released"))
      this.#station.deliver(this.replica.identity.id, late, blobs);
    settled?.(STALE);
  }
}
