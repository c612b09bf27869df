import { KeelsonError } from "../core/error.ts";

const BURST_MS = 10_000;

/** Lets each key go on at a steady rate, and use up to ten seconds' worth at once. */
export class Rate {
  readonly #perSecond: number;
  /** When each key's requests so far will have been paid for, least recently used first. */
  readonly #paidAt = new Map<string, number>();

  constructor(perSecond: number) {
    this.#perSecond = perSecond;
  }

  take(key: string): void {
    const now = performance.now();
    const paidAt = Math.max(now, this.#paidAt.get(key) ?? 0) + 1000 / this.#perSecond;
    if (paidAt - now > BURST_MS + 1e-6)
      throw new KeelsonError(
        "rate_limited",
        `A caller may make ${this.#perSecond} requests a second. Try again shortly.`,
      );
    this.#paidAt.delete(key);
    this.#paidAt.set(key, paidAt);
    for (const [other, at] of this.#paidAt) {
      if (at > now) break;
      this.#paidAt.delete(other);
    }
  }
}
