import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { agent, workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { runCommand } from "../../src/agent/tools/command.ts";
import { shell } from "../../src/agent/tools/shell.ts";
import { calls, inTurns, mockModels, resultsIn, says } from "../support/mock-models.ts";
import { approveFirst, eventsOf, open, scratch } from "../support/scratch.ts";
import { needsSandbox } from "./conditions.ts";

async function using(options, ...asked) {
  const { spec, requests } = await mockModels(
    inTurns(calls(...asked.map((call) => ["sh", call])), says("ok")),
  );
  const runtime = await open({ model: spec, secrets: { token: "sk-shell-123456" } });
  const result = await runtime.run(agent("a", { tools: { sh: shell(options) }, evidence: () => true }), "go");
  const effects = (await eventsOf(runtime, result.id)).filter(({ type }) => /effect/i.test(type));
  return { runtime, result, requests, effects, told: () => resultsIn(requests.at(-1)) };
}

async function stepping(work, options = {}) {
  const flow = workflow("w")
    .step("ran", (_, context) => work(context), options)
    .done(({ ran }) => ran);
  return (await open()).run(flow, null);
}

describe("the shell tool", () => {
  needsSandbox();

  test("is a read by default, and shows the exit with the output, governed", async () => {
    const cwd = scratch({ note: "hidden" });
    const { told, effects } = await using(
      { cwd, env: { TOKEN: "sk-shell-123456" } },
      { command: "echo one; echo two >&2; echo $TOKEN" },
      { command: "cat note" },
      { command: "seq 100000" },
      { command: "echo so far; sleep 100", timeoutSeconds: 2 },
    );
    const [small, failed, large, slow] = told();
    expect(small).toBe("[The command exited with code 0]\none\ntwo\n[secret token]\n");
    expect(failed).toMatch(/exited with code 1\]\ncat: note: No such file/);
    expect(large).toMatch(/^\[Stored as .*exited with code 0.*100000/s);
    expect(large.length).toBeLessThan(20_000);
    expect(slow).toMatch(/passed its time limit and was stopped\]\nso far/);
    expect(effects).toEqual([]);
  });

  test("lets the model ask for less, and never for more", async () => {
    const cwd = scratch();
    const { told, effects, requests } = await using(
      { cwd, sandbox: { write: [cwd] }, timeout: "1m" },
      { command: "touch kept" },
      { command: "touch less", readOnly: true },
      { command: "touch longer", timeoutSeconds: 61 },
      { command: "touch wider", network: true },
    );
    expect(told()).toEqual(
      [/code 0/, /Read-only/, /not valid/, /not valid/].map((text) => expect.stringMatching(text)),
    );
    expect(["kept", "less", "longer", "wider"].filter((name) => existsSync(join(cwd, name)))).toEqual([
      "kept",
    ]);
    expect(effects).not.toEqual([]);
    expect(requests[0].tools[0].function.description).toContain(`Writable paths: ${cwd}. Network: no.`);
  });

  test("runs a reviewed command only once it is approved", async () => {
    const cwd = scratch();
    const { runtime, result } = await using(
      { cwd, sandbox: { write: [cwd] }, review: true },
      { command: "echo x >> log" },
    );
    expect(existsSync(join(cwd, "log"))).toBe(false);
    expect((await approveFirst(runtime, result)).status).toBe("done");
    expect(readFileSync(join(cwd, "log"), "utf8")).toBe("x\n");
  });

  test("an effect that is cut short is unknown, and one that never started is a failure", async () => {
    const cwd = scratch();
    const cut = await using({ cwd, sandbox: { write: [cwd], output: 100 } }, { command: "touch half; yes" });
    expect(cut.result.waiting).toMatchObject([{ kind: "effect" }]);
    expect(cut.requests).toHaveLength(1);
    const never = await using({ cwd, sandbox: { write: [join(cwd, "nope")] } }, { command: "true" });
    expect([never.result.status, never.told()]).toEqual(["done", [expect.stringMatching(/does not exist/)]]);
  });

  test("runCommand is sandboxed unless told otherwise", async () => {
    const cwd = scratch({ note: "hidden" });
    const { output } = await stepping((context) => runCommand(context, ["cat", "note"], { cwd }));
    expect(output).toMatchObject({ exit: { code: 1 }, stdout: { bytes: 0 } });
  });
});

test.each([
  [{ kind: "read", sandbox: { write: ["."] } }, /nothing writable/],
  [{ kind: "read", sandbox: { network: true } }, /no network/],
  [{ kind: "read", sandbox: false }, /only in a sandbox/],
  [{ kind: "read", review: true }, /only an effect/],
  [{ sandbox: null }, /must be an object/],
  [{ env: { A: 1 } }, /env.A must be text/],
  [{ timeout: 0 }, /more than zero/],
  [{ network: true }, /"network" is not one of/],
])("shell(%j) is refused", (options, message) => {
  expect(() => shell(options)).toThrow(message);
});

test("runCommand gives the exit and both outputs as artifacts, and output counts as progress", async () => {
  const line = "for i in 1 2 3 4 5 6; do printf $i; sleep 0.4; done; cat >&2; exit 3";
  const { output } = await stepping(
    async (context) => {
      const { exit, stdout, stderr } = await runCommand(context, ["sh", "-c", line], {
        sandbox: false,
        input: "given",
      });
      return [exit.code, String(await context.read(stdout)), String(await context.read(stderr))];
    },
    { idleTimeout: "2s" },
  );
  expect(output).toEqual([3, "123456", "given"]);
});
