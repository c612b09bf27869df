import type { SearchSite } from "../executor/assignment.ts";
import { sleep } from "../executor/sleep.ts";
import type { Ledger } from "../ports/ledger.ts";
import type { Machine } from "../ports/machine.ts";

/** For model calls outside any run: they share the runs' rate limits, and have no envelope. */
export function unmeteredSite(ledger: Pick<Ledger, "book" | "holdOff">, machine: Machine): SearchSite {
  return {
    pace: async (limit, gapMs) => {
      const waitMs = (await ledger.book(limit, gapMs)) - machine.now();
      if (waitMs > 0) await sleep(machine, waitMs);
    },
    holdOff: (limit, delayMs) => ledger.holdOff(limit, machine.now() + delayMs),
    allowance: () => ({ tokens: Infinity, usd: Infinity, calls: Infinity, timeMs: Infinity }),
    reserve: async () => () => {},
  };
}
