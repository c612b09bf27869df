import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import config from "../fixtures/shared-config.js";
import { workOrders } from "../soak/postgres-workers.ts";
import { all, submitEach } from "../support/flows.ts";
import { needs } from "../support/needs.ts";
import { expectRecovery, startWork } from "../support/outage.ts";
import { noPgbouncer, noPostgres, startPgbouncer, startPostgres } from "../support/postgres.ts";
import { startWorker } from "../support/processes.ts";
import { eventsOf, eventually, linesOf, open, scratch } from "../support/scratch.ts";
import { onStores, POOLED, POSTGRES } from "../support/stores.ts";

async function ownServer(pooled) {
  const postgres = await startPostgres();
  const pooler = pooled ? await startPgbouncer(postgres) : undefined;
  onTestFinished(() => Promise.all([pooler?.remove(), postgres.remove()]));
  return { postgres, db: (pooler ?? postgres).fresh() };
}

describe.each([
  ["PostgreSQL", noPostgres, false],
  ["PgBouncer", noPgbouncer, true],
])("on %s, when the server crashes", (_, missing, pooled) => {
  needs(missing);
  test("during the recovery of a dead worker's 50 runs, all finish unattended", async () => {
    const { postgres, db } = await ownServer(pooled);
    await expectRecovery({ db }, async (meanwhile) => {
      await postgres.stop("SIGQUIT");
      meanwhile();
      await sleep(300);
      await postgres.start();
    });
  });
});

describe("a slice of the soak", () => {
  needs(noPostgres);
  test("loses no run and doubles no effect through kills and a crash of the server", async () => {
    const options = { folder: scratch(), runs: 120, runsPerKill: 30, restarts: ["SIGQUIT"] };
    const report = await workOrders({ ...(await ownServer(false)), ...options });
    expect(report).toMatchObject({ done: 120, restarts: 1, problems: [] });
    expect(report.kills).toBeGreaterThan(0);
  });
});

onStores([POSTGRES, POOLED], "real processes", (newDb) => {
  test("go by the database's time, though their clocks are hours apart", async () => {
    const [db, log, began] = [await newDb(), join(scratch(), "log"), Date.now()];
    const start = (hours) =>
      startWorker({ db, name: "held", input: { log, n: 7 }, skewMs: hours * 3_600_000 });
    const behind = start(-1);
    await eventually(() => expect(linesOf(log)).toHaveLength(1));
    const ahead = start(1);
    // By its own clock, the first's lease ended long ago.
    await sleep(1500);
    appendFileSync(log, "wake\n");
    const [{ json }, other] = await Promise.all([behind.ended, ahead.ended]);
    expect([json.output, other.json.output, linesOf(log)]).toEqual([7, 7, ["started 7", "wake"]]);
    const events = await eventsOf(await open({ db }), json.id);
    expect(events.filter(({ at }) => at < began - 1000 || at > Date.now() + 1000)).toEqual([]);
  });

  test("share one schema, mailbox, rate limit, resource, schedule, memory and index", async () => {
    const [db, log] = [await newDb(), join(scratch(), "log")];
    const workers = [1, 2, 3].map(() =>
      startWork("shared-config.js", ["--db", db, "--slots", "1"], { LOG: log }),
    );
    for (const { output } of workers) await eventually(() => expect(output.stderr).toContain("Serving"));
    const client = await open({ db, ...config });
    const tasks = await Promise.all(Array.from({ length: 15 }, (_, n) => client.submit("jobs", n)));
    const results = await all(client, tasks);
    const logged = (wanted) =>
      linesOf(log)
        .map((line) => JSON.parse(line))
        .filter(({ what }) => what === wanted);
    await eventually(() => expect(logged("tick").length).toBeGreaterThan(1));

    expect(results.map(({ output }) => output).sort((a, b) => a - b)).toEqual(tasks.map((_, n) => n + 1));
    expect(await client.index("jobs").search("jobs", { limit: 99 })).toHaveLength(15);
    expect(logged("printer").map(({ detail }) => detail)).toEqual(tasks.flatMap(() => ["in", "out"]));
    expect(new Set(logged("printer").map(({ pid }) => pid)).size).toBeGreaterThan(1);
    const ticks = logged("tick").map(({ detail }) => detail);
    expect([...new Set(ticks)]).toEqual(ticks);

    const began = Date.now();
    const paced = await all(client, await submitEach(client, "paced", [1, 2, 3, 4, 5]));
    expect(Math.max(...paced.map(({ output }) => output)) - began).toBeGreaterThanOrEqual(4 * 250);
  });
});
