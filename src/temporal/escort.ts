import { KeelsonError } from "../core/error.ts";
import { type Input, STALE } from "../core/inputs.ts";
import { commandOf, nextWork } from "../core/pending.ts";
import type { Change } from "../ports/store.ts";
import { type Helm, MAX_IDLE_MS, type Parting } from "../runtime/driver.ts";
import { acquire, type Duty } from "../runtime/duties.ts";
import type { Position } from "../runtime/journal.ts";
import type { Principal, Submission } from "../runtime/principal.ts";
import type { Base } from "../runtime/remote.ts";
import type { Replica } from "../runtime/replica.ts";
import type { Blob } from "../values/vault.ts";
import type { Attendant } from "./attendant.ts";
import { type Mirror, presentShape } from "./mirror.ts";
import type { Terms } from "./protocol.ts";
import type { Teller } from "./teller.ts";

const FAREWELL_MS = 2000;
const FIRST_CHECK_MS = 1000;

/**
 * Holds a busy run's lease in the database, and decides nothing. It sees to it that the run has a workflow, asks the
 * ledger for the resources that the run wants, counts against its mailbox's concurrency, and tells this process's
 * callers when the run comes to rest.
 */
export class Escort implements Helm, Principal {
  readonly parted: Promise<Parting>;
  readonly #base: Base;
  readonly #attendant: Attendant;
  readonly #teller: Teller;
  readonly #terms: Terms;
  readonly #first: Replica;
  readonly #wanted = new Map<string, Duty>();
  readonly #hurry = new AbortController();
  #mirror?: Mirror;
  #parting?: Parting;
  /** By their text, since the ledger's answers are repeated until the journal shows them. */
  readonly #inbox = new Map<string, Submission>();
  #wake?: () => void;
  #stirred = false;
  #stale = false;
  #leaving = false;
  #error?: { error: unknown };

  constructor(base: Base, attendant: Attendant, teller: Teller, replica: Replica, terms: Terms) {
    this.#base = base;
    this.#attendant = attendant;
    this.#teller = teller;
    this.#terms = terms;
    this.#first = replica;
    // Whoever makes it gives it a first input in the same turn.
    this.parted = Promise.resolve()
      .then(() => this.#escort())
      .catch((error: unknown): Parting => ({ reason: "failed", error }))
      .then((parting) => this.#end(parting));
  }

  get replica(): Replica {
    return this.#mirror?.replica ?? this.#first;
  }

  get stored(): Position {
    return this.#mirror?.stored ?? this.#first.position;
  }

  get failed(): boolean {
    return this.#parting?.reason === "failed";
  }

  submit(submission: Submission): void {
    const { input } = submission;
    const effect = input?.type === "blocked" && this.replica.state.scopes[input.scope]?.visit?.effect;
    if (effect && effect.blockedBy === input.heldBy) return;
    this.#inbox.set(JSON.stringify(input), submission);
    this.#stir();
  }

  reload(): void {
    this.#stale = true;
    this.#stir();
  }

  leave(when: "when idle" | "now"): void {
    this.#leaving = true;
    if (when === "now") this.#hurry.abort();
    this.#stir();
  }

  fail(error: unknown): void {
    this.#error = { error };
    this.#stir();
  }

  readonly #stir = (): void => {
    this.#stirred = true;
    this.#wake?.();
  };

  async #escort(): Promise<Parting> {
    const { id } = this.#first.identity;
    const [first] = this.#inbox.values();
    const isNew = first?.input?.type === "begin";
    if (isNew && !(await this.#create(first))) return { reason: "taken" };
    const mirror = await this.#attendant.mirrors.of(id);
    this.#mirror = mirror;
    mirror.watchers.add(this.#stir);
    if (!isNew && mirror.replica.state.attempts > 0 && mirror.replica.state.busy > 0) await this.#check();
    await (isNew ? this.#insist((signal) => this.#teller.start(id, this.#terms, signal)) : this.#tell());
    // Whoever had the run before may have died, and have left something that the workflow has yet to come to.
    let quietMs = isNew ? Infinity : FIRST_CHECK_MS;

    let lends = this.#terms.lender !== undefined;
    let parting = false;
    for (;;) {
      this.#stirred = false;
      if (this.#error) throw this.#error.error;
      if (this.#stale && !(await this.#isOurs(mirror))) return { reason: "taken" };
      // It has been migrated since it was claimed, and belongs with a worker that has the new version.
      if (presentShape(this.replica) !== this.#terms.shape) this.leave("now");
      const release = await mirror.inTurn(async () => this.#releaseIf(parting));
      if (this.replica.state.ending && release) return { reason: "released", replica: this.replica };
      if (lends && (release || this.#leaving)) {
        // A task that no longer runs here must be admitted anew, whatever comes meanwhile.
        parting = release !== undefined;
        lends = false;
        const leaver = this.#terms.lender;
        await this.#teller.tell(id, { inputs: [], leaver }, AbortSignal.timeout(FAREWELL_MS)).catch(() => {});
      } else if (release) {
        if (await this.#commit(release, [], false)) return { reason: "released", replica: this.replica };
        this.#stale = true;
      } else if (this.#inbox.size > 0) {
        await this.#tell();
      } else if (!(await this.#stirring(Math.min(quietMs, 2 * this.#terms.leaseMs)))) {
        quietMs *= 2;
        await this.#check();
      }
    }
  }

  /** The journal's first entry takes the run's key. If this process dies here, the next holder starts the workflow. */
  async #create({ input, blobs = [], settled }: Submission): Promise<boolean> {
    const now = this.#base.runs.machine.now();
    this.#first.decide(input as Input, now);
    const change = this.#first.seal(now, false);
    if (!(await this.#commit(change, blobs, true))) return false;
    this.#inbox.clear();
    this.#base.runs.announce(change);
    settled?.();
    return true;
  }

  async #commit(change: Change, blobs: Blob[], sync: boolean): Promise<boolean> {
    const { worker, leaseMs, runs } = this.#base;
    const [taken] = await runs.store.commit({ worker, leaseMs, blobs, changes: [change], sync });
    return taken === true;
  }

  async #isOurs(mirror: Mirror): Promise<boolean> {
    this.#stale = false;
    const { owner } = await this.#base.runs.record(this.#first.identity.id);
    await mirror.follow();
    return owner === this.#base.worker || mirror.replica.state.ending !== undefined;
  }

  /** The change that gives the run up, if it is time to. Otherwise it brings its requests for resources up to date. */
  #releaseIf(parting: boolean): Change | undefined {
    const { replica } = this;
    const now = this.#base.runs.machine.now();
    const left =
      this.#hurry.signal.aborted || (this.#leaving && !this.#attendant.isBusy(replica.identity.id));
    const rests = replica.state.busy === 0 || nextWork(replica.state) > now + MAX_IDLE_MS;
    if (parting || left || replica.state.ending || (rests && this.#inbox.size === 0))
      return replica.seal(now, true);

    const wanted = new Set<string>();
    for (const scope of Object.values(replica.state.scopes)) {
      const command = commandOf(scope);
      if (command?.type !== "acquire") continue;
      const { resource, key } = command;
      wanted.add(key);
      if (!this.#wanted.has(key))
        this.#wanted.set(key, acquire(this, this.#base.resources, scope.id, resource, key));
    }
    for (const [key, duty] of this.#wanted) if (!wanted.has(key) && this.#wanted.delete(key)) duty.drop();
    return undefined;
  }

  async #tell(): Promise<void> {
    const told = [...this.#inbox];
    const inputs = told.flatMap(([, { input }]) => input ?? []);
    const terms = this.#leaving ? undefined : this.#terms;
    await this.#insist((signal) => this.#teller.tell(this.#first.identity.id, { inputs, terms }, signal));
    await this.#mirror?.follow();
    for (const [text] of told) this.#inbox.delete(text);
  }

  #check(): Promise<void> {
    return this.#insist((signal) => this.#teller.check(this.#first.identity.id, this.#terms, signal));
  }

  /** A server that is away is waited for, until this process has to go. */
  async #insist(ask: (signal: AbortSignal) => Promise<unknown>): Promise<void> {
    const { signal } = this.#hurry;
    while (!signal.aborted) {
      try {
        await ask(signal);
        return;
      } catch (error) {
        if (!(error instanceof KeelsonError && error.code === "host_unavailable")) throw error;
        if (!signal.aborted) this.#base.report(error);
      }
    }
  }

  /** Waits for news, and says whether any came in time. */
  async #stirring(limitMs: number): Promise<boolean> {
    if (this.#stirred) return true;
    await new Promise<void>((resolve) => {
      const timer = this.#base.runs.machine.after(limitMs, resolve);
      this.#wake = () => {
        timer.cancel();
        resolve();
      };
    });
    return this.#stirred;
  }

  #end(parting: Parting): Parting {
    this.#parting = parting;
    this.#mirror?.watchers.delete(this.#stir);
    for (const duty of this.#wanted.values()) duty.drop();
    for (const { settled } of this.#inbox.values()) settled?.(STALE);
    this.#base.resources.nudge();
    return parting;
  }
}
