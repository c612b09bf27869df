import type { TraceEvent } from "../ports/host.ts";

/**
 * How long a run worked, by its journal: the time in attempts, and in the delays before retries and
 * rate-limited calls. Time spent interrupted or waiting for a person does not count.
 */
export async function latencyOf(events: AsyncIterable<TraceEvent>): Promise<number> {
  const running = new Set<number>();
  let totalMs = 0;
  let last: number | undefined;
  let delayedUntil = 0;
  for await (const event of events) {
    const busy = running.size > 0 && event.type !== "attempt.lost";
    totalMs += Math.max(0, (busy ? event.at : Math.min(event.at, delayedUntil)) - (last ?? event.at));
    last = event.at;
    switch (event.type) {
      case "attempt.started":
        running.add(event.attempt);
        break;
      case "task.scheduled":
        delayedUntil = Math.max(delayedUntil, event.notBefore ?? 0);
        break;
      case "attempt.succeeded":
      case "attempt.failed":
      case "attempt.paused":
      case "attempt.lost":
      case "task.withdrawn":
        if (event.attempt !== undefined) running.delete(event.attempt);
    }
  }
  return totalMs;
}
