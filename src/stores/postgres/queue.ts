import type { Admission, Intake, RunRecord } from "../../ports/store.ts";
import { present, RUN } from "../run-rows.ts";
import { LEASES_END, UNBLOCKED_RUNS } from "./claims.ts";
import { type Connections, exclusively, NOW } from "./connections.ts";
import { booking, nextTurn } from "./ledger.ts";

const STIRRING = `SELECT keelson.stirring($1, $2, ${NOW}, ${UNBLOCKED_RUNS}) AS mailbox`;

const admitting = (itsTurn: string): string => `SELECT orphaned, since, room, ${RUN}
  FROM keelson.admit($4, $5, $1, $2, $3, $6, $7, ${NOW}, ${LEASES_END}, ${itsTurn}, ${UNBLOCKED_RUNS}), LATERAL (SELECT (leased).*) AS run`;

const ADMIT = admitting("true");
const ADMIT_IN_TURN = `WITH task AS (${admitting(`${nextTurn("$9")} <= ${NOW}`)}),
  booked AS (${booking("$9", "$8", "FROM task WHERE id IS NOT NULL")})
  SELECT *, ${nextTurn("$9")} AS turn FROM task`;

export async function stirring(
  db: Connections,
  mailboxes: readonly string[],
  worker: string,
): Promise<string[]> {
  return (await db.all(STIRRING, mailboxes, worker)).map(({ mailbox }) => String(mailbox));
}

export async function admit(db: Connections, admission: Admission): Promise<Intake> {
  const { worker, leaseMs, dead, mailbox, shape, concurrency, limit, gapMs } = admission;
  const rate = `mailbox ${mailbox}`;
  const terms = [worker, leaseMs, dead, mailbox, shape, concurrency, limit];
  // Two workers must not both count the same free place.
  const [, rows = []] = await db.write(false, [
    exclusively(rate),
    gapMs > 0 ? [ADMIT_IN_TURN, ...terms, gapMs, rate] : [ADMIT, ...terms],
  ]);
  const intake: Intake = { tasks: [] };
  for (const { orphaned, since, turn, room, ...record } of rows) {
    if (record.id === null) intake.held = room ? { until: Number(turn) } : {};
    else
      intake.tasks.push({
        record: present<RunRecord>(record),
        dueSince: Number(since),
        orphaned: orphaned === true,
      });
  }
  return intake;
}
