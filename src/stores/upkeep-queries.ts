import { type Expiry, type Rows, TABLES, type Table } from "../ports/upkeep.ts";
import { RUN, UNFINISHED } from "./run-rows.ts";

/** A run that is leased has no worker in a copy. */
export const DUE_IN_COPY = "CASE WHEN owner IS NULL THEN due_at ELSE updated_at END";

/** A store is empty if these are. */
export const LASTING: readonly Table[] = ["runs", "pages", "memories"];

export const rowsAtOnce = (table: Table): number => (table === "blobs" || table === "snapshots" ? 16 : 1000);

/** The query of `Upkeep.expired`, with its parameters. `mark` spells the nth. */
export function expiredIn(
  runs: string,
  mark: (n: number) => string,
  { until, limit, ...filter }: Expiry,
  leaves: boolean,
): [sql: string, ...parameters: (string | number)[]] {
  const given = (["tenant", "workflow", "status"] as const).filter((name) => filter[name] !== undefined);
  const tests = [
    `NOT ${UNFINISHED} AND seq > 0 AND updated_at <= ${mark(1)}`,
    ...given.map((name, index) => `${name} = ${mark(index + 3)}`),
    ...(leaves ? [`NOT EXISTS (SELECT 1 FROM ${runs} WHERE parent = r.id AND seq > 0)`] : []),
  ];
  const sql = `SELECT ${RUN} FROM ${runs} AS r WHERE ${tests.join(" AND ")} ORDER BY n LIMIT ${mark(2)}`;
  return [sql, Math.floor(until), limit, ...given.map((name) => String(filter[name]))];
}

/** Rows with their events, if they have any, shortened for storing or spelled out again. */
export function withEvents({ table, rows }: Rows, change: (events: string) => string): Rows {
  const column = TABLES.entries.indexOf("events");
  return table === "entries"
    ? { table, rows: rows.map((row) => row.with(column, change(String(row[column])))) }
    : { table, rows };
}
