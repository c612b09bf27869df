import { Connection } from "../../stores/sqlite/connection.ts";

/** Counts keys in a nameless temporary file, so that a million of them take no more memory than a few. */
export class Tally {
  readonly #sql: Connection;

  private constructor(sql: Connection) {
    this.#sql = sql;
  }

  static async open(): Promise<Tally> {
    const sql = await Connection.open("");
    // Nothing here outlives the process, so one transaction that never commits will do.
    sql.exec(`PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF; PRAGMA cache_size = -8192;
      CREATE TABLE tally (key TEXT PRIMARY KEY, times INTEGER) WITHOUT ROWID; BEGIN`);
    return new Tally(sql);
  }

  /** How many times the key has now been added. */
  add(key: string): number {
    if (this.#sql.run("INSERT OR IGNORE INTO tally VALUES (?, 1)", key).changes) return 1;
    return Number(this.#sql.value("UPDATE tally SET times = times + 1 WHERE key = ? RETURNING times", key));
  }

  close(): void {
    this.#sql.close();
  }
}
