import type { Ledger } from "../../ports/ledger.ts";
import type { Store } from "../../ports/store.ts";
import { Fixture } from "./fixture.ts";
import { JOURNAL } from "./journal.ts";
import { LEASES } from "./leases.ts";
import { LEDGER } from "./ledger.ts";
import { MEMORY } from "./memory.ts";
import { SEARCH } from "./search.ts";
import { UPKEEP } from "./upkeep.ts";

export type * from "../../ports/ledger.ts";
export type * from "../../ports/memory.ts";
export type { SearchStore } from "../../ports/search.ts";
export type * from "../../ports/store.ts";
export * from "../../ports/upkeep.ts";

/** One thing that every store must do. */
export interface StoreCheck {
  name: string;
  /**
   * Rejects if the store does not. `connect` is called twice, and each call must give a new connection to the same
   * database, which is empty at first. Both are closed afterwards.
   */
  run(connect: () => Promise<Store & Ledger>): Promise<void>;
}

/** The conformance suite of stores. It needs no test framework: give each check to your own as a test. */
export const storeChecks: readonly StoreCheck[] = Object.entries({
  journal: JOURNAL,
  leases: LEASES,
  ledger: LEDGER,
  memory: MEMORY,
  search: SEARCH,
  upkeep: UPKEEP,
}).flatMap(([part, checks]) =>
  Object.entries(checks).map(([name, check]) => ({
    name: `${part}: ${name}`,
    async run(connect) {
      const store = await connect();
      try {
        const other = await connect();
        await check(new Fixture(store, other)).finally(() => other.close());
      } finally {
        await store.close();
      }
    },
  })),
);
