import { randomBytes } from "node:crypto";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { noPostgres, query, startPostgres } from "../../test/support/postgres.ts";
import { noTemporal, startTemporal } from "../../test/support/temporal.ts";

/** `league` is what an entrant is compared within. Temporal is a peer in both. */
export const ENTRANTS = [
  {
    name: "Keelson SQLite",
    module: "keelson",
    league: "sqlite",
    ours: true,
    syncs: "each ending, effect and acknowledgement",
  },
  {
    name: "Keelson SQLite, sync all",
    module: "keelson",
    league: "sqlite",
    sync: "all",
    aside: true,
    syncs: "each commit",
  },
  {
    name: "Keelson PostgreSQL",
    module: "keelson",
    league: "postgres",
    ours: true,
    syncs: "each ending, effect and acknowledgement",
  },
  {
    name: "Keelson PostgreSQL, sync all",
    module: "keelson",
    league: "postgres",
    sync: "all",
    aside: true,
    syncs: "each commit",
  },
  { name: "LangGraph SQLite", module: "langgraph", league: "sqlite", syncs: "at WAL checkpoints (NORMAL)" },
  { name: "Mastra libSQL", module: "mastra", league: "sqlite", syncs: "at WAL checkpoints (NORMAL)" },
  { name: "LangGraph PostgreSQL", module: "langgraph", league: "postgres", syncs: "each commit" },
  { name: "DBOS PostgreSQL", module: "dbos", league: "postgres", syncs: "each commit" },
  {
    name: "Temporal dev server",
    module: "temporal",
    league: "temporal",
    syncs: "at WAL checkpoints (NORMAL); local activities once a workflow task",
  },
  {
    name: "Raw SQLite",
    module: "floor",
    league: "sqlite",
    aside: true,
    syncs: "at WAL checkpoints (NORMAL)",
  },
  {
    name: "Raw SQLite, sync all",
    module: "floor",
    league: "sqlite",
    sync: "all",
    aside: true,
    syncs: "each commit (FULL)",
  },
];

export function obstacleFor({ module, league }) {
  if (module === "mastra" && Number.parseInt(process.versions.node, 10) < 22)
    return "Mastra needs Node.js 22.";
  return (league === "postgres" && noPostgres()) || (league === "temporal" && noTemporal());
}

const root = mkdtempSync(join(tmpdir(), "keelson-bench-"));
const servers = {};

/** A place that no one has used, with the bytes that it takes. */
export async function newPlace({ league, sync }) {
  const name = `b${randomBytes(6).toString("hex")}`;
  const folder = mkdtempSync(join(root, "place-"));
  const common = { log: join(root, `${name}.log`), remove: async () => rmSync(folder, { recursive: true }) };
  if (league === "sqlite") {
    const bytes = async () =>
      readdirSync(folder).reduce((total, file) => total + statSync(join(folder, file)).size, 0);
    return { ...common, place: { file: join(folder, "runs.db"), sync }, bytes };
  }
  if (league === "temporal") {
    servers.temporal ??= await startTemporal({ durable: true });
    return {
      ...common,
      place: { address: servers.temporal.address, taskQueue: name, bundle: join(root, "bundle.js") },
    };
  }
  servers.postgres ??= await startPostgres({ settings: {} });
  await servers.postgres.query(`CREATE DATABASE ${name}`);
  const url = servers.postgres.url.replace(/postgres$/, name);
  const sizes = "SELECT sum(pg_total_relation_size(relid))::float AS bytes FROM pg_stat_user_tables";
  return {
    ...common,
    place: { url, sync },
    bytes: async () => (await query(url, sizes))[0].bytes,
    remove: () => servers.postgres.query(`DROP DATABASE ${name} WITH (FORCE)`),
  };
}

/** An idle Temporal server takes a share of a core, so it runs only for its own turns. */
export async function stopTemporal() {
  await servers.temporal?.remove();
  servers.temporal = undefined;
}

export async function cleanUp() {
  await Promise.all([servers.postgres?.remove(), stopTemporal()]);
  rmSync(root, { recursive: true, force: true });
}
