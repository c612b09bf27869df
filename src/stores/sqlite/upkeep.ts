import { setImmediate } from "node:timers/promises";
import type { RunRecord } from "../../ports/store.ts";
import { type Cell, type Rows, TABLES, type Table, type Upkeep } from "../../ports/upkeep.ts";
import { present } from "../run-rows.ts";
import { shorten, spellOut } from "../shorthand.ts";
import { DUE_IN_COPY, expiredIn, LASTING, rowsAtOnce, withEvents } from "../upkeep-queries.ts";
import { Connection, type Sql } from "./connection.ts";
import { IN_MEMORY } from "./open.ts";

const HEX = "lower(hex(hash))";
const NUMBER = "(SELECT n FROM runs WHERE id = ?1)";

/** How to read the columns that are not stored as a dump has them. */
const READ: { [T in Table]?: Record<string, string> } = {
  runs: { due_at: DUE_IN_COPY },
  entries: { run: "(SELECT id FROM runs WHERE n = place >> 32)", seq: "place & 0xffffffff", hash: HEX },
  snapshots: { run: "(SELECT id FROM runs WHERE n = run)" },
  blobs: { hash: HEX },
  blob_holds: { hash: HEX },
  doomed_blobs: { hash: HEX },
};
const WRITE: { [T in Table]?: string } = {
  entries: `entries VALUES (${NUMBER} << 32 | ?2, ?3, unhex(?4), ?5)`,
  snapshots: `snapshots VALUES (${NUMBER}, ?2, ?3, ?4, ?5)`,
  blobs: "blobs VALUES (unhex(?), ?)",
  blob_holds: "blob_holds VALUES (?, unhex(?))",
  doomed_blobs: "doomed_blobs VALUES (unhex(?), ?)",
};

export class SqliteUpkeep implements Upkeep {
  readonly #db: Sql;

  constructor(db: Sql) {
    this.#db = db;
  }

  async expired(...asked: Parameters<Upkeep["expired"]>): Promise<RunRecord[]> {
    return this.#db.all(...expiredIn("runs", (n) => `?${n}`, ...asked)).map(present<RunRecord>);
  }

  async holds(runs: readonly string[]): Promise<string[]> {
    const sql = `SELECT ${HEX} AS hash FROM blob_holds WHERE run IN (SELECT value FROM json_each(?))`;
    return this.#db.all(sql, JSON.stringify(runs)).map(({ hash }) => String(hash));
  }

  async remove(...[runs, hashes, round]: Parameters<Upkeep["remove"]>): Promise<number> {
    const db = this.#db;
    const removeOne = ({ id, head }: (typeof runs)[number]): boolean => {
      const n = db.value("SELECT n FROM runs WHERE id = ? AND head = ? AND seq > 0", id, head);
      if (n === undefined) return false;
      db.run("DELETE FROM entries WHERE place > ?1 << 32 AND place < ?1 + 1 << 32", n);
      db.run("DELETE FROM snapshots WHERE run = ?", n);
      db.run("DELETE FROM blob_holds WHERE run = ?", id);
      db.run("DELETE FROM runs WHERE n = ? AND key IS NULL", n);
      db.run("UPDATE runs SET seq = 0, origin = NULL, correlation = NULL WHERE n = ?", n);
      return true;
    };
    return db.transaction(true, () => {
      const doom = "INSERT OR REPLACE INTO doomed_blobs SELECT hash, ? FROM blobs WHERE hash = unhex(?)";
      for (const hash of hashes) db.run(doom, round, hash);
      return runs.filter(removeOne).length;
    });
  }

  async sweep(...[dooms]: Parameters<Upkeep["sweep"]>): ReturnType<Upkeep["sweep"]> {
    const db = this.#db;
    return db.transaction(true, () => {
      const swept = { blobs: 0, bytes: 0 };
      for (const { hash, round, spared } of dooms) {
        const { changes } = db.run(
          "DELETE FROM doomed_blobs WHERE hash = unhex(?) AND round = ?",
          hash,
          round,
        );
        if (changes === 0 || spared) continue;
        swept.bytes += Number(
          db.value("DELETE FROM blobs WHERE hash = unhex(?) RETURNING length(bytes)", hash) ?? 0,
        );
        swept.blobs++;
      }
      return swept;
    });
  }

  dump(...[tables, take]: Parameters<Upkeep["dump"]>): Promise<void> {
    return this.#apart("BEGIN", async (db) => {
      for (const table of tables) {
        const columns = TABLES[table].map((name, index) => `${READ[table]?.[name] ?? name} AS c${index}`);
        // A rowid may be too large for a number.
        const sql = `SELECT CAST(rowid AS TEXT) AS last, ${columns} FROM ${table}
          WHERE rowid > CAST(? AS INTEGER) ORDER BY rowid LIMIT ${rowsAtOnce(table)}`;
        for (let page = db.all(sql, "0"); page.length > 0; page = db.all(sql, page.at(-1)?.last ?? null)) {
          await take(
            withEvents({ table, rows: page.map((row) => Object.values(row).slice(1) as Cell[]) }, spellOut),
          );
          await setImmediate();
        }
      }
    });
  }

  load(batches: AsyncIterable<Rows>): Promise<boolean> {
    return this.#apart("BEGIN IMMEDIATE", async (db) => {
      if (LASTING.some((table) => db.value(`SELECT 1 FROM ${table} LIMIT 1`))) return false;
      for await (const batch of batches) {
        const { table, rows } = withEvents(batch, shorten);
        const into = WRITE[table] ?? `${table} (${TABLES[table]}) VALUES (${TABLES[table].map(() => "?")})`;
        for (const row of rows) db.run(`INSERT OR REPLACE INTO ${into}`, ...row);
      }
      return true;
    });
  }

  async copyTo(path: string): Promise<void> {
    this.#db.run("VACUUM INTO ?", path);
    const copy = await Connection.open(path);
    try {
      copy.transaction(true, () =>
        copy.run(`UPDATE runs SET due_at = ${DUE_IN_COPY}, owner = NULL WHERE owner IS NOT NULL`),
      );
    } finally {
      copy.close();
    }
  }

  /** A transaction that outlasts a turn of the event loop needs a connection of its own, which only a file can give. */
  async #apart<T>(begin: string, work: (db: Sql) => Promise<T>): Promise<T> {
    if (this.#db.path === IN_MEMORY) return work(this.#db);
    const db = await Connection.open(this.#db.path);
    try {
      db.exec(`PRAGMA synchronous = FULL; ${begin}`);
      const result = await work(db);
      db.exec("COMMIT");
      return result;
    } catch (error) {
      // The driver may close a connection only once its statements have been collected.
      db.rollBack();
      throw error;
    } finally {
      db.close();
    }
  }
}
