export interface Timer {
  cancel(): void;
  /** Starts its whole delay again. */
  restart(): void;
  /** Whether it keeps the process alive, as it does at first. */
  hold(alive: boolean): void;
}

/** Time. `now` is the wall clock and may jump; `elapsed` and delays are on a clock that does not. */
export interface Clock {
  now(): number;
  elapsed(): number;
  after(delayMs: number, fire: () => void): Timer;
  every(gapMs: number, fire: () => void): Timer;
  /** Calls back once the code that is ready has run, and lets timers and I/O in at least every millisecond. */
  soon(fire: () => void): void;
}

/** All that a host takes from outside the database and user code, so that a test can decide all of it. */
export interface Machine extends Clock {
  /** From 0 up to 1. */
  random(): number;
  newRunId(): string;
  newWorkerId(): string;
  /** Whether a worker is known to be gone. A wrong yes is safe, since commits are fenced anyway. */
  isDead(worker: string): boolean;
}
