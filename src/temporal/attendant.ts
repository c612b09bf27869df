import type { Input } from "../core/inputs.ts";
import type { Timer } from "../ports/machine.ts";
import type { Base } from "../runtime/remote.ts";
import { Crew } from "./crew.ts";
import { Mirrors, presentShape } from "./mirror.ts";
import type { Activities, Errand, Exported, Log, Reply } from "./protocol.ts";
import { Context } from "./sdk.ts";

const POLL_MS = 200;
const BRIEF_MS = 100;
const RECENT = 10;
/** Temporal's request for an activity to come back arrives with the answer to a heartbeat. */
export const HEARTBEAT_MS = 1000;

/** One process's side of the workflow: its activities, and the attempts that it is running. */
export class Attendant {
  readonly mirrors: Mirrors;
  readonly activities: Activities = {
    exportLog: (log) => this.#beating(() => this.#export(log)),
    attend: (errand) => this.#beating(() => this.#attend(errand)),
  };
  /** The last few runs that it has exported events of. */
  readonly recent = new Set<string>();
  readonly #base: Base;
  readonly #home: string;
  readonly #crews = new Map<string, Crew>();
  readonly #timer: Timer;
  #polling?: Promise<unknown>;

  /** `home` is the task queue that only this process polls. */
  constructor(base: Base, home: string) {
    this.#base = base;
    this.#home = home;
    this.mirrors = new Mirrors(base.runs);
    this.#timer = base.runs.machine.every(POLL_MS, () => this.#poll());
    this.#timer.hold(false);
  }

  /** Whether it is running an attempt, or one of this run's. */
  isBusy(run?: string): boolean {
    if (run === undefined) return this.#crews.size > 0;
    return [...this.#crews.values()].some(({ mirror }) => mirror.replica.identity.id === run);
  }

  abandon(): void {
    for (const crew of this.#crews.values()) crew.abandon();
  }

  async close(): Promise<void> {
    this.#timer.cancel();
    await this.#polling;
  }

  async #beating<T>(work: () => Promise<T>): Promise<T> {
    const context = Context.current();
    const timer = this.#base.runs.machine.every(HEARTBEAT_MS / 2, () => context.heartbeat());
    try {
      return await work();
    } catch (error) {
      this.#base.report(error);
      throw error;
    } finally {
      timer.cancel();
    }
  }

  async #export(log: Log): Promise<Exported> {
    const mirror = await this.mirrors.of(log.run);
    const seq = await mirror.export(log);
    this.recent.delete(log.run);
    for (const oldest of this.recent.add(log.run)) if (this.recent.size > RECENT) this.recent.delete(oldest);
    return { seq, print: log.print };
  }

  async #attend({ log, lane, brief, whole }: Errand): Promise<Reply> {
    const { cancellationSignal } = Context.current();
    const exported = { ...(await this.#export(log)), home: this.#home };
    const name = `${log.run} ${lane.id}`;
    const crew = lane.home === undefined ? await this.#muster(name, log.run, lane) : this.#crews.get(name);
    if (!crew) {
      const said = lane.attempts.map((attempt): Input => ({ type: "lose", ...attempt }));
      return { ...exported, said, ahead: [] };
    }
    crew.answer(lane);
    // Cancelling an errand only ends the listening. The journal says when an attempt must stop.
    const signal = brief ? AbortSignal.timeout(BRIEF_MS) : cancellationSignal;
    return { ...exported, ...(await crew.listen(signal, whole)) };
  }

  async #muster(name: string, run: string, lane: Errand["lane"]): Promise<Crew | undefined> {
    const mirror = await this.mirrors.of(run);
    const shape = presentShape(mirror.replica);
    // A migration may have overtaken the errand.
    const code = this.#base.catalog.codeFor({ id: run, shape })?.code;
    if (!code) return undefined;
    const crew = new Crew(this.#base, mirror, { code, shape, leaseMs: lane.leaseMs }, () =>
      this.#crews.delete(name),
    );
    this.#crews.set(name, crew);
    await crew.start(lane.attempts).catch((error: unknown) => {
      this.#crews.delete(name);
      throw error;
    });
    return crew;
  }

  /** Another process may have exported the end of an attempt that runs here. */
  #poll(): void {
    this.mirrors.sweep();
    const mirrors = new Set([...this.#crews.values()].map(({ mirror }) => mirror));
    this.#polling ??= Promise.all(
      [...mirrors].map((mirror) => mirror.follow().catch(this.#base.report)),
    ).finally(() => {
      this.#polling = undefined;
    });
  }
}
