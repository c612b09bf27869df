import { KeelsonError } from "../../core/error.ts";
import { type Address, addressOf } from "./address.ts";
import { begin, COMMIT, Connections, exclusively, type Send, type Statement } from "./connections.ts";
import { MIGRATIONS } from "./migrations.ts";

const SURVEY = `SELECT current_setting('server_encoding') AS encoding, current_setting('server_version_num')::int AS version,
  count(n.oid) > 0 AS present, count(c.oid) AS objects, bool_or(relname = 'keelson_format') AS ours
  FROM pg_namespace n LEFT JOIN pg_class c ON relnamespace = n.oid WHERE nspname = $1`;

/** Connects, and brings the schema to the present format. One that is not ours to write is left untouched. */
export async function openSchema(url: string, migrations = MIGRATIONS): Promise<Connections> {
  const db = new Connections(addressOf(url));
  try {
    const { format } = await db.session((send) => survey(send, db.address, migrations.length));
    // Building an index may take any time, in silence.
    if (format < migrations.length) await db.session((send) => migrate(send, db.address, migrations), 0);
    return db;
  } catch (error) {
    await db.close();
    throw error;
  }
}

async function survey(
  send: Send,
  { shown, schema }: Address,
  latest: number,
): Promise<{ present: boolean; format: number }> {
  const { encoding, version, present, objects, ours } = (await send([[SURVEY, schema]]))[0]?.[0] ?? {};
  if (encoding !== "UTF8" || Number(version) < 130_000) {
    const message = `Keelson needs PostgreSQL 13 or later and a database in UTF8. ${shown} is version ${Math.floor(Number(version) / 1e4)}, in ${encoding}.`;
    throw new KeelsonError("database_unavailable", message);
  }
  if (objects === 0) return { present: present === true, format: 0 };
  if (!ours) {
    const message = `The schema "${schema}" of ${shown} holds another program's tables. It was not changed. Name another with ?schema= in the URL.`;
    throw new KeelsonError("database_foreign", message);
  }
  const format = Number((await send([["SELECT max(format) FROM keelson.keelson_format"]]))[0]?.[0]?.max);
  if (format > latest) {
    const message = `${shown} was written by a newer Keelson (format ${format}; this one reads up to ${latest}). It was not changed. Upgrade keelson.`;
    throw new KeelsonError("database_newer", message);
  }
  return { present: true, format };
}

async function migrate(send: Send, address: Address, migrations: readonly string[]): Promise<void> {
  await send([begin(true), exclusively("format")]);
  // Another process may have got the lock first.
  const { present, format } = await survey(send, address, migrations.length);
  // Even with IF NOT EXISTS, creating the schema would need a right that its mere owner lacks.
  const statements: Statement[] = present ? [] : [[`CREATE SCHEMA "${address.schema}"`]];
  if (format === 0) statements.push(["CREATE TABLE keelson.keelson_format (format integer PRIMARY KEY)"]);
  for (const [done, sql] of migrations.entries())
    if (done >= format) statements.push([sql], ["INSERT INTO keelson.keelson_format VALUES ($1)", done + 1]);
  await send([...statements, COMMIT]);
}
