import { KeelsonError, messageOf } from "../../core/error.ts";

export type Parameter = string | number | Uint8Array | null;
export type Row = Record<string, Parameter>;

interface Statement {
  run(...parameters: Parameter[]): { changes: number | bigint; lastInsertRowid: number | bigint };
  all(...parameters: Parameter[]): Row[];
  finalize?(): void;
}

interface Database {
  exec(sql: string): void;
  prepare(sql: string): Statement;
  enableLoadExtension(allow: boolean): void;
  loadExtension(path: string): void;
  close(): void;
}

const BUSY_TIMEOUT_MS = 10_000;

/** Node's own SQLite where it is there and prints no warning; otherwise a prebuilt one with the same API. */
async function loadDriver(): Promise<new (path: string, options: { allowExtension: boolean }) => Database> {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  const builtIn =
    major >= 26 || (major === 24 && minor >= 16) ? process.getBuiltinModule("node:sqlite") : undefined;
  const driver = builtIn ?? (await import("@photostructure/sqlite"));
  return Reflect.get(driver, "DatabaseSync");
}

/** The prebuilt driver leaves the code off an error that is met while reading rows. */
const CODES_BY_MESSAGE: Record<string, number> = {
  "database is locked": 5,
  "disk I/O error": 10,
  "database disk image is malformed": 11,
  "database or disk is full": 13,
  "file is not a database": 26,
};

/** Says what a failure of SQLite or of the file system means for the person who has the file. */
export function explain(error: unknown, path: string): unknown {
  if (error instanceof KeelsonError) return error;
  const { errcode, code, syscall } = Object(error);
  if (typeof errcode !== "number" && code !== "ERR_SQLITE_ERROR" && syscall === undefined) return error;
  const primary = typeof errcode === "number" ? errcode & 0xff : CODES_BY_MESSAGE[messageOf(error)];
  const fail = (kind: KeelsonError["code"], message: string): KeelsonError =>
    new KeelsonError(kind, message, { cause: error });
  const kept = "Everything recorded so far is kept";
  if (primary === 13 || code === "ENOSPC" || code === "EDQUOT") {
    return fail("disk_full", `The disk that holds ${path} is full. ${kept}: free some space and try again.`);
  }
  if (primary === 10) {
    return fail(
      "disk_full",
      `Cannot write to ${path}: its disk is full or failing. ${kept}: free some space and try again.`,
    );
  }
  if (primary === 5 || primary === 6)
    return fail("database_busy", `Another process keeps ${path} locked. ${kept}: try again.`);
  if (primary === 26) {
    return fail(
      "database_corrupt",
      `${path} is not a Keelson database, or its header is damaged. It was not changed. Choose another path, or restore it from a backup.`,
    );
  }
  if (primary === 11)
    return fail(
      "database_corrupt",
      `The database ${path} is corrupt. Restore it from a backup, or choose another path.`,
    );
  return fail(
    "database_unavailable",
    `Cannot use the database ${path}: ${messageOf(error)}. Check the path and its permissions.`,
  );
}

/** What a store needs of a connection. */
export type Sql = Pick<
  Connection,
  "path" | "run" | "all" | "value" | "transaction" | "loadVectors" | "checkpoint" | "close"
>;

/** One open SQLite file, with its prepared statements. */
export class Connection {
  readonly path: string;
  #database: Database | undefined;
  readonly #statements = new Map<string, Statement>();
  #synchronous?: boolean;
  #vectors?: Promise<void>;

  private constructor(path: string, database: Database) {
    this.path = path;
    this.#database = database;
    this.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
  }

  static async open(path: string): Promise<Connection> {
    const Driver = await loadDriver();
    try {
      return new Connection(path, new Driver(path, { allowExtension: true }));
    } catch (error) {
      const explained = explain(error, path);
      if (explained instanceof KeelsonError) throw explained;
      throw new KeelsonError(
        "database_unavailable",
        `Cannot open the database ${path}: ${messageOf(error)}.`,
        { cause: error },
      );
    }
  }

  exec(sql: string): void {
    this.#guarded((database) => database.exec(sql));
  }

  run(sql: string, ...parameters: Parameter[]): ReturnType<Statement["run"]> {
    return this.#guarded((database) => this.#statement(database, sql).run(...parameters));
  }

  all(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#guarded((database) => this.#statement(database, sql).all(...parameters));
  }

  /** The first column of the first row. */
  value(sql: string, ...parameters: Parameter[]): Parameter | undefined {
    const [row] = this.all(sql, ...parameters);
    return row && Object.values(row)[0];
  }

  /** Runs `work` with the write lock. With `sync`, this and every earlier commit reach the disk. */
  transaction<T>(sync: boolean, work: () => T): T {
    if (sync !== this.#synchronous) this.exec(`PRAGMA synchronous = ${sync ? "FULL" : "NORMAL"}`);
    this.#synchronous = sync;
    this.run("BEGIN IMMEDIATE");
    try {
      const result = work();
      this.run("COMMIT");
      return result;
    } catch (error) {
      this.rollBack();
      throw error;
    }
  }

  rollBack(): void {
    try {
      this.exec("ROLLBACK");
    } catch {
      // SQLite has rolled back by itself, as it does when the disk is full.
    }
  }

  /** Loads sqlite-vec, once. Whatever leaves the tables of vectors alone works without it. */
  loadVectors(): Promise<void> {
    this.#vectors ??= import("sqlite-vec")
      .then(({ getLoadablePath }) =>
        this.#guarded((database) => {
          database.enableLoadExtension(true);
          try {
            database.loadExtension(getLoadablePath());
          } finally {
            database.enableLoadExtension(false);
          }
        }),
      )
      .catch((error: unknown) => {
        if (!this.#database) throw error;
        const message = `Cannot load sqlite-vec, which search by vectors needs: ${messageOf(error)}`;
        throw new KeelsonError("database_unavailable", message, { cause: error });
      });
    return this.#vectors;
  }

  /** Moves the log into the main file if no one is in the way, so that the file alone is a whole copy. */
  checkpoint(): void {
    try {
      this.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // The log stays beside the file, and the next connection reads it.
    }
  }

  close(): void {
    for (const statement of this.#statements.values()) statement.finalize?.();
    this.#statements.clear();
    this.#database?.close();
    this.#database = undefined;
  }

  #statement(database: Database, sql: string): Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = database.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  #guarded<T>(use: (database: Database) => T): T {
    if (!this.#database) throw new KeelsonError("runtime_closed", "The runtime is closed.");
    try {
      return use(this.#database);
    } catch (error) {
      // A statement that failed may report the same failure on its next use.
      this.#statements.clear();
      throw explain(error, this.path);
    }
  }
}
