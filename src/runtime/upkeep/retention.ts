import type { Timer } from "../../ports/machine.ts";
import type { Runs } from "../runs.ts";

const BOOK = "retention";
const LOOK_MS = 60_000;
const MAX_GAP_MS = 86_400_000;

/** Prunes now and then. Of all the processes that share a database, one takes each turn. */
export class Retention {
  readonly #timer: Timer;
  readonly #stop = new AbortController();
  #turn?: Promise<void>;

  constructor(runs: Runs, olderThan: number, report: (error: unknown) => void) {
    const gapMs = Math.min(MAX_GAP_MS, Math.max(1000, olderThan / 10));
    const { signal } = this.#stop;
    const take = async (): Promise<void> => {
      const { version = 0, text = "-Infinity" } = (await runs.store.page(BOOK)) ?? {};
      const now = runs.machine.now();
      const page = { version: version + 1, text: String(now) };
      if (now < Number(text) + gapMs || !(await runs.store.turnPage(BOOK, page, { keep: 1, sync: false })))
        return;
      await (await import("./prune.ts")).prune(runs, { olderThan, signal });
    };
    this.#timer = runs.machine.every(Math.min(LOOK_MS, gapMs), () => {
      this.#turn ??= take()
        .catch((error: unknown) => void (signal.aborted || report(error)))
        .finally(() => {
          this.#turn = undefined;
        });
    });
    this.#timer.hold(false);
  }

  async close(): Promise<void> {
    this.#timer.cancel();
    this.#stop.abort();
    await this.#turn;
  }
}
