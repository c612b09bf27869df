import { performance } from "node:perf_hooks";
import { clearTimeout, setImmediate, setTimeout } from "node:timers";
import { MAX_TIMER_MS } from "../../executor/sleep.ts";
import type { Timer } from "../../ports/machine.ts";
import { EPOCH } from "../timeline.ts";
import type { Attempt, Outlook, Watcher } from "./outlook.ts";

interface Alarm {
  delayMs: number;
  due: number;
  fire(): void;
}

interface Goal {
  time: number;
  patienceMs: number;
  reached(): void;
}

/**
 * Decides when virtual time moves, for a host whose steps may do real I/O. Time jumps straight to the next
 * moment at which some run has something to do. Of a host's timers only an attempt's time limit does harm by
 * firing early, so all the others fire after each change, and set themselves again if they need to.
 */
export class Timekeeper {
  now = EPOCH;
  /** Makes the worker look for runs that are due. */
  poll: () => unknown = () => {};
  readonly #watcher: Watcher;
  readonly #report: (error: unknown) => void;
  readonly #alarms = new Set<Alarm>();
  /** How many waits each attempt is in that are not work, by its run's id. */
  readonly #parked = new Map<string, number>();
  readonly #turns = new Set<number>();
  /** When each attempt was first seen, in real time. */
  #since = new Map<string, number>();
  #goals: Goal[] = [];
  #queued = 0;
  #pacing = 0;
  #stirred = false;
  #stopped = false;
  #keeping?: Promise<void>;
  #interrupt?: () => void;

  constructor(watcher: Watcher, report: (error: unknown) => void) {
    this.#watcher = watcher;
    this.#report = report;
  }

  after(delayMs: number, fire: () => void): Timer {
    const alarm = { delayMs, due: this.now + delayMs, fire };
    this.#alarms.add(alarm);
    if (delayMs <= 0) this.stir();
    const restart = (): void => {
      alarm.due = this.now + delayMs;
    };
    return { cancel: () => void this.#alarms.delete(alarm), restart, hold: () => {} };
  }

  soon(fire: () => void): void {
    this.#queued++;
    setImmediate(() => {
      this.#queued--;
      fire();
    });
  }

  /** Counts an attempt as waiting, and not working, until a promise settles. */
  async park<T>(run: string, waiting: Promise<T>): Promise<T> {
    const count = (more: number): void => {
      this.#parked.set(run, (this.#parked.get(run) ?? 0) + more);
      this.stir();
    };
    count(1);
    return waiting.finally(() => count(-1));
  }

  /** As `park`, for an attempt that waits for one of the turns that were `booked` under a rate limit. */
  async pace(run: string, waiting: Promise<void>): Promise<void> {
    this.#pacing++;
    return this.park(run, waiting).finally(() => this.#pacing--);
  }

  booked(turn: number): void {
    if (turn > this.now) this.#turns.add(turn);
  }

  /** Drops the timers and waits of a process that has died. */
  forget(): void {
    this.#alarms.clear();
    this.#turns.clear();
    this.poll = () => {};
  }

  /** Resolves once it is `time` and all is at rest. An attempt that is older than `patienceMs` is not waited for. */
  reach(time: number, patienceMs: number): Promise<void> {
    return new Promise((reached) => {
      this.#goals.push({ time, patienceMs, reached });
      this.stir();
    });
  }

  /** The next time at which anything is due, and whether an attempt is under way. */
  async ahead(): Promise<{ next: number; underWay: boolean }> {
    const outlook = await this.#watcher.outlook(this.now);
    return { next: this.#deadlineOf(outlook), underWay: outlook.attempts.length > 0 };
  }

  /** Says that something has changed. */
  stir(): void {
    this.#stirred = true;
    this.#interrupt?.();
    this.#keeping ??= this.#keepTime();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.stir();
    await this.#keeping;
  }

  async #keepTime(): Promise<void> {
    try {
      while (this.#stirred) {
        await this.#quiet();
        if (this.#stopped) break;
        this.#stirred = false;
        const outlook = await this.#watcher.outlook(this.now);
        await this.#wake(outlook);
        if (!this.#stirred) await this.#move(outlook);
      }
    } catch (error) {
      this.#report(error);
    }
    // Goals are left only after a stop or a failure, and no one may wait on them for ever.
    for (const { reached } of this.#goals.splice(0)) reached();
    this.#keeping = undefined;
  }

  async #quiet(): Promise<void> {
    do await new Promise((resolve) => setImmediate(resolve));
    while (this.#queued > 0);
  }

  #limitsOf({ attempts }: Outlook): Set<Alarm> {
    const delays = new Set(attempts.flatMap(({ limitsMs }) => limitsMs));
    return new Set([...this.#alarms].filter(({ delayMs }) => delays.has(delayMs)));
  }

  #deadlineOf(outlook: Outlook): number {
    return [...this.#limitsOf(outlook)].reduce((first, { due }) => Math.min(first, due), outlook.deadline);
  }

  async #wake(outlook: Outlook): Promise<void> {
    if (this.#stirred) return;
    const limits = this.#limitsOf(outlook);
    const ring = (alarm: Alarm): void => {
      if (this.#alarms.delete(alarm)) alarm.fire();
    };
    for (const alarm of [...this.#alarms]) if (!limits.has(alarm)) ring(alarm);
    await this.poll();
    await this.#quiet();
    // Only now, since an attempt that has woken reports progress, which starts its idle timeout again.
    for (const alarm of limits) {
      if (alarm.due > this.now) continue;
      ring(alarm);
      this.#stirred = true;
    }
  }

  async #move(outlook: Outlook): Promise<void> {
    for (const turn of this.#turns) if (turn <= this.now) this.#turns.delete(turn);
    const turns = this.#pacing > 0 ? [...this.#turns] : [];
    const pauseEnd = turns.reduce((first, turn) => Math.min(first, turn), outlook.pauseEnd);
    const deadline = this.#deadlineOf(outlook);
    const working = outlook.attempts.filter(({ run }) => !this.#parked.get(run));
    const ageMs = this.#youngestOf(working);
    const harmless = pauseEnd < deadline && !working.some(({ aboutToSend }) => aboutToSend);
    if (pauseEnd < Infinity && (working.length === 0 || harmless)) {
      this.#jump(Math.min(pauseEnd, deadline));
      return;
    }
    const goal = this.#goals.reduce<Goal | undefined>((a, b) => (a && a.time <= b.time ? a : b), undefined);
    if (!goal) return;
    if (ageMs < goal.patienceMs) await this.#doze(goal.patienceMs - ageMs);
    else if (goal.time > this.now) this.#jump(Math.min(pauseEnd, deadline, goal.time));
    else {
      this.#goals = this.#goals.filter((other) => other !== goal);
      this.#stirred ||= this.#goals.length > 0;
      goal.reached();
    }
  }

  #jump(time: number): void {
    this.now = time;
    this.#stirred = true;
  }

  #youngestOf(working: Attempt[]): number {
    const now = performance.now();
    const names = working.map(({ run, number }) => `${run} ${number}`);
    this.#since = new Map(names.map((name) => [name, this.#since.get(name) ?? now]));
    return [...this.#since.values()].reduce((least, since) => Math.min(least, now - since), Infinity);
  }

  async #doze(realMs: number): Promise<void> {
    await new Promise<void>((resolve) => {
      const timeout = setTimeout(resolve, Math.min(realMs, MAX_TIMER_MS));
      this.#interrupt = () => {
        clearTimeout(timeout);
        resolve();
      };
    });
    this.#interrupt = undefined;
    this.#stirred = true;
  }
}
