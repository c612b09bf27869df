import type { Clock, Timer } from "../ports/machine.ts";

/** Where virtual time begins: the start of 2030, UTC. */
export const EPOCH = Date.UTC(2030, 0, 1);

interface Due {
  time: number;
  order: number;
  fire?: () => void;
}

function isBefore(a: Due, b: Due): boolean {
  return a.time < b.time || (a.time === b.time && a.order < b.order);
}

/** Resolves once every promise that can settle without I/O has. */
export function settle(): Promise<void> {
  return new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
}

/** Virtual time. It moves only when told to, and fires timers in order. */
export class Timeline {
  elapsed = 0;
  /** What the wall clock showed, or would have, at the start. Changing it is a clock jump. */
  origin: number;
  readonly #heap: Due[] = [];
  #order = 0;

  constructor(origin = EPOCH) {
    this.origin = origin;
  }

  /** When the next timer is due, in elapsed time. Infinity if there is none. */
  get next(): number {
    while (this.#heap[0] && !this.#heap[0].fire) this.#pop();
    return this.#heap[0]?.time ?? Infinity;
  }

  /** Moves to the next timer, and fires it. */
  step(): void {
    if (this.next === Infinity) return;
    const { time, fire } = this.#pop();
    this.elapsed = Math.max(this.elapsed, time);
    fire?.();
  }

  after(delayMs: number, fire: () => void): Timer {
    let due = this.#push(delayMs, fire);
    const cancel = (): void => {
      due.fire = undefined;
    };
    const restart = (): void => {
      cancel();
      due = this.#push(delayMs, fire);
    };
    return { cancel, restart, hold: () => {} };
  }

  /** A clock on this time. `deliver` may hold back or drop what its timers do. */
  clock(deliver: (fire: () => void) => void = (fire) => fire()): Clock {
    const after: Clock["after"] = (delayMs, fire) => {
      let armed = true;
      const timer = this.after(delayMs, () => deliver(() => armed && fire()));
      const cancel = (): void => {
        armed = false;
        timer.cancel();
      };
      return { ...timer, cancel };
    };
    const every: Clock["every"] = (gapMs, fire) => {
      const timer = after(gapMs, () => {
        timer.restart();
        fire();
      });
      return timer;
    };
    return {
      now: () => this.origin + this.elapsed,
      elapsed: () => this.elapsed,
      after,
      every,
      soon: (fire) => void this.#push(0, () => deliver(fire)),
    };
  }

  #push(delayMs: number, fire: () => void): Due {
    const heap = this.#heap;
    const due = { time: this.elapsed + Math.ceil(Math.max(0, delayMs)), order: this.#order++, fire };
    let place = heap.length;
    for (let up = (place - 1) >> 1; place > 0 && isBefore(due, heap[up] as Due); up = (place - 1) >> 1) {
      heap[place] = heap[up] as Due;
      place = up;
    }
    heap[place] = due;
    return due;
  }

  #pop(): Due {
    const heap = this.#heap;
    const [first, last] = [heap[0] as Due, heap.pop() as Due];
    let place = 0;
    for (let down = 1; down < heap.length; down = 2 * place + 1) {
      if (down + 1 < heap.length && isBefore(heap[down + 1] as Due, heap[down] as Due)) down++;
      if (!isBefore(heap[down] as Due, last)) break;
      heap[place] = heap[down] as Due;
      place = down;
    }
    if (heap.length > 0) heap[place] = last;
    return first;
  }
}
