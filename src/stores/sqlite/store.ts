import { hasEnded } from "../../core/ref.ts";
import type {
  Admission,
  Backlog,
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
import { backlogOf, FILTERS, looseTests, present, RUN } from "../run-rows.ts";
import { shorten, spelledOut } from "../shorthand.ts";
import { claimRuns } from "./claims.ts";
import type { Parameter, Sql } from "./connection.ts";
import { recordEffects, SqliteLedger } from "./ledger.ts";
import { SqliteMemory } from "./memory.ts";
import { IN_MEMORY, openDatabase } from "./open.ts";
import { admit, stirring } from "./queue.ts";
import { SqliteSearch } from "./search.ts";
import { SqliteUpkeep } from "./upkeep.ts";
import { WakeFile } from "./wake-file.ts";

const NUMBER = "(SELECT n FROM runs WHERE id = ?1)";

// SQLite compiles a statement anew at every call if a bare parameter is its LIMIT, or may pick a partial
// index. That costs several times the query, and a CAST prevents it.
const ENTRIES = `SELECT place & 0xffffffff AS seq, at, lower(hex(hash)) AS hash, events FROM entries
  WHERE place > (${NUMBER} << 32 | ?2) AND place < (${NUMBER} + 1 << 32) ORDER BY place LIMIT CAST(?3 AS INTEGER)`;
const ADD_ENTRY = `INSERT INTO entries VALUES (${NUMBER} << 32 | ?2, ?3, unhex(?4), ?5)`;

const MOVE = `UPDATE runs SET seq = coalesce(?, seq), head = coalesce(?, head),
  updated_at = coalesce(?, updated_at)`;
const FENCE = "WHERE id = ? AND head = ? AND owner = ?";
const ADVANCE_AS_IT_IS = `${MOVE} ${FENCE} AND status = ?`;
const ADVANCE = `${MOVE}, status = ? ${FENCE}`;
const ADVANCE_WITH_LEASE = `${MOVE}, status = ?, owner = ?, due_at = ? ${FENCE}`;

/** The store and the ledger in one SQLite file, which several processes on one machine may share. */
export class SqliteStore extends SqliteLedger implements Store {
  readonly memory: SqliteMemory;
  readonly search: SqliteSearch;
  readonly upkeep: SqliteUpkeep;
  readonly #db: Sql;
  readonly #now: () => number;
  readonly #wake?: WakeFile;

  constructor(db: Sql, now: () => number) {
    super(db, now);
    this.#db = db;
    this.#now = now;
    this.memory = new SqliteMemory(db, now);
    this.search = new SqliteSearch(db);
    this.upkeep = new SqliteUpkeep(db);
    this.#wake = db.path === IN_MEMORY ? undefined : new WakeFile(db.path);
  }

  static async open(path: string, now: () => number = Date.now): Promise<SqliteStore> {
    return new SqliteStore(await openDatabase(path), now);
  }

  async commit(batch: Batch): Promise<boolean[]> {
    const taken = this.#db.transaction(batch.sync, () => {
      this.#putBlobs(batch.blobs);
      for (const { run, hash } of batch.holds ?? [])
        this.#db.run("INSERT OR IGNORE INTO blob_holds VALUES (?, unhex(?))", run, hash);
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
    return claimRuns(this.#db, claim, this.#now);
  }

  async stirring(mailboxes: readonly string[], worker: string): Promise<string[]> {
    return stirring(this.#db, mailboxes, worker, this.#now());
  }

  async admit(admission: Admission): ReturnType<Store["admit"]> {
    return admit(this.#db, admission, this.#now);
  }

  async backlog(): Promise<Backlog[]> {
    return this.#db.all(backlogOf("runs")).map(present<Backlog>);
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
    const values: Parameter[] = before === undefined ? [] : [before];
    const next = (value: Parameter): string => `?${values.push(value)}`;
    const isUndone = filter.active || (filter.status ?? "done") !== "done";
    const isIndexed =
      isUndone || (filter.key ?? filter.correlation ?? filter.parent ?? filter.owner) !== undefined;
    const order = !isIndexed && (filter.search || filter.workflow || filter.mailbox) ? "n + 0" : "n";
    const where = [
      before === undefined ? "1" : `${order} < ${NUMBER}`,
      isUndone ? "status <> 'done'" : "1",
      // Only runs that have a tenant are indexed by it, as only those that are not done are by status.
      filter.tenant ? "tenant <> ''" : "1",
      ...FILTERS.filter((column) => filter[column] !== undefined).map(
        (column) => `${column} = CAST(${next(filter[column] ?? null)} AS TEXT)`,
      ),
      ...looseTests(filter, next, "LIKE"),
    ].join(" AND ");
    const sql = `SELECT ${RUN} FROM runs WHERE ${where} ORDER BY ${order} DESC LIMIT CAST(${next(limit)} AS INTEGER)`;
    return this.#db.all(sql, ...values).map(present<RunRecord>);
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

  watch(changed: () => void): void {
    this.#wake?.watch(changed);
  }

  async close(): Promise<void> {
    this.#wake?.close();
    this.#db.checkpoint();
    this.#db.close();
  }

  #putBlobs(blobs: Blob[]): void {
    for (const { hash, bytes } of blobs) {
      if (this.#db.run("INSERT OR IGNORE INTO blobs VALUES (unhex(?), ?)", hash, bytes).changes === 0)
        this.#db.run("DELETE FROM doomed_blobs WHERE hash = unhex(?)", hash);
    }
  }

  #entries(run: string, afterSeq: number, limit: number): Entry[] {
    return (this.#db.all(ENTRIES, run, afterSeq, limit) as unknown as Entry[]).map(spelledOut);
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
    const moved = [entry?.seq ?? null, entry?.hash ?? null, entry?.at ?? null];
    const lease = release ? [null, release.dueAt ?? null] : sync ? [worker, now + leaseMs] : [];
    // A plain step leaves the lease and the status alone, and so touches no index.
    if (
      lease.length === 0 &&
      this.#db.run(ADVANCE_AS_IT_IS, ...moved, run, after, worker, status).changes > 0
    )
      return true;
    const sql = lease.length > 0 ? ADVANCE_WITH_LEASE : ADVANCE;
    return this.#db.run(sql, ...moved, status, ...lease, run, after, worker).changes > 0;
  }

  #append({ run, entry, snapshot, effects, migrate }: Change): void {
    const db = this.#db;
    if (migrate)
      db.run(
        "UPDATE runs SET shape = ?, origin = coalesce(?, origin) WHERE id = ?",
        migrate.shape,
        migrate.origin ?? null,
        run,
      );
    if (entry) db.run(ADD_ENTRY, run, entry.seq, entry.at, entry.hash, shorten(entry.events));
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
    recordEffects(db, effects);
  }
}
