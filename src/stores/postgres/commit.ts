import { KeelsonError } from "../../core/error.ts";
import { hasEnded } from "../../core/ref.ts";
import type { Batch, Change, Entry, Lease, Store } from "../../ports/store.ts";
import type { Blob } from "../../values/vault.ts";
import { JOURNALED } from "../resource-claims.ts";
import { shorten, spelledOut } from "../shorthand.ts";
import { type Column, tableOf, wholeMs } from "./columns.ts";
import { begin, COMMIT, type Connections, NOW, type Statement } from "./connections.ts";
import { notify } from "./listener.ts";
import { matches } from "./migrations.ts";
import { packed } from "./packing.ts";

// Locks are taken in one order, so that deadlocks are rare: runs by number, then what belongs to them, then blobs by
// hash. The statements after the first act only for runs whose head shows that their change was taken.

export const ENTRIES = `SELECT seq, at, encode(hash, 'hex') AS hash, events FROM keelson.entries
  WHERE run = (SELECT n FROM keelson.runs WHERE id = $1) AND seq > $2 ORDER BY seq LIMIT $3`;

export const LOCK_OWNED =
  "SELECT n FROM keelson.runs WHERE id = ANY($1) AND owner = $2 ORDER BY n FOR NO KEY UPDATE";

const BLOBS_AT_ONCE = 100;

const MOVE: Column<Change>[] = [
  ["id", "text", ({ run }) => run],
  ["status", "text", ({ status }) => status],
  ["seq", "int", ({ entry }) => entry?.seq],
  ["at", "bigint", ({ entry }) => entry?.at],
  ["hash", "text", ({ entry }) => entry?.hash],
  ["events", "text", ({ entry }) => entry && shorten(entry.events)],
  ["released", "bool", ({ release }) => release !== undefined],
  ["due_at", "bigint", ({ release }) => wholeMs(release?.dueAt)],
];

const ADD_ENTRIES = "INSERT INTO keelson.entries (run, seq, at, hash, events)";

const ADVANCES = tableOf([...MOVE, ["after", "text", ({ after }) => after]], 3);
/** A plain step leaves the lease alone, and so touches no index. The `||` keeps the planner off the index of owners. */
const ADVANCE = `WITH moved AS (
    UPDATE keelson.runs r SET seq = coalesce(c.seq, r.seq), head = coalesce(c.hash, r.head), status = c.status,
      updated_at = coalesce(c.at, r.updated_at), owner = CASE WHEN NOT released THEN owner END,
      due_at = CASE WHEN released THEN c.due_at ELSE coalesce(${NOW} + $2, r.due_at) END
    FROM ${ADVANCES.from} WHERE r.id = ANY($3) AND r.id = c.id AND r.head = c.after AND r.owner || '' = $1
    RETURNING r.n, r.id, c.seq, c.at, c.hash, c.events),
  added AS (${ADD_ENTRIES} SELECT n, seq, at, decode(hash, 'hex'), events FROM moved WHERE seq IS NOT NULL)
  SELECT id FROM moved`;

const FIXED: Column<Change>[] = [
  ["workflow", "text", ({ create }) => create?.workflow],
  ["tenant", "text", ({ create }) => create?.tenant ?? ""],
  ["key", "text", ({ create }) => create?.key],
  ["input_digest", "text", ({ create }) => create?.inputDigest],
  ["plan", "text", ({ create }) => create?.plan],
  ["shape", "text", ({ create }) => create?.shape],
  ["origin", "text", ({ create }) => create?.origin],
  ["created_at", "bigint", ({ create }) => create?.createdAt],
  ["mailbox", "text", ({ create }) => create?.mailbox],
  ["priority", "bigint", ({ create }) => create?.priority],
  ["correlation", "text", ({ create }) => create?.correlation],
  ["parent", "text", ({ create }) => create?.parent],
];
const FIXED_NAMES = FIXED.map(([name]) => name).join(", ");
const CREATIONS = tableOf([...MOVE, ...FIXED], 3);
/** The parent stays locked, so whoever cancels it either comes first or finds the new run. */
const CREATE = `WITH c AS (SELECT * FROM ${CREATIONS.from}),
  made AS (
    INSERT INTO keelson.runs (id, ${FIXED_NAMES}, updated_at, status, seq, head, owner, due_at)
    SELECT id, ${FIXED_NAMES}, at, status, seq, hash, CASE WHEN NOT released THEN $1 END,
      CASE WHEN released THEN due_at ELSE ${NOW} + $2 END
    FROM c WHERE parent IS NULL
      OR (SELECT status FROM keelson.runs WHERE id = c.parent FOR SHARE) IS DISTINCT FROM 'cancelled'
    ORDER BY place ON CONFLICT DO NOTHING RETURNING n, id),
  added AS (${ADD_ENTRIES} SELECT n, seq, at, decode(hash, 'hex'), events FROM made JOIN c USING (id))
  SELECT id FROM made`;

const AMEND = `WITH moved AS (
    UPDATE keelson.runs SET seq = $2, updated_at = $3, head = $4, status = $6, owner = CASE WHEN NOT $7 THEN owner END,
      due_at = CASE WHEN $7 OR owner IS NULL THEN $8 ELSE due_at END
    WHERE id = $1 RETURNING n)
  ${ADD_ENTRIES} SELECT n, $2, $3, decode($4, 'hex'), $5 FROM moved`;

const SNAPSHOT = `INSERT INTO keelson.snapshots SELECT n, $3, head, $4, $5 FROM keelson.runs WHERE id = $1 AND head = $2
  ON CONFLICT (run) DO UPDATE SET (seq, head, checksum, state) = (excluded.seq, excluded.head, excluded.checksum, excluded.state)`;

const MIGRATE =
  "UPDATE keelson.runs SET shape = $3, origin = coalesce($4, origin) WHERE id = $1 AND head = $2";

const NEWS = tableOf<{ run: string; head?: string; key: string; now: string }>([
  ["run", "text", ({ run }) => run],
  ["head", "text", ({ head }) => head],
  ["key", "text", ({ key }) => key],
  ["now", "text", ({ now }) => now],
]);
const CONCERNED = `${matches("effect", "c.key")} AND c.head = (SELECT head FROM keelson.runs WHERE id = c.run)`;
const RECORD_EFFECTS = `WITH c AS (SELECT * FROM ${NEWS.from}),
  freed AS (DELETE FROM keelson.resource_claims USING c WHERE now = 'settled' AND ${CONCERNED})
  UPDATE keelson.resource_claims SET held = ${JOURNALED}, unknown = (now = 'unknown')
  FROM c WHERE now <> 'settled' AND held > 0 AND ${CONCERNED}`;

const WRITTEN = `SELECT r.id FROM unnest($1::text[], $2::int[], $3::text[]) AS c(id, seq, hash)
  JOIN keelson.runs r USING (id) JOIN keelson.entries e ON run = n AND e.seq = c.seq AND e.hash = decode(c.hash, 'hex')`;

const HOLD = `INSERT INTO keelson.blob_holds SELECT run, decode(hash, 'hex') FROM unnest($1::text[], $2::text[]) AS c(run, hash)
  ON CONFLICT DO NOTHING`;
const REPRIEVE = `DELETE FROM keelson.doomed_blobs WHERE hash = ANY(ARRAY(SELECT decode(hex, 'hex') FROM unnest($1::text[]) AS hex))`;

/** A blob that is there already is locked. That counts as a write, without which a commit would not sync. */
function putBlobs(blobs: Blob[]): Statement[] {
  const sorted = [...new Map(blobs.map(({ hash, bytes }) => [hash, bytes]))].sort(([a], [b]) =>
    a < b ? -1 : 1,
  );
  const statements: Statement[] = [];
  for (let at = 0; at < sorted.length; at += BLOBS_AT_ONCE) {
    const some = sorted.slice(at, at + BLOBS_AT_ONCE);
    const rows = some.map(
      (_, index) => `(decode($${3 * index + 1}, 'hex'), $${3 * index + 2}, $${3 * index + 3})`,
    );
    statements.push([
      `INSERT INTO keelson.blobs VALUES ${rows} ON CONFLICT (hash) DO UPDATE SET bytes = NULL WHERE false`,
      ...some.flatMap(([hash, bytes]) => [hash, ...packed(bytes)]),
    ]);
  }
  // This comes after the lock that an insert takes, so it sees the dooms of any prune that it had to wait for.
  if (sorted.length > 0) statements.push([REPRIEVE, sorted.map(([hash]) => hash)]);
  return statements;
}

/** What is written once the runs are locked, and so sees every claim that was made before. */
function attachments(changes: Change[], blobs: Blob[]): Statement[] {
  const statements: Statement[] = [];
  const news = new Map<string, Parameters<typeof NEWS.of>[0][number]>();
  for (const { run, entry, snapshot, effects, migrate } of changes) {
    if (migrate) statements.push([MIGRATE, run, entry?.hash, migrate.shape, migrate.origin ?? null]);
    if (snapshot)
      statements.push([SNAPSHOT, run, snapshot.head, snapshot.seq, snapshot.checksum, snapshot.state]);
    for (const effect of effects)
      if (news.get(effect.key)?.now !== "settled")
        news.set(effect.key, { run, head: entry?.hash, ...effect });
  }
  if (news.size > 0) statements.push([RECORD_EFFECTS, ...NEWS.of([...news.values()])]);
  return [...statements, ...putBlobs(blobs)];
}

function moves(changes: Change[], { worker, leaseMs }: Lease, renew: boolean): Statement[] {
  const advances = changes.filter(({ create }) => !create);
  const creations = changes.filter(({ create, entry }) => create && entry);
  const statements: Statement[] = [];
  if (advances.length > 1)
    statements.push([
      `SELECT count(*) FROM (${LOCK_OWNED}) AS locked`,
      advances.map(({ run }) => run),
      worker,
    ]);
  if (advances.length > 0)
    statements.push([ADVANCE, worker, renew ? leaseMs : null, ...ADVANCES.of(advances)]);
  if (creations.length > 0) statements.push([CREATE, worker, leaseMs, ...CREATIONS.of(creations)]);
  return statements;
}

const APPEND = `SELECT keelson.append($1, $2, $3, $4, $5, $6, $7, $8) AS taken, set_config('synchronous_commit', 'off', true)`;

/** The whole of a batch as one statement, if it is a plain step of one run. */
function plainStep({ changes, blobs, sync, holds, worker }: Batch): Statement | undefined {
  const [change] = changes;
  if (!change?.entry || changes.length > 1 || blobs.length > 0 || sync || holds) return undefined;
  const { run, after, status, entry, release, create, snapshot, migrate, effects } = change;
  if (release || create || snapshot || migrate || effects.length > 0) return undefined;
  return [APPEND, run, worker, after, status, entry.seq, entry.at, entry.hash, shorten(entry.events)];
}

function statementsOf(db: Connections, batch: Batch): Statement[] {
  const { changes, blobs, sync, holds = [] } = batch;
  const statements = [
    begin(sync || holds.length > 0),
    ...moves(changes, batch, sync),
    ...attachments(changes, blobs),
  ];
  if (holds.length > 0) statements.push([HOLD, holds.map(({ run }) => run), holds.map(({ hash }) => hash)]);
  if (changes.some(({ create }) => create?.mailbox !== undefined)) statements.push(notify(db.address));
  return statements;
}

/** One round trip, whatever the batch holds. */
export function commit(db: Connections, batch: Batch): Promise<boolean[]> {
  const { changes } = batch;
  return db.session(async (send, again) => {
    const step = again ? undefined : plainStep(batch);
    if (step) return [(await send([step]))[0]?.[0]?.taken === true];
    // If only the reply was lost, the fence now refuses what was taken then. The journal knows which that was.
    const written: Statement[] = again
      ? [
          [
            WRITTEN,
            changes.map(({ run }) => run),
            changes.map(({ entry }) => entry?.seq),
            changes.map(({ entry }) => entry?.hash),
          ],
        ]
      : [];
    const taken = new Set(
      (await send([...statementsOf(db, batch), ...written, COMMIT])).flat().map(({ id }) => id),
    );
    return changes.map(({ run }) => taken.has(run));
  });
}

export function amend(
  db: Connections,
  ...[run, seq, blobs, decide]: Parameters<Store["amend"]>
): Promise<void> {
  let change: Change | undefined;
  return db.session(async (send) => {
    const lock: Statement = ["SELECT head FROM keelson.runs WHERE id = $1 FOR NO KEY UPDATE", run];
    const [, [locked] = [], rows] = await send([begin(true), lock, [ENTRIES, run, seq, null]]);
    const newer = (rows as unknown as Entry[]).map(spelledOut);
    change ??= decide(newer);
    const entry = change?.entry;
    if (!change || !entry || newer.some(({ hash }) => hash === entry.hash))
      return void (await send([COMMIT]));
    if (locked?.head !== change.after) {
      const message = `${db.address.shown} was interrupted while ${run} was being changed. Nothing was recorded: try again.`;
      throw new KeelsonError("database_busy", message);
    }
    const { status, release } = change;
    const dueAt = wholeMs(release?.dueAt);
    await send([
      [AMEND, run, entry.seq, entry.at, entry.hash, shorten(entry.events), status, hasEnded(status), dueAt],
      ...attachments([change], blobs),
      notify(db.address),
      COMMIT,
    ]);
  });
}
