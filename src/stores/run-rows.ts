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
