import type {
  Admission,
  Backlog,
  Batch,
  Claim,
  Entry,
  Lease,
  RunFilter,
  RunRecord,
  Snapshot,
  Store,
} from "../../ports/store.ts";
import { backlogOf, FILTERS, looseTests, present, RUN } from "../run-rows.ts";
import { spelledOut } from "../shorthand.ts";
import { claimRuns } from "./claims.ts";
import { DatabaseClock } from "./clock.ts";
import { amend, commit, ENTRIES, LOCK_OWNED } from "./commit.ts";
import { type Connections, NOW, type Parameter } from "./connections.ts";
import { PostgresLedger } from "./ledger.ts";
import { Listener } from "./listener.ts";
import { PostgresMemory } from "./memory.ts";
import { matches } from "./migrations.ts";
import { openSchema } from "./open.ts";
import { unpacked } from "./packing.ts";
import { admit, stirring } from "./queue.ts";
import { PostgresSearch } from "./search.ts";
import { PostgresUpkeep } from "./upkeep.ts";

const numberOf = (id: string): string => `(SELECT n FROM keelson.runs WHERE id = ${id})`;

/** The store and the ledger in one PostgreSQL schema, which workers on any number of machines may share. */
export class PostgresStore extends PostgresLedger implements Store {
  readonly memory: PostgresMemory;
  readonly search: PostgresSearch;
  readonly upkeep: PostgresUpkeep;
  readonly now: () => number;
  readonly #db: Connections;
  #listener?: Listener;

  private constructor(db: Connections, clock: DatabaseClock) {
    super(db);
    this.#db = db;
    this.now = clock.now;
    this.memory = new PostgresMemory(db);
    this.search = new PostgresSearch(db);
    this.upkeep = new PostgresUpkeep(db);
  }

  static async open(url: string): Promise<PostgresStore> {
    const db = await openSchema(url);
    const clock = new DatabaseClock(db);
    await clock.compare();
    return new PostgresStore(db, clock);
  }

  commit(batch: Batch): Promise<boolean[]> {
    return commit(this.#db, batch);
  }

  amend(...amendment: Parameters<Store["amend"]>): Promise<void> {
    return amend(this.#db, ...amendment);
  }

  claim(claim: Claim): Promise<RunRecord[]> {
    return claimRuns(this.#db, claim);
  }

  stirring(mailboxes: readonly string[], worker: string): Promise<string[]> {
    return stirring(this.#db, mailboxes, worker);
  }

  admit(admission: Admission): ReturnType<Store["admit"]> {
    return admit(this.#db, admission);
  }

  async backlog(): Promise<Backlog[]> {
    return (await this.#db.all(backlogOf("keelson.runs"))).map(present<Backlog>);
  }

  async renew({ worker, leaseMs }: Lease, runs: string[]): Promise<void> {
    const sql = `UPDATE keelson.runs SET due_at = ${NOW} + $3 WHERE n = ANY(ARRAY(${LOCK_OWNED}))`;
    await this.#db.write(false, [[sql, runs, worker, leaseMs]]);
  }

  async owners(): Promise<string[]> {
    const sql = "SELECT DISTINCT owner FROM keelson.runs WHERE owner IS NOT NULL ORDER BY owner";
    return (await this.#db.all(sql)).map(({ owner }) => String(owner));
  }

  async run(id: string): Promise<RunRecord | undefined> {
    return (await this.#db.all(`SELECT ${RUN} FROM keelson.runs WHERE id = $1`, id)).map(
      present<RunRecord>,
    )[0];
  }

  async list({ limit, before, ...filter }: RunFilter): Promise<RunRecord[]> {
    const values: Parameter[] = [limit];
    const next = (value: Parameter): string => `$${values.push(value)}`;
    const tests = FILTERS.filter((column) => filter[column] !== undefined).map((column) =>
      column === "key" || column === "correlation"
        ? matches(column, next(filter[column]))
        : `${column} = ${next(filter[column])}`,
    );
    tests.push(...looseTests(filter, next, 'COLLATE "C" ILIKE'));
    const where = [before === undefined ? "true" : `n < ${numberOf(next(before))}`, ...tests].join(" AND ");
    const sql = `SELECT ${RUN} FROM keelson.runs WHERE ${where} ORDER BY n DESC LIMIT $1`;
    return (await this.#db.all(sql, ...values)).map(present<RunRecord>);
  }

  async entries(run: string, afterSeq: number, limit: number): Promise<Entry[]> {
    return ((await this.#db.all(ENTRIES, run, afterSeq, limit)) as unknown as Entry[]).map(spelledOut);
  }

  async snapshot(run: string): Promise<Snapshot | undefined> {
    const sql = `SELECT seq, head, checksum, state FROM keelson.snapshots WHERE run = ${numberOf("$1")}`;
    return (await this.#db.all(sql, run)).map(present<Snapshot>)[0];
  }

  async blob(hash: string): Promise<Uint8Array | undefined> {
    const [row] = await this.#db.all(
      "SELECT bytes, size FROM keelson.blobs WHERE hash = $1",
      Buffer.from(hash, "hex"),
    );
    return row && unpacked(row.bytes as Uint8Array, row.size);
  }

  watch(changed: () => void): void {
    this.#listener = new Listener(this.#db.address, changed);
  }

  async close(): Promise<void> {
    this.#listener?.close();
    await this.#db.close();
  }
}
