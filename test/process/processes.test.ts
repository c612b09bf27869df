import { once } from "node:events";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterEach, describe, expect, test, vi } from "vitest";
import { describeExit, startProcess } from "../../src/process/index.ts";
import { readTable } from "../../src/process/table.ts";
import { fixture, launch } from "../support/processes.ts";
import { eventually, scratch } from "../support/scratch.ts";
import { needsSandbox, run, sleeper, start } from "./conditions.ts";

afterEach(() => vi.unstubAllEnvs());

describe.runIf(process.platform === "linux").each([
  ["with no sandbox", false],
  ["in a sandbox", true],
])("%s", (_, confined) => {
  if (confined) needsSandbox();
  const within = (...write) => (confined ? { sandbox: { write } } : {});

  test("a program has its input, its outputs and its exit", async () => {
    const { stdin, stdout, stderr, ended } = await start("cat; echo oops >&2; exit 3", within());
    stdin.end("hello");
    expect(await ended).toEqual({ code: 3, signal: null });
    expect([await text(stdout), await text(stderr)]).toEqual(["hello", "oops\n"]);
    const killed = await run("kill -9 $$", within());
    expect(killed).toEqual({ code: null, signal: "SIGKILL", stdout: "", stderr: "" });
    expect(describeExit(killed)).toBe("was killed by SIGKILL");
  });

  test("no shell reads the arguments", async () => {
    const words = ["$HOME", "a b", "*", "", "'; echo", "--x", "é\n"];
    expect((await run("", { command: ["printf", "%s|", ...words], ...within() })).stdout).toBe(
      `${words.join("|")}|`,
    );
  });

  test("the environment holds only what is listed and what is given", async () => {
    for (const name of ["API_KEY", "HOME", "TMPDIR"]) vi.stubEnv(name, "/of-the-host");
    vi.stubEnv("LANG", "C");
    vi.stubEnv("TZ", "UTC");
    const { stdout } = await run("", { command: ["env"], env: { GIVEN: "a=b c" }, ...within() });
    // Where /bin/sh is bash, it adds its own count.
    const lines = stdout.split("\n").filter((line) => line && !/^(SHLVL|_)=/.test(line));
    expect(lines.map((line) => line.split("=")[0]).sort()).toEqual([
      "GIVEN",
      "HOME",
      "LANG",
      "PATH",
      "TMPDIR",
      "TZ",
    ]);
    expect(lines).toContain("GIVEN=a=b c");
    expect(stdout.includes("/of-the-host")).toBe(!confined);
  });

  test("it rejects only what never started", async () => {
    const cwd = scratch({ plain: "echo no", script: "#!/bin/sh\nexit 127" });
    chmodSync(join(cwd, "script"), 0o755);
    const starting = (options) => startProcess({ command: ["true"], cwd, ...within(cwd), ...options });
    for (const [options, message] of [
      [{ command: ["no-such-program"] }, /"no-such-program": there is no executable program of that name/],
      [{ command: ["./plain"] }, /no executable program at that path/],
      [{ cwd: join(cwd, "plain") }, /there is no folder/],
      [{ command: [] }, /must be a list/],
      [{ command: ["echo", "a\0b"] }, /NUL/],
      [{ command: ["echo", "x".repeat(3_000_000)] }, /too long/],
      [{ env: { "A=B": "c" } }, /cannot name a variable/],
      [{ timeMs: Number.NaN }, /timeMs/],
      [{ command: ["touch", "made"], signal: AbortSignal.abort(new Error("too late")) }, /too late/],
    ])
      await expect(starting(options)).rejects.toThrow(message);
    expect(existsSync(join(cwd, "made"))).toBe(false);
    expect((await (await starting({ command: ["./script"] })).ended).code).toBe(127);
  });

  test("writing to a closed input does no harm", async () => {
    const { stdin, stdout, stop } = await start("exec <&-; echo closed; sleep 100", within());
    await once(stdout, "data");
    stdin.write(Buffer.alloc(2 ** 20));
    expect((await stop()).stopped).toBe(true);
    await new Promise((resolve) => stdin.write("more", resolve));
  });

  test("a stop gives every process its SIGTERM, and kills one that ignores it", async () => {
    const cwd = scratch();
    const [stubborn, polite] = [sleeper(), sleeper()];
    const tidy = `(trap 'echo tidied > note; exit' TERM; ${polite.line} & wait)`;
    const controller = new AbortController();
    const { ended } = await start(`${stubborn.stubborn} & ${tidy} & wait`, {
      cwd,
      signal: controller.signal,
      ...within(cwd),
    });
    await eventually(() => expect(stubborn.alive() + polite.alive()).toBe(2));
    controller.abort();
    expect(await ended).toEqual({ code: null, signal: "SIGTERM", stopped: true });
    expect(stubborn.alive() + polite.alive()).toBe(0);
    expect(readFileSync(join(cwd, "note"), "utf8")).toBe("tidied\n");
  });

  test("what a program leaves behind is ended, even in a process group of its own", async () => {
    const { line, stubborn, alive } = sleeper();
    const { stdin, ended, stop } = await start(`${stubborn} & timeout 100 ${line} & read go`, within());
    await eventually(() => expect(alive()).toBe(2));
    stdin.end("go\n");
    expect(await ended).toEqual({ code: 0, signal: null });
    expect(alive()).toBe(0);
    expect(await stop()).toEqual({ code: 0, signal: null });
  });

  test("a stop reaches a child in a session of its own", async () => {
    const { line, alive } = sleeper();
    const { stop } = await start(`setsid ${line} & wait`, within());
    await eventually(() => expect(alive()).toBe(1));
    await stop();
    expect(alive()).toBe(0);
  });

  test("the limits on time and output end it, and say so", async () => {
    expect(await run("sleep 100", { timeMs: 500, ...within() })).toMatchObject({ limit: "time" });
    const flood = await run("yes & yes >&2", { outputBytes: 1000, ...within() });
    expect([flood.limit, flood.stdout.length + flood.stderr.length]).toEqual(["output", 1000]);
    expect(await run("printf 12345", { outputBytes: 5, ...within() })).not.toHaveProperty("limit");
    expect(await run("printf 123456", { outputBytes: 5, ...within() })).toMatchObject({ limit: "output" });
  });

  test("output beyond what is buffered arrives whole", async () => {
    const { stdout, ended } = await start("head -c 40000000 /dev/zero", { outputBytes: 5e7, ...within() });
    await eventually(() => expect(stdout.readableLength).toBeGreaterThanOrEqual(2 ** 24));
    let bytes = 0;
    for await (const chunk of stdout) bytes += chunk.length;
    expect([bytes, await ended]).toEqual([4e7, { code: 0, signal: null }]);
  });

  test("kill -9 of the host leaves no orphan, even after its watchdog has been replaced", async () => {
    const { line, stubborn, alive } = sleeper();
    const daemon = confined ? `setsid ${line}` : line;
    const command = ["sh", "-c", `${stubborn} & timeout 100 ${line} & ${daemon} & wait`];
    const { child, output } = launch(process.execPath, [
      fixture("process-host.js"),
      JSON.stringify({ command, cwd: "/", ...within() }),
    ]);
    const watchdogs = () =>
      readTable()
        .filter(({ parent, dead }) => parent === child.pid && !dead)
        .map(({ pid }) => pid)
        .filter((pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("keelson-watchdog"));
    await eventually(() => expect(alive()).toBe(3));
    const [first] = watchdogs();
    process.kill(first, "SIGKILL");
    await eventually(() => expect(watchdogs().filter((pid) => pid !== first)).toHaveLength(1));
    // The host answers only after it has told the new watchdog what is running.
    child.kill("SIGHUP");
    await eventually(() => expect(output.stderr).toContain("here"));
    child.kill("SIGKILL");
    await eventually(() => expect(alive()).toBe(0));
  });
});

test.runIf(process.platform === "linux")(
  "with no sandbox, a daemon that holds the pipes does not hold up the end",
  async () => {
    const { line, alive } = sleeper();
    const { stdin, stdout, ended } = await start(`setsid ${line} & echo $!; read go`);
    await eventually(() => expect(alive()).toBe(1));
    stdin.end("go\n");
    expect((await ended).code).toBe(0);
    expect(alive()).toBe(1);
    process.kill(Number(await text(stdout)), "SIGKILL");
  },
);
