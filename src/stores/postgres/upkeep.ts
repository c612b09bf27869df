import { KeelsonError } from "../../core/error.ts";
import type { RunRecord } from "../../ports/store.ts";
import { type Cell, type Rows, TABLES, type Table, type Upkeep } from "../../ports/upkeep.ts";
import { present } from "../run-rows.ts";
import { shorten, spellOut } from "../shorthand.ts";
import { DUE_IN_COPY, expiredIn, LASTING, rowsAtOnce, withEvents } from "../upkeep-queries.ts";
import { begin, COMMIT, type Connections, type Send, SLOW_MS, type Statement } from "./connections.ts";
import { unpacked } from "./packing.ts";

const HEX = "encode(hash, 'hex')";
const UNHEX = "decode(hash, 'hex')";
const BY_ID = { run: "(SELECT id FROM keelson.runs WHERE n = run)" };
const BY_NUMBER = { run: "(SELECT n FROM keelson.runs WHERE id = run)" };

/** How to read and write the columns that are not stored as a dump has them. */
const READ: { [T in Table]?: Record<string, string> } = {
  runs: { due_at: DUE_IN_COPY },
  entries: { ...BY_ID, hash: HEX },
  snapshots: BY_ID,
  blobs: { hash: HEX, bytes: "size, bytes" },
  blob_holds: { hash: HEX },
  doomed_blobs: { hash: HEX },
  resource_claims: { unknown: "unknown::int" },
  memories: { key: "encode(key, 'hex')" },
};
const WRITE: typeof READ = {
  entries: { ...BY_NUMBER, hash: UNHEX },
  snapshots: BY_NUMBER,
  blobs: { hash: UNHEX },
  blob_holds: { hash: UNHEX },
  doomed_blobs: { hash: UNHEX },
  resource_claims: { unknown: "unknown > 0" },
  memories: { key: "decode(key, 'hex')" },
};
const NUMERIC = /^(seq|at|\w+_at|priority|held|unknown|next_turn|version)$/;
/** Here a memory's key is bytes, whatever the database's encoding. */
const MEMORY_KEY = TABLES.memories.indexOf("key");

/** It waits for the commits that are writing blobs, and holds off new ones. */
const LOCK_BLOBS: Statement = ["LOCK TABLE keelson.blobs IN SHARE ROW EXCLUSIVE MODE"];

const DOOM = `INSERT INTO keelson.doomed_blobs SELECT hash, $2 FROM keelson.blobs
  WHERE hash = ANY(ARRAY(SELECT ${UNHEX} FROM unnest($1::text[]) AS hash)) ON CONFLICT (hash) DO UPDATE SET round = $2`;
const LOCK_RUNS =
  "SELECT count(*) FROM (SELECT FROM keelson.runs WHERE id = ANY($1) ORDER BY n FOR UPDATE) AS locked";
const REMOVE = `WITH old AS (SELECT n, id, key FROM keelson.runs JOIN unnest($1::text[], $2::text[]) AS c(id, head) USING (id, head)
    WHERE seq > 0),
  entries AS (DELETE FROM keelson.entries WHERE run = ANY(ARRAY(SELECT n FROM old))),
  snapshots AS (DELETE FROM keelson.snapshots WHERE run = ANY(ARRAY(SELECT n FROM old))),
  holds AS (DELETE FROM keelson.blob_holds WHERE run = ANY(ARRAY(SELECT id FROM old))),
  unkeyed AS (DELETE FROM keelson.runs WHERE n = ANY(ARRAY(SELECT n FROM old WHERE key IS NULL))),
  keyed AS (UPDATE keelson.runs SET seq = 0, origin = NULL, correlation = NULL
    WHERE n = ANY(ARRAY(SELECT n FROM old WHERE key IS NOT NULL)))
  SELECT count(*) AS removed FROM old`;
const SWEEP = `WITH ended AS (DELETE FROM keelson.doomed_blobs d USING unnest($1::text[], $2::text[], $3::bool[]) AS c(hex, round, spared)
    WHERE d.hash = decode(hex, 'hex') AND d.round = c.round RETURNING hash, spared),
  gone AS (DELETE FROM keelson.blobs WHERE hash = ANY(ARRAY(SELECT hash FROM ended WHERE NOT spared)) RETURNING coalesce(size, length(bytes)) AS length)
  SELECT count(*) AS blobs, coalesce(sum(length), 0) AS bytes FROM gone`;

const wholeBlob = ([hash, size, bytes]: Cell[]): Cell[] => [
  hash as Cell,
  unpacked(bytes as Uint8Array, size),
];

function inserting({ table, rows }: Rows): Statement {
  const columns: readonly string[] = TABLES[table];
  const typeOf = (name: string): string =>
    name === "bytes" ? "bytea" : NUMERIC.test(name) ? "bigint" : "text";
  const stored = (cell: Cell | undefined, index: number): Cell | undefined => {
    if (table === "memories" && index === MEMORY_KEY) return Buffer.from(String(cell)).toString("hex");
    return typeof cell === "number" ? Math.min(Math.ceil(cell), Number.MAX_SAFE_INTEGER) : cell;
  };
  return [
    `INSERT INTO keelson.${table} (${columns}) SELECT ${columns.map((name) => WRITE[table]?.[name] ?? name)}
     FROM unnest(${columns.map((name, index) => `$${index + 1}::${typeOf(name)}[]`)}) WITH ORDINALITY AS c(${columns}, place)
     ORDER BY place ON CONFLICT DO NOTHING`,
    ...columns.map((_, index) => rows.map((row) => stored(row[index], index))),
  ];
}

export class PostgresUpkeep implements Upkeep {
  readonly #db: Connections;

  constructor(db: Connections) {
    this.#db = db;
  }

  async expired(...asked: Parameters<Upkeep["expired"]>): Promise<RunRecord[]> {
    return (await this.#db.all(...expiredIn("keelson.runs", (n) => `$${n}`, ...asked))).map(
      present<RunRecord>,
    );
  }

  async holds(runs: readonly string[]): Promise<string[]> {
    const rows = await this.#db.all(
      `SELECT ${HEX} AS hash FROM keelson.blob_holds WHERE run = ANY($1)`,
      runs,
    );
    return rows.map(({ hash }) => String(hash));
  }

  async remove(...[runs, hashes, round]: Parameters<Upkeep["remove"]>): Promise<number> {
    const ids = runs.map(({ id }) => id);
    const [, [row] = []] = await this.#db.write(true, [
      [LOCK_RUNS, ids],
      [REMOVE, ids, runs.map(({ head }) => head)],
      LOCK_BLOBS,
      [DOOM, hashes, round],
    ]);
    return Number(row?.removed);
  }

  async sweep(...[dooms]: Parameters<Upkeep["sweep"]>): ReturnType<Upkeep["sweep"]> {
    const columns = (["hash", "round", "spared"] as const).map((name) => dooms.map((doom) => doom[name]));
    const [, [row] = []] = await this.#db.write(true, [LOCK_BLOBS, [SWEEP, ...columns]]);
    return { blobs: Number(row?.blobs), bytes: Number(row?.bytes) };
  }

  dump(...[tables, take]: Parameters<Upkeep["dump"]>): Promise<void> {
    return this.#once(["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"], async (send) => {
      for (const table of tables) {
        const columns = TABLES[table].map((name, index) => `${READ[table]?.[name] ?? name} AS c${index}`);
        const order = table === "runs" ? "ORDER BY n" : "";
        await send([[`DECLARE dump NO SCROLL CURSOR FOR SELECT ${columns} FROM keelson.${table} ${order}`]]);
        for (;;) {
          const [page = []] = await send([[`FETCH ${rowsAtOnce(table)} FROM dump`]]);
          if (page.length === 0) break;
          const rows = page.map((row) => Object.values(row) as Cell[]);
          if (table === "memories")
            for (const row of rows) row[MEMORY_KEY] = Buffer.from(String(row[MEMORY_KEY]), "hex").toString();
          await take(
            table === "blobs" ? { table, rows: rows.map(wholeBlob) } : withEvents({ table, rows }, spellOut),
          );
        }
        await send([["CLOSE dump"]]);
      }
    });
  }

  load(batches: AsyncIterable<Rows>): Promise<boolean> {
    return this.#once(begin(true), async (send) => {
      const lasting = LASTING.map((table) => `keelson.${table}`);
      const [, , held = []] = await send([
        ["SET LOCAL idle_in_transaction_session_timeout = '10min'"],
        [`LOCK TABLE ${lasting} IN EXCLUSIVE MODE`],
        [lasting.map((table) => `(SELECT FROM ${table} LIMIT 1)`).join(" UNION ALL ")],
      ]);
      if (held.length > 0) return false;
      for await (const rows of batches) await send([inserting(withEvents(rows, shorten))]);
      return true;
    });
  }

  /** A transaction whose rows come from a stream or go to one, and which therefore cannot start again. */
  #once<T>(opening: Statement, work: (send: Send) => Promise<T>): Promise<T> {
    let begun = false;
    return this.#db.session(async (send) => {
      if (begun)
        throw new KeelsonError(
          "database_busy",
          `The connection to ${this.#db.address.shown} was lost on the way. Try again.`,
        );
      await send([opening]);
      begun = true;
      const result = await work(send);
      await send([COMMIT]);
      return result;
    }, SLOW_MS);
  }
}
