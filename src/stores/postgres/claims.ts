import type { Claim, RunRecord } from "../../ports/store.ts";
import { unblockedIn } from "../resource-claims.ts";
import { present, RUN, UNFINISHED } from "../run-rows.ts";
import { type Connections, NOW, type Statement } from "./connections.ts";

/** As an array, so that the planner starts from the few claims and not from the many runs. */
export const UNBLOCKED_RUNS = `ARRAY(${unblockedIn("keelson.resource_claims")})`;

// The statements that lease take the worker, its lease and the dead workers as their first three parameters.
const LEASE = `UPDATE keelson.runs SET owner = $1, due_at = ${NOW} + $2`;
/** No one could renew while the server was down, so for a moment after it starts no lease has ended. */
export const LEASES_END =
  "pg_postmaster_start_time() < statement_timestamp() - least($2::bigint, 3000) * interval '1 ms'";
const DUE = `due_at <= ${NOW} AND (owner IS NULL OR ${LEASES_END})`;

const OURS = "mailbox IS NULL AND shape = ANY($4)";
const CLAIMABLE = ["owner = ANY($3)", DUE, `owner IS NULL AND id = ANY(${UNBLOCKED_RUNS})`];

const CLAIM_RUN = `${LEASE} WHERE id = $5 AND ${OURS} AND ${UNFINISHED}
  AND (${CLAIMABLE.join(" OR ")} OR owner = $1 OR ($6 AND owner IS NULL)) RETURNING ${RUN}`;

const ORDERS = ["owner", "due_at", "id"];
const CLAIM_RUNS = `WITH ${CLAIMABLE.map(
  (due, index) =>
    `due${index} AS (SELECT n FROM keelson.runs WHERE ${due} AND ${OURS}
      ORDER BY ${ORDERS[index]} LIMIT $5 FOR NO KEY UPDATE SKIP LOCKED)`,
)} ${LEASE} WHERE n = ANY(ARRAY(TABLE due0 UNION ALL TABLE due1 UNION ALL TABLE due2 LIMIT $5)) RETURNING ${RUN}`;

/** If the reply is lost, the runs that it named wait for their leases to end. */
export async function claimRuns(db: Connections, claim: Claim): Promise<RunRecord[]> {
  const { worker, leaseMs, dead, shapes, limit, run } = claim;
  const common = [worker, leaseMs, dead, shapes];
  const statement: Statement = run
    ? [CLAIM_RUN, ...common, run.id, run.early]
    : [CLAIM_RUNS, ...common, limit];
  const [rows = []] = await db.write(false, [statement]);
  return rows.map(present<RunRecord>);
}
