import { describe, onTestFinished, test } from "vitest";
import { needs } from "../support/needs.ts";
import { expectRecovery } from "../support/outage.ts";
import { noPostgres, startPostgres } from "../support/postgres.ts";
import { noTemporal, startTemporal } from "../support/temporal.ts";

describe("on Temporal, during the recovery of a dead worker's 50 runs", () => {
  needs(() => noTemporal() || noPostgres());
  test.each(["postgres", "temporal"])("%s crashes, and all finish unattended", async (name) => {
    const servers = { postgres: await startPostgres(), temporal: await startTemporal({ durable: true }) };
    onTestFinished(() => Promise.all(Object.values(servers).map((server) => server.remove())));
    await expectRecovery(
      { db: servers.postgres.fresh(), temporal: servers.temporal.address },
      async (meanwhile) => {
        await servers[name].stop();
        meanwhile();
        await servers[name].start();
      },
    );
  });
});
