import type { Claim, Lease, RunRecord } from "../../ports/store.ts";
import { unblockedIn } from "../resource-claims.ts";
import { present, RUN, UNFINISHED } from "../run-rows.ts";
import type { Row, Sql } from "./connection.ts";

export const UNBLOCKED = unblockedIn("resource_claims");

const OURS = "mailbox IS NULL AND shape IN (SELECT value FROM json_each(?1))";
const CLAIMABLE = [
  "owner IN (SELECT value FROM json_each(?2))",
  "due_at <= CAST(?3 AS INTEGER)",
  `owner IS NULL AND id IN (${UNBLOCKED})`,
];
const CLAIMABLE_RUN = `SELECT id FROM runs WHERE id = ?4 AND ${OURS} AND ${UNFINISHED}
  AND (${CLAIMABLE.join(" OR ")} OR owner = ?5 OR (?6 AND owner IS NULL))`;
const CLAIMABLE_RUNS = `SELECT DISTINCT id
  FROM (${CLAIMABLE.map((due) => `SELECT id FROM runs WHERE ${due} AND ${OURS}`).join(" UNION ALL ")})
  LIMIT CAST(?4 AS INTEGER)`;

function claimable(db: Sql, { worker, shapes, dead, limit, run }: Claim, now: number): Row[] {
  const common = [JSON.stringify(shapes), JSON.stringify(dead), now];
  return run
    ? db.all(CLAIMABLE_RUN, ...common, run.id, worker, Number(run.early))
    : db.all(CLAIMABLE_RUNS, ...common, limit);
}

export function lease(db: Sql, run: string, { worker, leaseMs }: Lease, now: number): RunRecord[] {
  const sql = `UPDATE runs SET owner = ?, due_at = ? WHERE id = ? RETURNING ${RUN}`;
  return db.all(sql, worker, now + leaseMs, run).map(present<RunRecord>);
}

export function claimRuns(db: Sql, claim: Claim, now: () => number): RunRecord[] {
  // Most polls find nothing, and need not take the write lock to learn it.
  if (claimable(db, claim, now()).length === 0) return [];
  return db.transaction(false, () =>
    claimable(db, claim, now()).flatMap(({ id }) => lease(db, String(id), claim, now())),
  );
}
