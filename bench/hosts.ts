// npm run bench:hosts: the same work on each host, from one process, with every server on this machine and syncing.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createRuntime, workflow } from "../dist/index.js";
import { temporal } from "../dist/temporal/index.js";
import { startPostgres } from "../test/support/postgres.ts";
import { startTemporal } from "../test/support/temporal.ts";

const MEASURE_MS = 4000;
const STEPS = 50;
const AT_ONCE = 32;

const chain = workflow("chain")
  .loop(
    "n",
    () => 0,
    (n: number) => n + 1,
    { until: (n) => n === STEPS, max: STEPS },
  )
  .done(({ n }) => n);
const order = workflow("order")
  .step("priced", () => 1)
  .effect("charged", () => {}, { of: "priced" })
  .done(() => 1, { evidence: () => true });

/** How many times a second something is done, by so many callers at once. The first time only warms up. */
async function rate(callers: number, run: () => Promise<{ status: string }>): Promise<number> {
  await run();
  const began = performance.now();
  let count = 0;
  const keepOn = async (): Promise<void> => {
    for (; performance.now() - began < MEASURE_MS; count++) assert.equal((await run()).status, "done");
  };
  await Promise.all(Array.from({ length: callers }, keepOn));
  return (1000 * count) / (performance.now() - began);
}

const folder = mkdtempSync(join(tmpdir(), "keelson-bench-"));
const postgres = await startPostgres({ settings: { fsync: "on" } });
const figures: Record<string, object> = {};
for (const [name, options] of Object.entries({
  SQLite: async () => ({ db: join(folder, "runs.db") }),
  PostgreSQL: async () => ({ db: postgres.fresh() }),
  Temporal: async () => ({
    db: postgres.fresh(),
    host: temporal((await startTemporal({ durable: true, eager: false })).address),
  }),
})) {
  const runtime = await createRuntime({ ...(await options()), workflows: [chain, order] });
  figures[name] = {
    "loop passes/s": Math.round(STEPS * (await rate(1, () => runtime.run(chain, null)))),
    "ms for a run with an effect": Number(
      (1000 / (await rate(1, () => runtime.run(order, null)))).toFixed(1),
    ),
    [`such runs/s, ${AT_ONCE} at once`]: Math.round(await rate(AT_ONCE, () => runtime.run(order, null))),
  };
  await runtime.close();
}
console.table(figures);
rmSync(folder, { recursive: true });
