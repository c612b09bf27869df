// npm run soak:postgres [-- RUNS [pooled]]
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPgbouncer, startPostgres } from "../support/postgres.ts";
import { workOrders } from "./postgres-workers.ts";

const [runs = "5000", pooled] = process.argv.slice(2);
const folder = realpathSync(mkdtempSync(join(tmpdir(), "keelson-soak-")));
const postgres = await startPostgres({ settings: { fsync: "on" } });
const report = await workOrders({
  postgres,
  db: (pooled ? await startPgbouncer(postgres) : postgres).fresh(),
  folder,
  runs: Number(runs),
  runsPerKill: 100,
  // A crash, which loses the commits that were not synced, and then a clean stop.
  restarts: ["SIGQUIT", "SIGINT"],
  tell: console.error,
}).finally(() => rmSync(folder, { recursive: true }));
console.log({ ...report, seconds: Math.round(performance.now() / 1000) });
process.exitCode = report.problems.length > 0 ? 1 : 0;
