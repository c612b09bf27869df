import type { Admission, RunRecord, Store } from "../../ports/store.ts";
import { present, RUN } from "../run-rows.ts";
import { LEASES_END, UNBLOCKED_RUNS } from "./claims.ts";
import { type Connections, exclusively, NOW } from "./connections.ts";
import { booking, nextTurn } from "./ledger.ts";

const STIRRING = `SELECT keelson.stirring($1, $2, ${NOW}, ${UNBLOCKED_RUNS}) AS mailbox`;

const admitting = (itsTurn: string): string => `SELECT orphaned, since, room, ${RUN}
  FROM keelson.admit($4, $5, $1, $2, $3, $6, ${NOW}, ${LEASES_END}, ${itsTurn}, ${UNBLOCKED_RUNS}), LATERAL (SELECT (leased).*) AS run`;

const ADMIT = admitting("true");
const ADMIT_IN_TURN = `WITH task AS (${admitting(`${nextTurn("$8")} <= ${NOW}`)}),
  booked AS (${booking("$8", "$7", "FROM task WHERE id IS NOT NULL")})
  SELECT *, ${nextTurn("$8")} AS turn FROM task`;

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
  const terms = [worker, leaseMs, dead, mailbox, shape, concurrency];
  // Two workers must not both count the same free place.
  const [, [row] = []] = await db.write(false, [
    exclusively(limit),
    gapMs > 0 ? [ADMIT_IN_TURN, ...terms, gapMs, limit] : [ADMIT, ...terms],
  ]);
  if (!row) return undefined;
  const { orphaned, since, turn, room, ...record } = row;
  if (record.id === null) return room ? { until: Number(turn) } : {};
  return { record: present<RunRecord>(record), dueSince: Number(since), orphaned: orphaned === true };
}
