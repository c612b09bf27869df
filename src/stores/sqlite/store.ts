import { hasEnded } from "../../core/ref.ts";
import type { Holder, Ledger, Page, PageTerms } from "../../ports/ledger.ts";
import type {
  Admission,
  Admitted,
  Batch,
  Change,
  Claim,
  Entry,
  Lease,
  RunFilter,
  RunRecord,
  Snapshot,
  Store,
} from "../../ports/store.ts";
import type { Blob } from "../../values/vault.ts";
import type { Parameter, Row, Sql } from "./connection.ts";
import { SqliteMemory } from "./memory.ts";
import { IN_MEMORY, openDatabase } from "./open.ts";
import { pageOf, turnPage } from "./pages.ts";
import { GRANTED, JOURNALED, nextTask, STIRRING, UNBLOCKED } from "./queue.ts";
import { WakeFile } from "./wake-file.ts";

const RUN = `id, workflow, key, input_digest AS inputDigest, plan, shape, origin, created_at AS createdAt,
  updated_at AS updatedAt, status, seq, head, owner, due_at AS dueAt, mailbox, priority, correlation, parent,
  nullif(tenant, '') AS tenant`;
const NUMBER = "(SELECT n FROM runs WHERE id = ?1)";
const UNFINISHED = "status IN ('queued', 'running', 'waiting')";

// SQLite compiles a statement anew at every call if a bare parameter is its LIMIT, or may pick a partial
// index. That costs several times the query, and a CAST prevents it.
const ENTRIES = `SELECT place & 0xffffffff AS seq, at, lower(hex(hash)) AS hash, events FROM entries
  WHERE place > (${NUMBER} << 32 | ?2) AND place < (${NUMBER} + 1 << 32) ORDER BY place LIMIT CAST(?3 AS INTEGER)`;
const ADD_ENTRY = `INSERT INTO entries VALUES (${NUMBER} << 32 | ?2, ?3, unhex(?4), ?5)`;

const MOVE = `UPDATE runs SET seq = coalesce(?, seq), head = coalesce(?, head),
  updated_at = coalesce(?, updated_at), status = ?`;
const FENCE = "WHERE id = ? AND head = ? AND owner = ?";
const ADVANCE = `${MOVE} ${FENCE}`;
const ADVANCE_WITH_LEASE = `${MOVE}, owner = ?, due_at = ? ${FENCE}`;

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

function present<T>(row: Row): T {
  const fields: Row = {};
  for (const column in row) {
    const value = row[column];
    if (value !== null && value !== undefined) fields[column] = value;
  }
  return fields as T;
}

/** The store and the ledger in one SQLite file, which several processes on one machine may share. */
export class SqliteStore implements Store, Ledger {
  readonly memory: SqliteMemory;
  readonly #db: Sql;
  readonly #now: () => number;
  readonly #wake?: WakeFile;

  constructor(db: Sql, now: () => number) {
    this.#db = db;
    this.#now = now;
    this.memory = new SqliteMemory(db, now);
    this.#wake = db.path === IN_MEMORY ? undefined : new WakeFile(db.path);
  }

  static async open(path: string, now: () => number = Date.now): Promise<SqliteStore> {
    return new SqliteStore(await openDatabase(path), now);
  }

  async commit(batch: Batch): Promise<boolean[]> {
    const taken = this.#db.transaction(batch.sync, () => {
      this.#putBlobs(batch.blobs);
      const now = this.#now();
      return batch.changes.map((change) => {
        const fenced = change.create ? this.#create(change, batch, now) : this.#advance(change, batch, now);
        if (fenced) this.#append(change);
        return fenced;
      });
    });
    if (batch.changes.some(({ create }) => create?.mailbox !== undefined)) this.#wake?.touch();
    return taken;
  }

  async amend(
    run: string,
    seq: number,
    blobs: Blob[],
    decide: (newer: Entry[]) => Change | undefined,
  ): Promise<void> {
    this.#db.transaction(true, () => {
      const change = decide(this.#entries(run, seq, -1));
      if (!change?.entry) return;
      this.#putBlobs(blobs);
      this.#db.run(
        `UPDATE runs SET seq = ?2, head = ?3, updated_at = ?4, status = ?5, owner = iif(?6, NULL, owner),
           due_at = iif(?6 OR owner IS NULL, ?7, due_at) WHERE id = ?1`,
        run,
        change.entry.seq,
        change.entry.hash,
        change.entry.at,
        change.status,
        Number(hasEnded(change.status)),
        change.release?.dueAt ?? null,
      );
      this.#append(change);
    });
    this.#wake?.touch();
  }

  async claim(claim: Claim): Promise<RunRecord[]> {
    // Most polls find nothing, and need not take the write lock to learn it.
    if (this.#claimable(claim).length === 0) return [];
    return this.#db.transaction(false, () =>
      this.#claimable(claim).flatMap(({ id }) => this.#lease(String(id), claim)),
    );
  }

  async stirring(mailboxes: readonly string[], worker: string): Promise<string[]> {
    return this.#db
      .all(STIRRING, JSON.stringify(mailboxes), this.#now(), worker)
      .map(({ mailbox }) => String(mailbox));
  }

  async admit(admission: Admission): Promise<Admitted | { until?: number } | undefined> {
    const { mailbox, gapMs } = admission;
    const limit = `mailbox ${mailbox}`;
    const look = (
      take: (task: Row) => Admitted | { until?: number } | undefined,
    ): ReturnType<typeof take> => {
      const now = this.#now();
      const task = nextTask(this.#db, admission, now);
      if (typeof task !== "object") return task && {};
      const until = gapMs > 0 ? this.#nextTurn(limit) : 0;
      return until > this.#now() ? { until } : take(task);
    };
    // As with a claim, the write lock is taken only when there is something to write.
    return look(() =>
      this.#db.transaction(false, () =>
        look(({ id, owner, since }) => {
          if (gapMs > 0) this.#book(limit, gapMs);
          const [record] = this.#lease(String(id), admission);
          return record && { record, dueSince: Number(since), orphaned: owner !== null };
        }),
      ),
    );
  }

  async backlog(): ReturnType<Store["backlog"]> {
    const sql = `SELECT mailbox, status, shape, count(*) AS count FROM runs
      WHERE mailbox IS NOT NULL AND ${UNFINISHED} GROUP BY 1, 2, 3`;
    return this.#db.all(sql).map(present<Awaited<ReturnType<Store["backlog"]>>[number]>);
  }

  async renew({ worker, leaseMs }: Lease, runs: string[]): Promise<void> {
    const sql =
      "UPDATE runs SET due_at = ? WHERE owner = CAST(? AS TEXT) AND id IN (SELECT value FROM json_each(?))";
    this.#db.transaction(false, () => this.#db.run(sql, this.#now() + leaseMs, worker, JSON.stringify(runs)));
  }

  async owners(): Promise<string[]> {
    return this.#db
      .all("SELECT DISTINCT owner FROM runs WHERE owner IS NOT NULL")
      .map(({ owner }) => String(owner));
  }

  async run(id: string): Promise<RunRecord | undefined> {
    return this.#db.all(`SELECT ${RUN} FROM runs WHERE id = ?`, id).map(present<RunRecord>)[0];
  }

  async list({ limit = -1, before, ...filter }: RunFilter): Promise<RunRecord[]> {
    const columns = (
      ["status", "workflow", "key", "owner", "mailbox", "correlation", "parent", "tenant"] as const
    ).filter((column) => filter[column] !== undefined);
    const older = before === undefined ? "1" : `n < ${NUMBER}`;
    // Only runs that have a tenant are indexed by it.
    const tenanted = filter.tenant ? "tenant <> ''" : "1";
    const where = [older, tenanted, ...columns.map((column) => `${column} = CAST(? AS TEXT)`)].join(" AND ");
    const values = columns.map((column): Parameter => filter[column] ?? null);
    const sql = `SELECT ${RUN} FROM runs WHERE ${where} ORDER BY n DESC LIMIT CAST(? AS INTEGER)`;
    return this.#db
      .all(sql, ...(before === undefined ? [] : [before]), ...values, limit)
      .map(present<RunRecord>);
  }

  async entries(run: string, afterSeq: number, limit: number): Promise<Entry[]> {
    return this.#entries(run, afterSeq, limit);
  }

  async snapshot(run: string): Promise<Snapshot | undefined> {
    return this.#db
      .all(`SELECT seq, head, checksum, state FROM snapshots WHERE run = ${NUMBER}`, run)
      .map(present<Snapshot>)[0];
  }

  async blob(hash: string): Promise<Uint8Array | undefined> {
    const bytes = this.#db.value("SELECT bytes FROM blobs WHERE hash = unhex(?)", hash);
    return bytes instanceof Uint8Array ? bytes : undefined;
  }

  async acquire(resource: string, { key, run }: Holder, head: string): Promise<Holder | undefined> {
    const db = this.#db;
    return db.transaction(false, () => {
      if (db.value("SELECT head FROM runs WHERE id = ?", run) !== head) return undefined;
      db.run(
        "INSERT OR IGNORE INTO resource_claims (effect, resource, run) VALUES (?, ?, ?)",
        key,
        resource,
        run,
      );
      db.run("UPDATE OR IGNORE resource_claims SET held = ? WHERE effect = ? AND NOT held", GRANTED, key);
      return this.#holder(resource);
    });
  }

  async holder(resource: string): Promise<Holder | undefined> {
    return this.#holder(resource);
  }

  async book(limit: string, gapMs: number): Promise<number> {
    return gapMs === 0 ? this.#nextTurn(limit) : this.#db.transaction(false, () => this.#book(limit, gapMs));
  }

  async page(book: string, version?: number): Promise<Page | undefined> {
    return pageOf(this.#db, book, version);
  }

  async turnPage(book: string, page: Page, terms: PageTerms): Promise<boolean> {
    return turnPage(this.#db, book, page, terms);
  }

  async holdOff(limit: string, until: number): Promise<void> {
    const sql =
      "INSERT INTO rate_limits VALUES (?1, ?2) ON CONFLICT DO UPDATE SET next_turn = max(next_turn, ?2)";
    this.#db.transaction(false, () => this.#db.run(sql, limit, Math.ceil(until)));
  }

  watch(changed: () => void): void {
    this.#wake?.watch(changed);
  }

  async close(): Promise<void> {
    this.#wake?.close();
    this.#db.checkpoint();
    this.#db.close();
  }

  #lease(run: string, { worker, leaseMs }: Lease): RunRecord[] {
    const sql = `UPDATE runs SET owner = ?, due_at = ? WHERE id = ? RETURNING ${RUN}`;
    return this.#db.all(sql, worker, this.#now() + leaseMs, run).map(present<RunRecord>);
  }

  #nextTurn(limit: string): number {
    const booked = this.#db.value("SELECT next_turn FROM rate_limits WHERE name = ?", limit);
    return Math.max(this.#now(), Number(booked ?? 0));
  }

  #book(limit: string, gapMs: number): number {
    const turn = this.#nextTurn(limit);
    this.#db.run("INSERT OR REPLACE INTO rate_limits VALUES (?, ?)", limit, Math.ceil(turn + gapMs));
    return turn;
  }

  #holder(resource: string): Holder | undefined {
    const [holder] = this.#db.all(
      "SELECT effect, run, unknown FROM resource_claims WHERE resource = ? AND held",
      resource,
    );
    return holder && { key: String(holder.effect), run: String(holder.run), unknown: holder.unknown === 1 };
  }

  #putBlobs(blobs: Blob[]): void {
    for (const { hash, bytes } of blobs)
      this.#db.run("INSERT OR IGNORE INTO blobs VALUES (unhex(?), ?)", hash, bytes);
  }

  #entries(run: string, afterSeq: number, limit: number): Entry[] {
    return this.#db.all(ENTRIES, run, afterSeq, limit) as unknown as Entry[];
  }

  #create({ create, entry, status, release }: Change, { worker, leaseMs }: Lease, now: number): boolean {
    if (!create || !entry) return false;
    const { id, workflow, key = null, inputDigest = null, plan, shape, origin = null, createdAt } = create;
    const { mailbox = null, priority = null, correlation = null, parent = null } = create;
    if (parent && this.#db.value("SELECT status FROM runs WHERE id = ?", parent) === "cancelled")
      return false;
    const lease = release ? [null, release.dueAt ?? null] : [worker, now + leaseMs];
    const identity = [id, workflow, key, inputDigest, plan, shape, origin, createdAt];
    const sql =
      "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
    const task = [mailbox, priority, correlation, parent, create.tenant ?? ""];
    return (
      this.#db.run(sql, ...identity, entry.at, status, entry.seq, entry.hash, ...lease, ...task).changes > 0
    );
  }

  /** Moves the head, if it is where the worker thinks and the run is still the worker's. */
  #advance(
    { run, after, entry, status, release }: Change,
    { worker, leaseMs, sync }: Batch,
    now: number,
  ): boolean {
    const moved = [entry?.seq ?? null, entry?.hash ?? null, entry?.at ?? null, status];
    // A plain step leaves the lease alone, and so touches no index.
    const lease = release ? [null, release.dueAt ?? null] : sync ? [worker, now + leaseMs] : [];
    const sql = lease.length > 0 ? ADVANCE_WITH_LEASE : ADVANCE;
    return this.#db.run(sql, ...moved, ...lease, run, after, worker).changes > 0;
  }

  #append({ run, entry, snapshot, effects }: Change): void {
    const db = this.#db;
    if (entry) db.run(ADD_ENTRY, run, entry.seq, entry.at, entry.hash, entry.events);
    if (snapshot) {
      const { seq, head, checksum, state } = snapshot;
      db.run(
        `INSERT OR REPLACE INTO snapshots VALUES (${NUMBER}, ?2, ?3, ?4, ?5)`,
        run,
        seq,
        head,
        checksum,
        state,
      );
    }
    for (const { key, now } of effects) {
      if (now === "settled") db.run("DELETE FROM resource_claims WHERE effect = ?", key);
      else
        db.run(
          "UPDATE resource_claims SET held = ?, unknown = ? WHERE effect = ? AND held",
          JOURNALED,
          Number(now === "unknown"),
          key,
        );
    }
  }

  #claimable({ worker, shapes, dead, limit, run }: Claim): Row[] {
    const common = [JSON.stringify(shapes), JSON.stringify(dead), this.#now()];
    return run
      ? this.#db.all(CLAIMABLE_RUN, ...common, run.id, worker, Number(run.early))
      : this.#db.all(CLAIMABLE_RUNS, ...common, limit);
  }
}
