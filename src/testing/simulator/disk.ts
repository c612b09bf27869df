import type { Connection, Parameter, Sql } from "../../stores/sqlite/connection.ts";
import { IN_MEMORY, openDatabase } from "../../stores/sqlite/open.ts";

/**
 * A real SQLite database whose power can be cut. What has not been synced is held in one long transaction:
 * a sync commits that, and a power cut rolls it back.
 */
export class Disk implements Sql {
  readonly path = IN_MEMORY;
  readonly all: Sql["all"];
  readonly value: Sql["value"];
  readonly loadVectors: Sql["loadVectors"];
  readonly #connection: Connection;
  #writes = 0;

  private constructor(connection: Connection) {
    this.#connection = connection;
    this.all = connection.all.bind(connection);
    this.value = connection.value.bind(connection);
    this.loadVectors = connection.loadVectors.bind(connection);
    connection.exec("PRAGMA temp_store = MEMORY; BEGIN");
  }

  static async open(): Promise<Disk> {
    return new Disk(await openDatabase(IN_MEMORY));
  }

  run(sql: string, ...parameters: Parameter[]): ReturnType<Sql["run"]> {
    const result = this.#connection.run(sql, ...parameters);
    if (result.changes > 0) this.#writes++;
    return result;
  }

  transaction<T>(sync: boolean, work: () => T): T {
    const before = this.#writes;
    this.#connection.run("SAVEPOINT one");
    try {
      const result = work();
      this.#connection.run("RELEASE one");
      // SQLite syncs only a transaction that wrote something.
      if (sync && this.#writes > before) this.flush();
      return result;
    } catch (error) {
      this.#connection.exec("ROLLBACK TO one; RELEASE one");
      throw error;
    }
  }

  /** All so far reaches the disk, as it does sooner or later with no sync. */
  flush(): void {
    this.#connection.run("COMMIT");
    this.#connection.run("BEGIN");
  }

  losePower(): void {
    this.#connection.exec("ROLLBACK; BEGIN");
  }

  checkpoint(): void {}

  close(): void {
    this.#connection.close();
  }
}
