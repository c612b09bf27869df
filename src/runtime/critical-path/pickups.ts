import type { TraceEvent } from "../../ports/host.ts";
import type { Span } from "./schedule.ts";

/** Between two tasks, a longer gap than this is no commit: the run had no worker. */
const LONGEST_COMMIT_MS = 1000;

export const DEAD_WORKER = "the worker that had it died or stalled";
export const AFTER_TIMER = "no worker took it up when its time came";
const AFTER_ANSWER = "no worker took it up after the answer";

const WAKINGS: Partial<Record<TraceEvent["type"], string>> = {
  "run.started": "no worker took it up when it was handed in",
  "review.answered": AFTER_ANSWER,
  "review.edited": AFTER_ANSWER,
  "effect.resolved": AFTER_ANSWER,
  "budget.raised": AFTER_ANSWER,
  "signal.received": "no worker took it up after the signal",
  "wait.rang": AFTER_TIMER,
  "task.due": AFTER_TIMER,
  "attempt.lost": DEAD_WORKER,
};

type Part = Pick<Span, "from" | "to" | "kind" | "cause">;

/** Explains the time in which a run had something to do and nothing was being done. */
export class Pickups {
  /** Why a task that becomes ready in this commit may find no worker. Absent if a worker made the commit. */
  waking?: string;
  #seq = 0;
  #claim?: { at: number; delay?: string; limited?: true };
  #strandedAt = -Infinity;

  see(event: TraceEvent, at: number): void {
    if (event.seq !== this.#seq || event.type === "attempt.succeeded") this.waking = undefined;
    this.#seq = event.seq;
    this.waking = WAKINGS[event.type] ?? this.waking;
    if (event.type === "run.claimed") this.#claim = { at, delay: event.delay, limited: event.limited };
    if (event.type === "run.stranded") this.#strandedAt = at;
  }

  explain(from: number, to: number, waking: string | undefined): Part[] {
    const cause = this.#strandedAt >= from ? "its workflow had changed, so no worker could run it" : waking;
    const claim = this.#claim;
    if (claim && claim.at > from) {
      const kind = claim.limited ? "queue" : "pickup";
      return [
        { from, to: claim.at, kind, cause: claim.delay ?? cause },
        { from: claim.at, to, kind: "runtime" },
      ];
    }
    if (cause === undefined && to - from <= LONGEST_COMMIT_MS) return [{ from, to, kind: "runtime" }];
    return [{ from, to, kind: "pickup", cause: cause ?? "its worker had stopped, or was busy" }];
  }
}
