import { mkdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { KeelsonError } from "../../core/error.ts";
import { isDatabaseUrl } from "../../values/database-url.ts";
import { Connection, explain } from "./connection.ts";
import { MIGRATIONS } from "./migrations.ts";

/** "KLSN", in the file's header. */
const APPLICATION_ID = 0x4b4c534e;
/** A file up to this size is checked whole when it opens. In a larger one, each read checks itself. */
const MAX_CHECKED_BYTES = 4 * 2 ** 20;

export const IN_MEMORY = ":memory:";

/** Opens a database and brings it to the present format. One that is not ours to write is left untouched. */
export async function openDatabase(path: string, migrations = MIGRATIONS): Promise<Connection> {
  const bytes = path === IN_MEMORY ? 0 : makeRoomFor(path);
  const connection = await Connection.open(path);
  try {
    const format = formatOf(connection, migrations.length);
    if (bytes > 0 && bytes <= MAX_CHECKED_BYTES && connection.value("PRAGMA quick_check(1)") !== "ok") {
      throw explain({ errcode: 11 }, path);
    }
    // Small pages suit a journal of small commits. The size counts only while the file is empty.
    connection.exec("PRAGMA page_size = 1024; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 4000");
    await useWriteAheadLog(connection);
    if (format < migrations.length) migrate(connection, migrations);
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}

function makeRoomFor(path: string): number {
  if (isDatabaseUrl(path))
    throw new KeelsonError("invalid_option", "A SQLite database is named by its path, and this is a URL.");
  try {
    mkdirSync(dirname(path), { recursive: true });
    const stat = statSync(path, { throwIfNoEntry: false });
    if (!stat || stat.isFile()) return stat?.size ?? 0;
  } catch (error) {
    throw explain(error, path);
  }
  throw new KeelsonError("database_unavailable", `${path} is not a file. Give the path of a database file.`);
}

function formatOf(connection: Connection, latest: number): number {
  const [header] = connection.all(`
    SELECT application_id AS owner, user_version AS format, (SELECT count(*) FROM sqlite_schema) AS objects
    FROM pragma_application_id, pragma_user_version`);
  const format = Number(header?.format);
  const blank = header?.owner === 0 && format === 0 && header.objects === 0;
  if (!blank && header?.owner !== APPLICATION_ID) {
    const message = `${connection.path} is another program's SQLite database, not Keelson's. It was not changed. Choose another path.`;
    throw new KeelsonError("database_foreign", message);
  }
  if (format > latest) {
    const message = `${connection.path} was written by a newer Keelson (format ${format}; this one reads up to ${latest}). It was not changed. Upgrade keelson.`;
    throw new KeelsonError("database_newer", message);
  }
  return format;
}

/** When two processes make this switch at once, SQLite refuses one without waiting. */
async function useWriteAheadLog(connection: Connection): Promise<void> {
  for (let triesLeft = 100; ; triesLeft--) {
    try {
      connection.value("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      if (!(error instanceof KeelsonError && error.code === "database_busy") || triesLeft === 0) throw error;
      await sleep(5 + Math.random() * 20);
    }
  }
}

function migrate(connection: Connection, migrations: readonly string[]): void {
  connection.transaction(true, () => {
    // Another process may have got the lock first.
    for (const sql of migrations.slice(formatOf(connection, migrations.length))) connection.exec(sql);
    connection.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${migrations.length}`);
  });
}
