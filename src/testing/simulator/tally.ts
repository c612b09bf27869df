import type { Event } from "../../core/events.ts";
import { FAULTS } from "./process.ts";
import type { Outcome } from "./simulation.ts";

/** A record, so that the compiler notices a type that is missing. */
const EVENT_TYPES: Record<Event["type"], true> = {
  "run.started": true,
  "run.stranded": true,
  "run.resumed": true,
  "run.migrated": true,
  "run.claimed": true,
  "signal.received": true,
  "wait.opened": true,
  "wait.rang": true,
  "wait.closed": true,

  "scope.opened": true,
  "scope.admitted": true,
  "scope.rewound": true,
  "scope.stopping": true,
  "scope.undoing": true,
  "scope.ended": true,
  "node.entered": true,
  "node.routed": true,
  "node.completed": true,
  "node.replayed": true,
  "task.scheduled": true,
  "task.due": true,
  "task.withdrawn": true,
  "attempt.started": true,
  "attempt.succeeded": true,
  "attempt.failed": true,
  "attempt.paused": true,
  "attempt.emitted": true,
  "attempt.lost": true,
  "attempt.late": true,
  "budget.reserved": true,
  "budget.starved": true,
  "budget.raised": true,
  "budget.widened": true,
  "plan.refused": true,
  "fan.opened": true,
  "join.closed": true,
  "guard.passed": true,
  "review.opened": true,
  "review.answered": true,
  "review.edited": true,
  "review.edit_refused": true,
  "review.closed": true,
  "effect.intended": true,
  "effect.blocked": true,
  "effect.unblocked": true,
  "effect.acquired": true,
  "effect.sending": true,
  "effect.doubted": true,
  "effect.cleared": true,
  "effect.unknown": true,
  "effect.resolved": true,
  "effect.confirmed": true,
  "effect.rejected": true,
  "effect.abandoned": true,
};

/** What the outcomes of many seeds add up to. */
export class Tally {
  seeds = 0;
  runs = 0;
  readonly #counts = new Map<string, number>();

  add({ runs, counts }: Outcome): void {
    this.seeds++;
    this.runs += runs;
    for (const [what, count] of Object.entries(counts)) this.#counts.set(what, this.#countOf(what) + count);
  }

  /** Runs by status, the commonest first. */
  get statuses(): Record<string, number> {
    const statuses = [...this.#counts].filter(([what]) => what.startsWith("status: "));
    statuses.sort(([, a], [, b]) => b - a);
    return Object.fromEntries(statuses.map(([what, count]) => [what.slice("status: ".length), count]));
  }

  get faults(): Record<string, number> {
    return Object.fromEntries(FAULTS.map((fault) => [fault, this.#countOf(`fault: ${fault}`)]));
  }

  /** The types of event that no journal held. */
  get unreached(): string[] {
    return Object.keys(EVENT_TYPES).filter((type) => this.#countOf(type) === 0);
  }

  #countOf(what: string): number {
    return this.#counts.get(what) ?? 0;
  }
}
