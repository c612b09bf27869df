// npm run soak:mailboxes [-- TASKS]
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { killWorkers } from "./kill-workers.ts";

const folder = realpathSync(mkdtempSync(join(tmpdir(), "keelson-soak-")));
const report = await killWorkers({
  folder,
  tasks: Number(process.argv[2] ?? 10_000),
  tasksPerKill: 100,
  tell: console.error,
});
console.log({ ...report, seconds: Math.round(performance.now() / 1000) });
if (report.problems.length > 0) console.error(`The database is kept in ${folder}.`);
else rmSync(folder, { recursive: true });
process.exitCode = report.problems.length > 0 ? 1 : 0;
