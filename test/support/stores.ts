import { describe } from "vitest";
import { needs } from "./needs.ts";
import { noPgbouncer, noPostgres, sharedPgbouncer, sharedPostgres } from "./postgres.ts";
import { scratchDb } from "./scratch.ts";

export const SQLITE = { name: "SQLite", missing: () => false, newDb: async () => scratchDb() };
export const POSTGRES = {
  name: "PostgreSQL",
  missing: noPostgres,
  newDb: async () => (await sharedPostgres()).fresh(),
};
export const POOLED = {
  name: "PgBouncer",
  missing: noPgbouncer,
  newDb: async () => (await sharedPgbouncer()).fresh(),
};

/** Declares tests once for each of some stores. `declare` is given a function that makes an empty database. */
export function onStores(stores, title, declare) {
  for (const { name, missing, newDb } of stores) {
    describe(`on ${name}, ${title}`, () => {
      needs(missing);
      declare(newDb);
    });
  }
}
