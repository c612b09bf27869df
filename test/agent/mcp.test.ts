import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { agent, mcp } from "keelson";
import { describe, expect, onTestFinished, test } from "vitest";
import { calls, inTurns, mockModels, resultsIn, says } from "../support/mock-models.ts";
import { launch, ROOT } from "../support/processes.ts";
import { approveFirst, eventsOf, eventually, open, scratch } from "../support/scratch.ts";

const program = (name) => join(ROOT, "node_modules/@modelcontextprotocol", `server-${name}`, "dist/index.js");
const LONG = "trigger-long-running-operation";

/** The reference server over stdio, with a way to kill the process that is serving now. */
function overStdio() {
  const pidFile = join(scratch(), "pid");
  const address = {
    command: "sh",
    args: ["-c", 'echo $$ > "$0"; exec "$@"', pidFile, process.execPath, program("everything"), "stdio"],
  };
  const pid = () => Number(readFileSync(pidFile, "utf8"));
  return { address, pid, crash: async () => void process.kill(pid(), "SIGKILL") };
}

/** The same over HTTP. It is started again after a crash, as a supervisor would. */
async function overHttp() {
  const probe = createServer().listen(0, "127.0.0.1");
  await new Promise((resolve) => probe.on("listening", resolve));
  const { port } = probe.address();
  await new Promise((resolve) => probe.close(resolve));
  let server: ReturnType<typeof launch>;
  const start = async () => {
    server = launch(process.execPath, [program("everything"), "streamableHttp"], { env: { PORT: port } });
    await eventually(() => expect(server.output.stderr).toContain("listening"));
  };
  await start();
  onTestFinished(() => void server.child.kill("SIGKILL"));
  const crash = async () => {
    server.child.kill("SIGKILL");
    await server.ended;
    await start();
  };
  return { address: { url: `http://127.0.0.1:${port}/mcp` }, crash };
}

async function using(server, script, options = {}) {
  const { spec, requests } = await mockModels(script);
  const runtime = await open({ model: spec, ...options });
  const id = await runtime.start(agent("a", { tools: { s: server }, evidence: () => true }), "go");
  return { runtime, id, requests, told: () => resultsIn(requests.at(-1)) };
}

describe.each([
  ["stdio", overStdio],
  ["streamable HTTP", overHttp],
])("over %s", (_, start) => {
  test("tools are listed and called, and an image is media", async () => {
    const script = inTurns(
      calls(["s_get-sum", { a: 2, b: 3 }], ["s_get-sum", { a: "two" }], ["s_get-tiny-image", {}]),
      says("ok"),
    );
    const { runtime, id, requests, told } = await using(mcp((await start()).address), script);
    expect((await runtime.resume(id)).status).toBe("done");
    expect(told()).toEqual(
      [/is 5/, /not valid: a/, /^\[Files: image\/png, \d+ bytes, attached\]/].map((text) =>
        expect.stringMatching(text),
      ),
    );
    expect(told().join()).not.toContain("iVBOR");
    expect(requests[1].messages.at(-1).content[1].image_url.url).toMatch(/^data:image\/png;base64,iVBOR/);
  });

  async function crashing(options) {
    const { address, crash } = await start();
    let restarted: Promise<void>;
    const script = async (_, turn) => {
      if (turn > 0) await restarted;
      else restarted = new Promise((resolve) => setTimeout(resolve, 1500)).then(crash);
      return [
        calls([`s_${LONG}`, { duration: 50, steps: 500 }]),
        calls(["s_echo", { message: "again" }]),
        says("ok"),
      ][turn];
    };
    return using(mcp(address, options), script);
  }

  test("a server that dies in a read is an error, and the next call reconnects", async () => {
    const { runtime, id, told, requests } = await crashing({});
    expect((await runtime.resume(id)).status).toBe("done");
    expect(told()).toEqual([expect.stringContaining('The MCP server "s" failed'), "Echo: again"]);
    expect(requests[1].tools).toEqual(requests[0].tools);
  });

  test("one that dies in a write is unknown, and the model is not told that it failed", async () => {
    const { runtime, id, told, requests } = await crashing({ reads: ["echo"] });
    const { waiting } = await runtime.resume(id);
    expect([waiting[0].kind, waiting[0].payload.tool, requests.length]).toEqual(["effect", LONG, 1]);
    await runtime.resolve(waiting[0].id, { resolution: "happened" });
    expect((await runtime.resume(id)).status).toBe("done");
    expect(told()).toEqual([expect.stringContaining("It happened"), "Echo: again"]);
  });
});

test("a server that restarted between calls is reconnected, with no doubt about the effect", async () => {
  const { address, crash } = await overHttp();
  const script = async (_, turn) =>
    turn === 0 ? crash().then(() => calls(["s_echo", { message: "once" }])) : says("ok");
  const { runtime, id, told } = await using(mcp(address, { reads: [] }), script);
  expect((await runtime.resume(id)).status).toBe("done");
  expect(told()).toEqual(["Echo: once"]);
});

test("text that a server sends as a blob is shown as text", async () => {
  const script = inTurns(
    calls(["s_get-resource-reference", { resourceType: "Blob", resourceId: 2 }]),
    says("ok"),
  );
  const { runtime, id, told } = await using(mcp(overStdio().address), script);
  await runtime.resume(id);
  expect(told()[0]).toContain("\nResource 2: This is a base64 blob");
});

test("progress outlives the idle deadline, but not the total one", async () => {
  const long = (duration, steps) => [`s_${LONG}`, { duration, steps }];
  const script = inTurns(calls(long(2, 20), long(30, 1), long(30, 300)), says("ok"));
  const { runtime, id, told } = await using(
    mcp(overStdio().address, { idleTimeout: 1500, timeout: "5s" }),
    script,
  );
  await runtime.resume(id);
  expect(told()).toEqual(
    [/completed/, /no progress for 1500 ms/, /did not finish within 5000 ms/].map((text) =>
      expect.stringMatching(text),
    ),
  );
});

test.each([
  [/Cannot connect to the MCP server "s" \(no-such-program\)/, () => mcp({ command: "no-such-program" })],
  [
    /Its last words: no config/,
    () => mcp({ command: process.execPath, args: ["-e", 'console.error("no config")'] }),
  ],
  [/has no tool "ecko". Its tools: .*echo/, () => mcp(overStdio().address, { only: ["ecko"] })],
])("a server that cannot give its tools is an error, never an empty list: %s", async (message, server) => {
  const { runtime, id, requests } = await using(server(), () => says("ok"));
  expect((await runtime.resume(id)).error.message).toMatch(message);
  expect(requests).toEqual([]);
});

test("a server gets its secret from the context, its output is kept clean of it, and closing ends it", async () => {
  const { address, pid } = overStdio();
  const server = mcp(({ secret }) => ({ ...address, env: { TOKEN: secret("token") } }), {
    only: ["get-env"],
  });
  const { runtime, id, told } = await using(server, inTurns(calls(["s_get-env", {}]), says("ok")), {
    secrets: { token: "sk-mcp-123456" },
  });
  await runtime.resume(id);
  expect(told()[0]).toContain('"TOKEN": "[secret token]"');
  await runtime.close();
  await eventually(() => expect(() => process.kill(pid(), 0)).toThrow());
});

test("on the filesystem server, reads run freely and are governed, and a write is reviewed and edited", async () => {
  const folder = scratch({ "big.txt": "A line of the big file ✓\n".repeat(200_000) });
  const [big, wrong, right] = ["big.txt", "wrong.txt", "right.txt"].map((name) => join(folder, name));
  const asked = calls(
    ["s_read_text_file", { path: big }],
    ["s_read_text_file", { path: wrong }],
    ["s_write_file", { path: wrong, content: "hi" }],
  );
  const { runtime, id, told } = await using(
    mcp({ command: process.execPath, args: [program("filesystem"), folder] }, { review: true }),
    inTurns(asked, says("ok")),
  );
  const revise = async (value) => {
    await runtime.revise((await runtime.resume(id)).waiting[0].id, { value });
    return runtime.resume(id);
  };
  expect((await revise({ tool: "move_file", arguments: {} })).waiting[0].refusedEdit).toMatch(/not the tool/);
  expect((await revise({ tool: "write_file", arguments: { path: 5 } })).waiting[0].refusedEdit).toMatch(
    /path/,
  );
  const { output } = await approveFirst(
    runtime,
    await revise({ tool: "write_file", arguments: { path: right, content: "hi" } }),
  );
  expect([existsSync(wrong), readFileSync(right, "utf8")]).toEqual([false, "hi"]);
  expect(Buffer.byteLength(told()[0])).toBeLessThanOrEqual(4096);
  expect(output.sources[0].artifact.bytes).toBe(readFileSync(big).length);
  expect(output.transcript.at(2).results.map(({ failed }) => failed)).toEqual([false, true, false]);
  expect(await eventsOf(runtime, id, "effect.confirmed")).toHaveLength(1);
});
