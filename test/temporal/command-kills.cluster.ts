import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { payment } from "../fixtures/temporal-config.js";
import { openIn } from "../scenarios/hosts.ts";
import { needs } from "../support/needs.ts";
import { startWork } from "../support/outage.ts";
import { noPostgres, sharedPostgres } from "../support/postgres.ts";
import { keelson, launch, ROOT } from "../support/processes.ts";
import { eventually, linesOf, scratch } from "../support/scratch.ts";
import { freePort } from "../support/servers.ts";
import { noTemporal, sharedTemporal } from "../support/temporal.ts";

describe("keelson work --temporal", () => {
  needs(() => noTemporal() || noPostgres());

  test("leaves an effect that died with it unknown, and the commands need only the database", async () => {
    const [db, { address }, log] = [
      (await sharedPostgres()).fresh(),
      await sharedTemporal(),
      join(scratch(), "log"),
    ];
    const work = (env) =>
      startWork("temporal-config.js", ["--db", db, "--temporal", address], { LEASE: "3s", ...env });
    const command = async (...words) => (await keelson([...words, "--db", db, "--json"])).json;
    const doomed = work({ DIE: "1" });
    const client = await openIn({ db, temporal: address, adopt: false });
    const { id, waiting } = await client.run(payment, { log });
    await client.close();

    await command("approve", waiting[0].id, "--digest", waiting[0].digest);
    expect((await doomed.ended).signal).toBe("SIGKILL");
    const heir = work({});
    const reader = await openIn({ db, adopt: false });
    await eventually(async () => expect((await reader.show(id)).waiting).toMatchObject([{ kind: "effect" }]));
    await command("resolve", (await command("show", id)).waiting[0].id, "--happened");
    await eventually(() => expect(heir.output.stderr).toMatch(new RegExp(`${id}.* done`)));

    expect(await command("list")).toMatchObject([{ id, status: "done", host: "temporal:default/keelson" }]);
    expect([(await reader.verify(id)).violations, linesOf(log)]).toEqual([[], [String(doomed.child.pid)]]);
    heir.child.kill("SIGTERM");
    expect((await heir.ended).code).toBe(0);
  }, 180_000);
});

test("without Temporal's SDK, the rest works and --temporal says what to install", async () => {
  const cwd = scratch({
    "flow.js": 'import { workflow } from "keelson"; export default workflow("w").done(() => 1);',
  });
  for (const name of ["bin", "dist", "package.json"])
    cpSync(join(ROOT, name), join(cwd, name), { recursive: true });
  mkdirSync(join(cwd, "node_modules"));
  for (const name of readdirSync(join(ROOT, "node_modules")).filter((name) => name !== "@temporalio"))
    symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));
  const run = (...flags) =>
    launch(process.execPath, ["bin/keelson.js", "run", "flow.js", "--json", ...flags], { cwd }).ended;
  const [plain, remote] = await Promise.all([run(), run("--temporal", `127.0.0.1:${await freePort()}`)]);
  expect(plain.json.output).toBe(1);
  expect(remote.json.error).toMatchObject({
    code: "host_unavailable",
    message: expect.stringContaining(
      "npm install @temporalio/activity @temporalio/client @temporalio/worker",
    ),
  });
});
