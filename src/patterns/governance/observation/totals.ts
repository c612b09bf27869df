import type { Span, Usage } from "../../../index.ts";

export interface Tally extends Usage {
  modelCalls: number;
  /** Attempts that failed or were lost. */
  failures: number;
  reviews: number;
  /** Those that are confirmed. */
  effects: number;
}

export interface ObservedTotals extends Tally {
  /** Each node counts under its nearest pattern alone. Those under none are left out. */
  byPattern: Record<string, Tally>;
  /** By workflow and node, as in `refund.paid`. */
  byNode: Record<string, Tally & { visits: number; ms: number }>;
}

function tally(): Tally {
  return { tokens: 0, usd: 0, calls: 0, bytes: 0, modelCalls: 0, failures: 0, reviews: 0, effects: 0 };
}

/** Adds up the spans of any number of runs. */
export class Totals {
  readonly #all = tally();
  readonly #byPattern = new Map<string, Tally>();
  readonly #byNode = new Map<string, ObservedTotals["byNode"][string]>();

  add(spans: readonly Omit<Span, "input" | "output">[]): void {
    const names = new Map(spans.map(({ id, name }) => [id, name]));
    for (const span of spans) {
      if (span.kind === "workflow") continue;
      const name = `${names.get(span.parent ?? "")}.${span.name}`;
      const node = this.#byNode.get(name) ?? { ...tally(), visits: 0, ms: 0 };
      this.#byNode.set(name, node);
      node.visits++;
      node.ms += (span.endedAt ?? span.startedAt) - span.startedAt;
      const pattern = this.#byPattern.get(span.pattern ?? "") ?? tally();
      if (span.pattern) this.#byPattern.set(span.pattern, pattern);
      for (const sum of [this.#all, node, pattern]) {
        for (const measure of ["tokens", "usd", "calls", "bytes"] as const)
          sum[measure] += span.usage[measure];
        sum.modelCalls += span.modelCalls.length;
        sum.failures += span.failures;
        sum.reviews += Number(span.review !== undefined);
        sum.effects += Number(span.effect?.outcome === "confirmed");
      }
    }
  }

  result(): ObservedTotals {
    const [byPattern, byNode] = [Object.fromEntries(this.#byPattern), Object.fromEntries(this.#byNode)];
    return { ...this.#all, byPattern, byNode };
  }
}
