import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import pg from "pg";
import { freePort, programsNamed, throwaway } from "./servers.ts";

export const PASSWORD = "not-to-be-shown";
const DEBIAN = "/usr/lib/postgresql";

function hasVector(bin) {
  const { stdout } = spawnSync(join(bin, "pg_config"), ["--sharedir"], { encoding: "utf8" });
  return existsSync(join(String(stdout).trim(), "extension/vector.control"));
}

function installation(vector = false) {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [];
  return programsNamed("initdb", debian)
    .map(dirname)
    .find((bin) => !vector || hasVector(bin));
}

const pgbouncer = () => programsNamed("pgbouncer", ["/usr/sbin"])[0];

export const noPostgres = () => !installation() && "PostgreSQL is not installed: apt install postgresql.";
export const noPgvector = () =>
  !installation(true) &&
  "No PostgreSQL here has pgvector: put conda-forge's postgresql and pgvector on the PATH.";
export const noPgbouncer = () =>
  noPostgres() || (!pgbouncer() && "PgBouncer is not installed: apt install pgbouncer.");

export async function query(url, sql, values = []) {
  const client = new pg.Client({ connectionString: url }).on("error", () => {});
  try {
    await client.connect();
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}

function reachedAt(port) {
  const url = `postgres://keelson:${PASSWORD}@127.0.0.1:${port}/postgres`;
  return {
    port,
    url,
    /** A URL for a schema that no one has used. */
    fresh: () => `${url}?schema=s${randomBytes(6).toString("hex")}`,
    query: (sql, values?) => query(url, sql, values),
  };
}

/** A server of its own. Stopping it with SIGQUIT is a crash, and with SIGINT a clean stop. */
export async function startPostgres({ vector = false, settings = { fsync: "off" } } = {}) {
  const bin = installation(vector);
  if (!bin) throw new Error(vector ? noPgvector() : noPostgres());
  const server = throwaway({ unprivileged: true, signal: "SIGQUIT" });
  writeFileSync(join(server.folder, "password"), PASSWORD);
  const init = "-D data -U keelson --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync";
  await server.prepare(join(bin, "initdb"), init.split(" "));
  const reached = reachedAt(await freePort());
  const all = { port: reached.port, listen_addresses: "127.0.0.1", unix_socket_directories: "", ...settings };
  const args = ["-D", "data", ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)];
  const start = () => server.start(join(bin, "postgres"), args, () => reached.query("SELECT"));
  await start();
  return { ...reached, start, stop: server.stop, remove: server.remove, log: server.log };
}

let shared = null;

/** One server for all the tests of this process that do not disturb it. */
export function sharedPostgres() {
  shared ??= startPostgres();
  return shared;
}

/** A transaction pooler that has two connections to share, and wipes each after every transaction. */
export async function startPgbouncer(postgres) {
  const server = throwaway({ unprivileged: true });
  const reached = reachedAt(await freePort());
  writeFileSync(join(server.folder, "users"), `"keelson" "${PASSWORD}"\n`);
  writeFileSync(
    join(server.folder, "pgbouncer.ini"),
    `[databases]
postgres = host=127.0.0.1 port=${postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${reached.port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
server_login_retry = 2
server_reset_query_always = 1
`,
  );
  await server.start(pgbouncer(), ["pgbouncer.ini"], () => reached.query("SELECT"));
  return { ...reached, remove: server.remove, log: server.log };
}

let pooler = null;

export function sharedPgbouncer() {
  pooler ??= sharedPostgres().then(startPgbouncer);
  return pooler;
}
