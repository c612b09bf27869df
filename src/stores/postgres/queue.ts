import type { Admission, RunRecord, Store } from "../../ports/store.ts";
import { present, RUN } from "../run-rows.ts";
import { DUE, LEASE, UNBLOCKED } from "./claims.ts";
import { type Connections, exclusively, NOW } from "./connections.ts";
import { booking, nextTurn } from "./ledger.ts";

const QUEUED = `owner IS NULL AND due_at <= ${NOW}`;

const STIRRING = `SELECT name AS mailbox FROM unnest($1::text[]) AS name,
    LATERAL (SELECT FROM keelson.runs WHERE mailbox = name AND ${QUEUED} ORDER BY priority DESC, n LIMIT 1) AS first
  UNION SELECT mailbox FROM keelson.runs
    WHERE owner IS NOT NULL AND mailbox = ANY($1) AND (owner <> $2 OR due_at <= ${NOW})
  UNION SELECT mailbox FROM keelson.runs WHERE ${UNBLOCKED} AND mailbox = ANY($1)`;

const candidate = (where: string, order = ""): string => `SELECT n AS chosen, owner IS NOT NULL AS orphaned,
    greatest(CASE WHEN owner IS NULL THEN due_at END, updated_at) AS since
  FROM keelson.runs WHERE mailbox = $4 AND shape = $5 AND ${where} ${order} LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED`;

/** A task whose worker is gone already has its place, so it comes first. Later candidates are sought only if needed. */
const ADMIT = `WITH orphan AS (${candidate(`owner IS NOT NULL AND (owner = ANY($3) OR ${DUE})`, "ORDER BY owner")}),
  freed AS (${candidate(`owner IS NULL AND ${UNBLOCKED}`)}),
  next AS (${candidate(QUEUED, "ORDER BY priority DESC, n")}),
  task AS (SELECT *, CASE WHEN $7::float8 > 0 THEN ${nextTurn("$8")} ELSE 0 END AS turn,
      orphaned OR (SELECT count(*) FROM keelson.runs WHERE owner IS NOT NULL AND mailbox = $4) < $6::float8 AS room
    FROM (TABLE orphan UNION ALL TABLE freed UNION ALL TABLE next LIMIT 1) AS first),
  leased AS (${LEASE} WHERE n = (SELECT chosen FROM task WHERE room AND turn <= ${NOW}) RETURNING ${RUN}),
  booked AS (${booking("$8", "$7", "FROM leased WHERE $7 > 0")})
  SELECT orphaned, since, turn, room, leased.* FROM task LEFT JOIN leased ON true`;

export async function stirring(
  db: Connections,
  mailboxes: readonly string[],
  worker: string,
): Promise<string[]> {
  return (await db.all(STIRRING, mailboxes, worker)).map(({ mailbox }) => String(mailbox));
}

export async function admit(db: Connections, admission: Admission): ReturnType<Store["admit"]> {
  const { worker, leaseMs, dead, mailbox, shape, concurrency, gapMs } = admission;
  const limit = `mailbox ${mailbox}`;
  // Two workers must not both count the same free place.
  const [, [row] = []] = await db.write(false, [
    exclusively(limit),
    [ADMIT, worker, leaseMs, dead, mailbox, shape, concurrency, gapMs, limit],
  ]);
  if (!row) return undefined;
  const { orphaned, since, turn, room, ...record } = row;
  if (record.id === null) return room ? { until: Number(turn) } : {};
  return { record: present<RunRecord>(record), dueSince: Number(since), orphaned: orphaned === true };
}
