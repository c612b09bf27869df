import { join } from "node:path";
import { EXPORT_FORMAT } from "../../src/runtime/upkeep/archive-file.ts";
import { MIGRATIONS as POSTGRES } from "../../src/stores/postgres/migrations.ts";
import { MIGRATIONS as SQLITE } from "../../src/stores/sqlite/migrations.ts";

const each = (formats, name) =>
  Array.from({ length: formats }, (_, index) => join(import.meta.dirname, name.replace("N", index + 1)));

/** A file for each format that there has been, oldest first. */
export const FIXTURES = {
  sqlite: each(SQLITE.length, "sqlite-N.db.gz"),
  postgres: each(POSTGRES.length, "postgres-N.sql.gz"),
  export: each(EXPORT_FORMAT, "export-N.jsonl.gz"),
};
