import { setImmediate } from "node:timers/promises";

const SLICE_MS = 15;

/** Awaited inside a long loop: rejects once aborted, and lets timers and I/O run. */
export type Pace = () => Promise<void>;

/** A `Pace` that gives up the event loop only after a slice of time, so it is cheap to call often. */
export function pacer(signal?: AbortSignal): Pace {
  let since = performance.now();
  return async (): Promise<void> => {
    if (performance.now() - since >= SLICE_MS) {
      await setImmediate();
      since = performance.now();
    }
    signal?.throwIfAborted();
  };
}
