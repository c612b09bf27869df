import type { RunFilter } from "../ports/store.ts";

/** The columns of `runs`, under the names that a `RunRecord` gives them. */
export const RUN = `id, workflow, key, input_digest AS "inputDigest", plan, shape, origin, created_at AS "createdAt",
  updated_at AS "updatedAt", status, seq, head, owner, due_at AS "dueAt", mailbox, priority, correlation, parent,
  nullif(tenant, '') AS tenant`;

/** The fields of a `RunFilter` that ask for one value of the column of their name. */
export const FILTERS = [
  "status",
  "workflow",
  "key",
  "owner",
  "mailbox",
  "correlation",
  "parent",
  "tenant",
] as const;

/** The tests for the other fields of a `RunFilter`. `bind` gives a value's placeholder, and `like` ignores case. */
export function looseTests(
  { search, active, updatedSince, key }: RunFilter,
  bind: (value: string | number) => string,
  like: string,
): string[] {
  const tests = active ? ["status IN ('running', 'waiting')"] : [];
  // A pruned run is found only by its key.
  if (key === undefined) tests.push("seq > 0");
  if (updatedSince !== undefined) tests.push(`updated_at >= ${bind(Math.floor(updatedSince))}`);
  if (!search) return tests;
  const pattern = bind(`%${search.replace(/[\\%_]/g, "\\$&")}%`);
  const holders = ["id", "workflow", "key", "correlation"].map(
    (column) => `${column} ${like} ${pattern} ESCAPE '\\'`,
  );
  return [...tests, `(${holders.join(" OR ")})`];
}

export const UNFINISHED = "status IN ('queued', 'running', 'waiting')";

export function backlogOf(runs: string): string {
  return `SELECT mailbox, status, shape, count(*) AS count FROM ${runs}
    WHERE mailbox IS NOT NULL AND ${UNFINISHED} GROUP BY 1, 2, 3`;
}

/** A row without its nulls. */
export function present<T>(row: Record<string, unknown>): T {
  const fields: Record<string, unknown> = {};
  for (const column in row) {
    const value = row[column];
    if (value !== null && value !== undefined) fields[column] = value;
  }
  return fields as T;
}
