import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { Settings } from "../../src/graph/settings.ts";
import { checkSandbox, narrow } from "../../src/process/index.ts";
import { remedy } from "../../src/process/probe.ts";
import { fixture, launch } from "../support/processes.ts";
import { eventually, scratch } from "../support/scratch.ts";
import { needsSandbox, run, sleeper, start } from "./conditions.ts";

function folders() {
  const root = scratch({ "in/a": "readable", "out/b": "old", "inside/secret": "hidden" });
  return { root, input: join(root, "in"), out: join(root, "out"), secret: join(root, "inside/secret") };
}

/** Node may be installed anywhere, so it is granted. */
function node(code, sandbox) {
  return run("", {
    command: [process.execPath, "-e", code],
    sandbox: { read: [process.execPath], ...sandbox },
  });
}

describe("a sandbox", () => {
  needsSandbox();

  test("reads what is granted, and nothing beside it or through a link", async () => {
    const { input, secret } = folders();
    symlinkSync(secret, join(input, "link"));
    const line = `cat a; cat ${secret} ../inside/secret link`;
    expect((await run(line, { cwd: input })).stdout).toBe("readablehiddenhiddenhidden");
    expect(await run(line, { cwd: input, sandbox: { read: [input] } })).toMatchObject({
      stdout: "readable",
      code: 1,
    });
    expect(await run("ls -A; pwd", { cwd: input, sandbox: {} })).toMatchObject({ stdout: `${input}\n` });
  });

  test("writes only where it may", async () => {
    const { root, input, out } = folders();
    const line = "echo new > out/b; echo new > in/a; touch in/c made; rm inside/secret";
    const { stderr } = await run(line, {
      cwd: root,
      sandbox: { read: [root, join(out, "b")], write: [out] },
    });
    expect(stderr.match(/Read-only file system/g)).toHaveLength(4);
    expect([join(out, "b"), join(input, "a")].map((path) => readFileSync(path, "utf8"))).toEqual([
      "new\n",
      "readable",
    ]);
    const system = await run("for path in / /usr /etc /dev; do test -w $path && echo $path; done", {
      sandbox: {},
    });
    expect(system.stdout).toBe("");
  });

  test("has no privileges, and a home and temporary folders of its own", async () => {
    const line =
      "ls -A $HOME $TMPDIR /tmp | grep -c note; touch $HOME/note $TMPDIR/note /tmp/note; grep CapEff /proc/self/status";
    for (const _ of [1, 2])
      expect(await run(line, { sandbox: {} })).toMatchObject({
        stdout: "0\nCapEff:\t0000000000000000\n",
        stderr: "",
      });
  });

  test("does not get a file that the host was handed open", async () => {
    const { secret } = folders();
    const fd = openSync(secret, "r");
    onTestFinished(() => closeSync(fd));
    const read = async (sandbox) => {
      const options = JSON.stringify({ command: ["cat", "/proc/self/fd/40"], cwd: "/", sandbox });
      const stdio = ["ignore", "pipe", ...Array(38).fill("ignore"), fd];
      return text(spawn(process.execPath, [fixture("process-host.js"), options], { stdio }).stdout);
    };
    expect(await Promise.all([read(undefined), read({})])).toEqual(["hidden", ""]);
  });

  test("follows a granted link, but not one that leads out of a writable folder", async () => {
    const { root, input, out } = folders();
    symlinkSync(input, join(root, "alias"));
    expect((await run(`cat ${root}/alias/a`, { sandbox: { read: [join(root, "alias")] } })).stdout).toBe(
      "readable",
    );
    symlinkSync(input, join(out, "planted"));
    await expect(run(":", { sandbox: { write: [out], read: [join(out, "planted/a")] } })).rejects.toThrow(
      /by a link/,
    );
    await expect(run(":", { sandbox: { read: [join(root, "nope")] } })).rejects.toThrow(/does not exist/);
  });

  test("has the network only when it is granted", async () => {
    let connections = 0;
    const server = createServer((socket) => socket.end(`hello ${++connections}`)).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const code = `net.connect(${server.address().port}, "127.0.0.1").pipe(process.stdout)`;
    expect((await node(code, {})).stderr).toContain("ECONNREFUSED");
    expect((await node(code, { network: true })).stdout).toBe("hello 1");
  });

  test("limits the processor time of the whole tree", async () => {
    // No one process here comes near the limit.
    const line = "while :; do sh -c 'i=0; while [ $i -lt 5000 ]; do i=$((i+1)); done'; done";
    expect((await run(line, { sandbox: { cpu: "300ms", time: "50s" } })).limit).toBe("cpu");
    expect(await run("sleep 0.6", { sandbox: { cpu: "300ms" } })).toMatchObject({ code: 0 });
  });

  test("limits the memory of the whole tree, and caps one process and the temporary folders", async () => {
    const hold = "{ dd if=/dev/zero bs=20M count=1 | sleep 1; } &";
    const sandbox = { memory: "48MB" };
    expect(await run(`${hold} wait`, { sandbox })).not.toHaveProperty("limit");
    expect((await run(`${hold.replace("sleep 1", "sleep 50").repeat(3)} wait`, { sandbox })).limit).toBe(
      "memory",
    );
    expect((await run("dd if=/dev/zero of=/dev/null bs=1G count=1", { sandbox })).stderr).toMatch(/memory/);
    expect((await run("head -c 60000000 /dev/zero > $TMPDIR/big", { sandbox })).stderr).toMatch(/No space/);
    expect((await node("console.log(1 + 1)", { memory: "64MB" })).stdout).toBe("2\n");
  });

  test("limits output and time, and a caller's limit cannot raise them", async () => {
    const flood = await run("yes", { sandbox: { output: "1KB" }, outputBytes: 5000 });
    expect([flood.limit, flood.stdout.length]).toEqual(["output", 1024]);
    expect((await run("sleep 100", { sandbox: { time: "500ms" }, timeMs: 200_000 })).limit).toBe("time");
  });

  test("ends a daemon when the program exits", async () => {
    const { line, alive } = sleeper();
    const { stdin, ended } = await start(`(setsid ${line} &); read go`, { sandbox: {} });
    await eventually(() => expect(alive()).toBe(1));
    stdin.end("go\n");
    expect([await ended, alive()]).toEqual([{ code: 0, signal: null }, 0]);
  });
});

describe.runIf(process.platform === "linux")("where the sandbox cannot be had", () => {
  async function attempt(programs) {
    const folder = scratch();
    for (const [name, script] of Object.entries(programs))
      writeFileSync(join(folder, name), `#!/bin/sh\n${script}`, { mode: 0o755 });
    const options = { command: ["/bin/sh", "-c", "echo > ran"], cwd: folder, sandbox: { write: [folder] } };
    const host = launch(process.execPath, [fixture("process-host.js"), JSON.stringify(options)], {
      env: { PATH: folder },
    });
    const { stderr } = await host.ended;
    expect(existsSync(join(folder, "ran"))).toBe(false);
    return stderr;
  }

  test("nothing runs, and the error says what to install", async () => {
    expect(await attempt({})).toMatch(/needs "bwrap".*apt-get install bubblewrap/);
  });

  test("a bubblewrap that fails is quoted", async () => {
    const failing = { prlimit: 'shift 3; exec "$@"', bwrap: "echo 'bwrap: No permissions' >&2; exit 1" };
    expect(await attempt(failing)).toMatch(/cannot be made \(bwrap: No permissions\)/);
  });

  test("the remedy names the kernel setting, or the version", () => {
    const setting = (name) => (name === "user.max_user_namespaces" ? "0" : undefined);
    expect(remedy("No space left", setting)).toContain("sysctl -w user.max_user_namespaces=");
    expect(remedy("bwrap: Unknown option --size", setting)).toContain("0.8 or later");
  });
});

test.each([
  [{ reed: [] }, /"reed" is not one of/],
  [{ read: "/a" }, /read must be a list of paths/],
  [{ write: [""] }, /write must be a list of paths/],
  [{ read: ["~/notes"] }, /does not expand/],
  [{ network: "no" }, /true or false/],
  [{ memory: "lots" }, /memory must be bytes or a size/],
  [{ output: -1 }, /output must be more than zero/],
  [{ cpu: "1 week" }, /cpu must be/],
  [{ time: 0 }, /time must be more than zero/],
  [null, /must be an object/],
])("%j is refused", (sandbox, message) => {
  expect(() => checkSandbox(sandbox, new Settings("Here"))).toThrow(message);
});

test("a child inherits what it does not set, and may ask for less", () => {
  const { input, out } = folders();
  const parent = { read: [input], write: [out], network: true, memory: "2GB", time: "1h" };
  expect(narrow(parent, { network: undefined })).toEqual(parent);
  const child = { read: [join(out, "b")], write: [join(out, "new")], network: false, time: "30m", cpu: "5m" };
  expect(narrow(parent, child)).toEqual({ ...child, memory: "2GB" });
});

test("a child may not ask for more", () => {
  const { root, input, out, secret } = folders();
  symlinkSync(join(root, "inside"), join(out, "link"));
  const parent = { read: [input], write: [out], time: "1m" };
  for (const [child, message] of [
    [{ network: true }, /no network/],
    [{ time: "61s" }, /more than its parent's 1m/],
    [{ memory: "2GB" }, /more than its parent's 1GB/],
    [{ write: [input] }, /may not write/],
    [{ read: [root] }, /may not read/],
    [{ read: [secret] }, /may not read/],
    [{ read: [`${input}/../inside`] }, /may not read/],
    [{ write: [join(out, "link")] }, /may not write/],
    [{ write: [join(out, "link/not/yet")] }, /may not write/],
  ])
    expect(() => narrow(parent, child)).toThrow(message);
});
