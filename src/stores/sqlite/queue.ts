import type { Admission, Admitted, Intake, RunRecord } from "../../ports/store.ts";
import { lease, UNBLOCKED } from "./claims.ts";
import type { Row, Sql } from "./connection.ts";
import { bookTurn, nextTurn } from "./ledger.ts";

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

const STIRRING = `SELECT value AS mailbox FROM json_each(?1) WHERE EXISTS (SELECT 1 FROM runs INDEXED BY runs_queued
    WHERE mailbox IS NOT NULL AND owner IS NULL AND due_at IS NOT NULL AND mailbox = value AND +due_at <= ?2)
  UNION ALL SELECT mailbox FROM runs INDEXED BY runs_owned
    WHERE owner IS NOT NULL AND +mailbox IS NOT NULL AND (+owner != ?3 OR +due_at <= ?2)
  UNION ALL SELECT mailbox FROM runs WHERE id IN (${UNBLOCKED}) AND +mailbox IS NOT NULL`;

/** The task of a mailbox that should run next. One whose worker is gone already has its place, so it comes first. */
function nextTask(
  db: Sql,
  { mailbox, shape, dead, concurrency }: Admission,
  now: number,
): Row | "full" | undefined {
  const [orphan] = db.all(ORPHAN, mailbox, shape, now, JSON.stringify(dead));
  if (orphan) return orphan;
  const task = db.all(FREED, mailbox, shape)[0] ?? db.all(NEXT, mailbox, shape, now)[0];
  return task && Number(db.value(IN_HAND, mailbox)) >= concurrency ? "full" : task;
}

export function stirring(db: Sql, mailboxes: readonly string[], worker: string, now: number): string[] {
  return db.all(STIRRING, JSON.stringify(mailboxes), now, worker).map(({ mailbox }) => String(mailbox));
}

export function admit(db: Sql, admission: Admission, now: () => number): Intake {
  const { mailbox, gapMs, limit } = admission;
  const rate = `mailbox ${mailbox}`;
  const look = (): { task?: Row; held?: Intake["held"] } => {
    const task = nextTask(db, admission, now());
    if (typeof task !== "object") return { held: task && {} };
    const until = gapMs > 0 ? nextTurn(db, rate, now()) : 0;
    return until > now() ? { held: { until } } : { task };
  };
  // As with a claim, the write lock is taken only when there is something to write.
  const first = look();
  if (!first.task) return { tasks: [], held: first.held };
  return db.transaction(false, () => {
    const tasks: Admitted[] = [];
    while (tasks.length < limit) {
      const { task, held } = look();
      if (!task) return { tasks, held };
      if (gapMs > 0) bookTurn(db, rate, gapMs, now());
      const record = lease(db, String(task.id), admission, now())[0] as RunRecord;
      tasks.push({ record, dueSince: Number(task.since), orphaned: task.owner !== null });
    }
    return { tasks };
  });
}
