import { resolve } from "node:path";
import { KeelsonError } from "../core/error.ts";
import type { Ledger } from "../ports/ledger.ts";
import type { Store } from "../ports/store.ts";
import { isDatabaseUrl } from "../values/database-url.ts";
import { IN_MEMORY } from "./sqlite/open.ts";
import { SqliteStore } from "./sqlite/store.ts";

/** The store that a `db` option names. `now` is the clock of one that has none of its own. */
export async function openStore(
  db: string | (Store & Ledger),
  now: () => number = Date.now,
): Promise<Store & Ledger> {
  if (typeof db === "object" && typeof db?.commit === "function") return db;
  if (typeof db !== "string" || db === "")
    throw new KeelsonError(
      "invalid_option",
      "db must be the path of a SQLite file, a postgres:// URL or a store.",
    );
  if (!isDatabaseUrl(db)) return SqliteStore.open(db === IN_MEMORY ? db : resolve(db), now);
  const { PostgresStore } = await import("./postgres/store.ts");
  return PostgresStore.open(db);
}
