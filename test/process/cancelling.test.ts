import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { readTable } from "../../src/process/table.ts";
import { fixture, keelson, launch } from "../support/processes.ts";
import { eventually, linesOf, open, scratch } from "../support/scratch.ts";
import { chat, wireServer } from "../support/wire.ts";
import { needsSandbox, sleeper } from "./conditions.ts";

/** A host in the middle of a model stream, an MCP call, a retry's delay and a command. */
async function busyHost(sandbox) {
  const folder = scratch();
  const [db, log] = [join(folder, "runs.db"), join(folder, "log")];
  let streams = 0;
  const { spec, requests } = await wireServer(({ send, body, response }) => {
    if (body.tools) return send(chat.call("server_hang", "{}"), chat.finish("tool_calls")).end();
    streams++;
    response.on("close", () => streams--);
    send(chat.text("Once upon"));
  });
  const grandchild = sleeper();
  const job = { db, log, model: spec, sandbox, line: `${grandchild.stubborn} & wait` };
  const host = launch(process.execPath, [fixture("busy-host.js"), JSON.stringify(job)]);
  onTestFinished(() => void host.child.kill("SIGKILL"));
  const notes = () => linesOf(log);
  await eventually(() => {
    expect(host.output.stderr).toBe("");
    expect(notes()).toEqual(
      expect.arrayContaining(["mcp tools/call", "attempt", "rejects began", "resolves began"]),
    );
    expect([streams, grandchild.alive()]).toEqual([1, 1]);
  });
  const noted = (start) =>
    notes()
      .find((line) => line.startsWith(start))
      .slice(start.length);
  const server = Number(noted("mcp pid "));
  const live = () => ({
    streams,
    grandchildren: grandchild.alive(),
    servers: readTable().filter(({ pid, dead }) => pid === server && !dead).length,
  });
  return { ...host, db, id: noted("run "), notes, live, requests };
}

describe.runIf(process.platform === "linux").each([
  ["with no sandbox", false],
  ["in a sandbox", {}],
])("with a command %s", (_, sandbox) => {
  if (sandbox) needsSandbox();

  test("cancelling the root from another process reaches all that runs under it, and nothing more starts", async () => {
    const { db, id, notes, live, child, ended, requests } = await busyHost(sandbox);
    expect((await keelson(["cancel", id, "--db", db])).code).toBe(0);
    await eventually(() => {
      expect(notes()).toEqual(
        expect.arrayContaining([
          "status cancelled",
          "mcp notifications/cancelled",
          "rejects ended",
          "resolves ended",
        ]),
      );
      expect(live()).toEqual({ streams: 0, grandchildren: 0, servers: 1 });
    });
    child.kill("SIGHUP");
    // It leaves by itself, so neither the retry's timer nor the late rejection is still about.
    expect(await ended).toMatchObject({ code: 0, stderr: "" });
    expect(live().servers).toBe(0);
    expect(notes().filter((line) => /started|attempt/.test(line))).toEqual(["attempt"]);
    expect(requests).toHaveLength(2);
    const runtime = await open({ db, adopt: false });
    expect((await runtime.verify(id)).violations).toEqual([]);
  });

  test("killing the host leaves neither the grandchild nor the MCP server", async () => {
    const { live, child } = await busyHost(sandbox);
    expect(live()).toEqual({ streams: 1, grandchildren: 1, servers: 1 });
    child.kill("SIGKILL");
    await eventually(() => expect(live()).toEqual({ streams: 0, grandchildren: 0, servers: 0 }));
  });
});
