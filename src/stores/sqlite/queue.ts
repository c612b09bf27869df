import type { Admission } from "../../ports/store.ts";
import type { Row, Sql } from "./connection.ts";

/** A claim's `held`: the ledger has given it the resource, and then its run's journal says so too. */
export const [GRANTED, JOURNALED] = [1, 2];
/** The runs with an effect whose resource no one now holds, or became its own just as the run was put down. */
export const UNBLOCKED = `SELECT run FROM resource_claims AS asker WHERE held = ${GRANTED} AND NOT unknown
  OR NOT held AND NOT EXISTS (SELECT 1 FROM resource_claims WHERE resource = asker.resource AND held)`;

const TASK =
  "SELECT id, owner, max(iif(owner IS NULL, coalesce(due_at, 0), 0), updated_at) AS since FROM runs";
const OURS = "mailbox = CAST(?1 AS TEXT) AND shape = ?2";
const ORPHAN = `${TASK} INDEXED BY runs_owned WHERE owner IS NOT NULL AND ${OURS}
  AND (due_at <= CAST(?3 AS INTEGER) OR owner IN (SELECT value FROM json_each(?4))) LIMIT 1`;
const FREED = `${TASK} WHERE id IN (${UNBLOCKED}) AND +owner IS NULL AND +${OURS} LIMIT 1`;
const NEXT = `${TASK} INDEXED BY runs_queued WHERE mailbox IS NOT NULL AND owner IS NULL AND due_at IS NOT NULL
  AND ${OURS} AND due_at <= CAST(?3 AS INTEGER) ORDER BY priority DESC, n LIMIT 1`;
const IN_HAND =
  "SELECT count(*) FROM runs INDEXED BY runs_owned WHERE owner IS NOT NULL AND mailbox = CAST(? AS TEXT)";

export const STIRRING = `SELECT value AS mailbox FROM json_each(?1) WHERE EXISTS (SELECT 1 FROM runs INDEXED BY runs_queued
    WHERE mailbox IS NOT NULL AND owner IS NULL AND due_at IS NOT NULL AND mailbox = value AND +due_at <= ?2)
  UNION ALL SELECT mailbox FROM runs INDEXED BY runs_owned
    WHERE owner IS NOT NULL AND +mailbox IS NOT NULL AND (+owner != ?3 OR +due_at <= ?2)
  UNION ALL SELECT mailbox FROM runs WHERE id IN (${UNBLOCKED}) AND +mailbox IS NOT NULL`;

/** The task of a mailbox that should run next. One whose worker is gone already has its place, so it comes first. */
export function nextTask(
  db: Sql,
  { mailbox, shape, dead, concurrency }: Admission,
  now: number,
): Row | "full" | undefined {
  const [orphan] = db.all(ORPHAN, mailbox, shape, now, JSON.stringify(dead));
  if (orphan) return orphan;
  const task = db.all(FREED, mailbox, shape)[0] ?? db.all(NEXT, mailbox, shape, now)[0];
  return task && Number(db.value(IN_HAND, mailbox)) >= concurrency ? "full" : task;
}
