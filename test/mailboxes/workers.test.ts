import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { generate, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { approveFirst, eventually, linesOf, open, scratch } from "../support/scratch.ts";

const anything = () => true;
const report = (message) => `echo '${JSON.stringify(message)}' > "$KEELSON_REPORT"`;
const node = (code) => [
  process.execPath,
  "-e",
  `const task = JSON.parse(require("fs").readFileSync(0, "utf8")); const say = (report) => console.log(JSON.stringify(report)); ${code}`,
];

/** Serves one mailbox whose worker is a shell script, in a folder of its own, and runs one task. */
async function work(script, settings = {}, input = { n: 1 }, more = {}) {
  const cwd = scratch();
  const command = Array.isArray(script)
    ? script
    : ["sh", "-c", `echo "$KEELSON_KEY $KEELSON_ATTEMPT" >> runs; ${script}`];
  const box = { command, cwd, sandbox: false, retryDelay: 1, evidence: anything, ...settings };
  const runtime = await open({ ...more, mailboxes: { box, ...more.mailboxes } });
  await runtime.work();
  const result = await runtime.resume((await runtime.submit("box", input)).id);
  const states = async () => {
    expect((await runtime.verify(result.id)).violations).toEqual([]);
    return (await runtime.task(result.id)).attempts.map(({ receipts }) =>
      receipts.map(({ state }) => state).join(" "),
    );
  };
  return {
    runtime,
    result,
    cwd,
    states,
    runs: () => linesOf(join(cwd, "runs")).map((line) => line.split(" ")),
  };
}

test("a worker gets its task in a clean environment, and what it printed and asked to keep outlives its scratch folder", async () => {
  vi.stubEnv("LEAKY", "host");
  const { runtime, result, states } = await work(
    node(`require("fs").writeFileSync(task.scratch + "/out.txt", "kept"); console.error("working");
      say({ status: "done", output: { task, env: [process.env.LEAKY, process.env.TOKEN.length], pid: process.pid }, files: ["out.txt"] })`),
    { env: ({ secret }) => ({ TOKEN: secret("token") }), instructions: "Count things." },
    { n: "1; rm -rf $HOME" },
    { secrets: { token: "hunter2-hunter2" } },
  );
  const { task, env, pid } = result.output;
  expect(task).toMatchObject({
    protocol: 1,
    task: result.id,
    mailbox: "box",
    correlation: result.id,
    number: 1,
    input: { n: "1; rm -rf $HOME" },
    notes: { role: "Count things." },
  });
  expect([env, existsSync(task.scratch), await states()]).toEqual([
    [null, 15],
    false,
    ["queued claimed reported verified"],
  ]);
  const [{ id, artifacts, receipts }] = (await runtime.task(result.id)).attempts;
  expect([id, receipts[1].pid]).toEqual([task.attempt, pid]);
  expect([
    String(await runtime.read(artifacts.stderr)),
    String(await runtime.read(artifacts["files/out.txt"])),
  ]).toEqual(["working\n", "kept"]);
});

describe("exit code 0 is not success", () => {
  test.each([
    ["a schema", z.object({ n: z.number() }), "echo done", `echo '{"n": 1}'`, "Its output is not valid"],
    ["a file", { file: "out.txt" }, ": > out.txt", "echo x > out.txt", "out.txt is empty."],
    [
      "a file's content",
      { file: ({ input }) => `${input.n}.txt`, contains: ({ key }) => key },
      "echo x > 1.txt",
      "echo $KEELSON_KEY > 1.txt",
      "does not contain",
    ],
    [
      "a command",
      { command: ["sh", "-c", 'test -e "$KEELSON_SCRATCH/made" || { echo nothing made; exit 4; }'] },
      "true",
      'touch "$KEELSON_SCRATCH/made"',
      "exited with code 4: nothing made",
    ],
    ["a function", ({ output }) => output === "yes" || ["It said no."], "echo no", "echo yes", "It said no."],
  ])("%s decides, and the next worker is told what was wrong", async (_, evidence, lie, truth, problem) => {
    const { result, states, cwd, runs } = await work(
      `cp "$KEELSON_TASK" last.json; if [ $(wc -l < runs) = 1 ]; then ${lie}; else ${truth}; fi`,
      { evidence, work: "idempotent" },
    );
    expect([result.status, await states()]).toEqual([
      "done",
      ["queued claimed reported refuted", "queued claimed reported verified"],
    ]);
    expect(JSON.parse(readFileSync(join(cwd, "last.json"), "utf8")).problems).toEqual([
      expect.stringContaining(problem),
    ]);
    const [[key, attempt], [sameKey, nextAttempt]] = runs();
    expect([key === sameKey, attempt === nextAttempt]).toEqual([true, false]);
  });

  test("an HTTP probe decides, and neither a redirect nor a file from before passes", async () => {
    const server = createServer(({ url }, response) =>
      response.writeHead(url === "/page" ? 200 : 302, { location: "/page" }).end("live"),
    );
    await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
    onTestFinished(() => server.close());
    const at = (path) => ({
      attempts: 1,
      evidence: { url: `http://127.0.0.1:${server.address().port}${path}`, contains: "live" },
    });
    expect((await work("true", at("/page"))).result.status).toBe("done");
    expect((await work("true", at("/login"))).result.error.message).toContain("answered 302");
    const file = join(scratch(), "old.txt");
    writeFileSync(file, "from an earlier task");
    await new Promise((resolve) => setTimeout(resolve, 50));
    expect((await work("true", { evidence: { file } })).result.error.message).toContain(
      "is older than the task",
    );
  });

  test.each([
    ['{"status": "done"', "cannot be read"],
    ['{"status": "ok"}', 'its status must be "done"'],
    ['{"status": "done", "outptu": 1}', '"outptu", which is not one of'],
    ['{"status": "done", "usage": {"input": -1, "output": 0}}', "its usage must be"],
    ['{"status": "done", "files": ["link"]}', "it is outside the scratch folder"],
    ['{"status": "done", "submit": [{"mailbox": "box"}]}', "Name that in handsTo"],
  ])("the report %s is not believed", async (text, problem) => {
    const { result } = await work(
      `ln -s "$PWD/runs" "$KEELSON_SCRATCH/link"; echo '${text}' > "$KEELSON_REPORT"`,
      { work: "read", attempts: 1 },
    );
    expect(result).toMatchObject({ status: "failed", error: { message: expect.stringContaining(problem) } });
  });
});

test.each([
  [`echo '{"status":"failed","reason":"No."}'; echo bye`, { status: "failed" }],
  [`printf 'working...{"status":"blocked","reason":"A login."}'`, { status: "waiting" }],
  [`echo '{"status":"error"}'`, { status: "failed" }],
  [
    `echo '{"status":"done","output":12345678901234567890}'`,
    { error: { message: expect.stringContaining("cannot be held exactly") } },
  ],
  ["echo 12345678901234567890", { output: "12345678901234567890" }],
  [`echo '{"status":"shipped"}'`, { output: { status: "shipped" } }],
  [
    "echo 'Read-only file system' >&2; exit 2",
    { error: { message: expect.stringContaining("It last printed: Read-only file system") } },
  ],
])("what a worker prints is not misread: %s", async (script, expected) => {
  expect((await work(script, { work: "read", attempts: 1 })).result).toMatchObject(expected);
});

test("a resident that does not name its attempt is told so at once", async () => {
  const { result } = await work(`while read -r task; do echo '{"status":"done"}'; done`, {
    resident: true,
    work: "read",
    attempts: 1,
  });
  expect(result.error.message).toContain('must have the task\'s "attempt"');
});

describe("a worker that dies", () => {
  test.each(["read", "idempotent"])(
    "is tried again, a bounded number of times, if its work is %s",
    async (kind) => {
      const { result, states } = await work("kill -9 $$", { work: kind });
      expect(result.error.message).toBe(
        "It was not verified in 3 attempts. The worker was killed by SIGKILL.",
      );
      expect(await states()).toEqual(Array(3).fill("queued claimed failed"));
    },
  );

  test.each(["kill -9 $$", "exit 1", "sleep 60", `${report({ status: "done" })}; exit 1`])(
    "leaves an effect unknown, and is not tried again: %s",
    async (script) => {
      const { result, states, runs } = await work(script, {
        timeout: script.startsWith("sleep") ? "300ms" : "1m",
      });
      expect([result.waiting, await states(), runs().length]).toMatchObject([
        [{ kind: "effect", key: runs()[0][0] }],
        ["queued claimed unknown"],
        1,
      ]);
    },
  );

  test("is run again once a person finds that it did nothing, and their word that it happened still meets the evidence", async () => {
    const { runtime, result, states } = await work("exit 1", { evidence: { file: "sent" } });
    await runtime.resolve(result.waiting[0].id, { resolution: "absent" });
    await runtime.resolve((await runtime.resume(result.id)).waiting[0].id, { resolution: "happened" });
    expect((await runtime.resume(result.id)).error.message).toContain("There is no file sent.");
    expect(await states()).toEqual(["queued claimed unknown lost", "queued claimed unknown refuted"]);
  });
});

test.each([
  ["read", "cancelled"],
  ["idempotent", "cancelled"],
  ["effect", "waiting"],
])("cancelling stops a worker whose work is %s, and the task is then %s", async (kind, status) => {
  const cwd = scratch();
  const command = ["sh", "-c", "trap '' TERM; echo $$ > pid; sleep 600"];
  const runtime = await open({
    mailboxes: { box: { command, cwd, work: kind, sandbox: false, evidence: anything } },
  });
  await runtime.work();
  const { id } = await runtime.submit("box", 0);
  await eventually(() => expect(linesOf(join(cwd, "pid"))).toHaveLength(1));
  await runtime.cancel(id);
  expect((await runtime.resume(id)).status).toBe(status);
  await eventually(() =>
    expect(() => process.kill(Number(linesOf(join(cwd, "pid"))[0]), 0)).toThrow("ESRCH"),
  );
});

test("a secret that a worker prints is in none of its records, and does not fail it", async () => {
  const env = ({ secret }) => ({ TOKEN: secret("token") });
  const settings = { env, work: "read", attempts: 1, escalate: "person" };
  const { result } = await work('echo "using $TOKEN" >&2; exit 1', settings, 0, {
    secrets: { token: "hunter2-hunter2" },
  });
  expect(result.waiting[0].preview).toContain("exited with code 1.\n  using [secret token]");
});

test("an effect is tried again only if it provably changed nothing, and never after a claim that the evidence refutes", async () => {
  expect((await work(report({ status: "failed", reason: "No stock.", changed: false }))).runs()).toHaveLength(
    3,
  );
  const missing = await work(["no-such-program"]);
  expect(missing.result.error.message).toMatch(/3 attempts\. The worker was not started\..*no-such-program/);
  const liar = await work("true", { evidence: { file: "sent" } });
  expect([liar.result.status, liar.runs().length]).toEqual(["failed", 1]);
});

test.each(["effect", "read"])(
  "a blocked %s waits for a person with its evidence, and spends no attempt",
  async (kind) => {
    const blocked = report({ status: "blocked", reason: "A CAPTCHA.", evidence: { page: "/login" } });
    const { runtime, result, states } = await work(
      `grep -q "code 1234" "$KEELSON_TASK" && echo in || ${blocked}`,
      { work: kind, attempts: 1 },
    );
    expect(result.waiting).toMatchObject([
      { kind: "review", payload: { blocked: "A CAPTCHA.", evidence: { page: "/login" } } },
    ]);
    const [again] = (await approveFirst(runtime, result)).waiting;
    await runtime.approve(again.id, { digest: again.digest, note: "Use code 1234." });
    expect((await runtime.resume(result.id)).output).toBe("in");
    expect(await states()).toEqual([
      ...Array(2).fill("queued claimed reported blocked"),
      "queued claimed reported verified",
    ]);
  },
);

describe("usage", () => {
  test("that is reported is charged to the envelope, even for an attempt that failed, until the envelope is empty", async () => {
    const { runtime, result, runs } = await work(
      report({ status: "failed", usage: { input: 500, output: 100, usd: 0.25 } }),
      { work: "read", attempts: 5, budget: { tokens: 1000 } },
    );
    expect([result.status, runs().length]).toEqual(["exhausted", 2]);
    expect(await runtime.usage(result.id)).toMatchObject({
      tokens: 1200,
      usd: 0.5,
      input: 1000,
      unreported: 0,
      causes: [{ cause: "the box worker", first: 1000 }],
    });
  });

  test("that is not reported is not zero", async () => {
    const { runtime, result } = await work("true", { budget: { tokens: 900 } });
    expect(await runtime.usage(result.id)).toMatchObject({ tokens: 300, unreported: 1, modelCalls: 0 });
  });
});

test("only a verified worker changes the notes or hands tasks on, and the next worker has those notes", async () => {
  const echo = workflow("echo").done(({ input }) => input);
  const { runtime, result } = await work(
    node(
      `say({ status: "done", output: [task.number, task.notes.decisions], notes: { decisions: ["attempt " + task.number] }, submit: [{ mailbox: "next", input: task.number }] })`,
    ),
    { work: "read", handsTo: ["next"], evidence: ({ output }) => output[0] === 2 },
    0,
    { mailboxes: { next: { workflow: echo } } },
  );
  const [handed, ...others] = await runtime.list({ parent: result.id });
  expect([(await runtime.resume(handed.id)).output, handed.correlation, others]).toEqual([2, result.id, []]);
  expect((await runtime.resume((await runtime.submit("box", 1)).id)).output).toEqual([2, ["attempt 2"]]);
});

describe("when the attempts run out", () => {
  const script = 'grep -q "Try harder" "$KEELSON_TASK" || { echo "no luck" >&2; exit 1; }';
  const Judgement = z.object({ action: z.enum(["retry", "fail", "person"]), advice: z.string() });

  test("a person is shown the evidence, and can buy one more or give up", async () => {
    const { runtime, result, runs } = await work(script, { work: "read", attempts: 2, escalate: "person" });
    expect(result.waiting[0].preview).toContain("Attempt 2: The worker exited with code 1.\n  no luck");
    const [again] = (await approveFirst(runtime, result)).waiting;
    await runtime.deny(again.id);
    expect([(await runtime.resume(result.id)).status, runs().length]).toEqual(["denied", 3]);
  });

  test("an agent is called, only then, and its advice reaches the worker", async () => {
    const model = scriptedModel([{ json: { action: "retry", advice: "Try harder." } }]);
    const escalate = generate("judge", { model, output: Judgement });
    const { result, runs } = await work(script, { work: "read", escalate });
    expect([result.status, runs().length, model.calls.length]).toEqual(["done", 4, 1]);
    expect(JSON.stringify(model.calls[0].prompt)).toContain("no luck");
  });

  test("an agent cannot have an effect repeated: that goes to a person", async () => {
    const escalate = generate("judge", {
      model: scriptedModel([{ json: { action: "retry", advice: "Again." } }]),
      output: Judgement,
    });
    const { result, runs } = await work("true", { evidence: { file: "sent" }, escalate });
    expect([result.waiting[0].preview, runs().length]).toEqual([
      expect.stringMatching(/The judge said: Again\.\nIts work may have happened/),
      1,
    ]);
  });

  test("a workflow's task is judged by the same rules", async () => {
    let tries = 0;
    const flaky = workflow("flaky").done(() => (++tries === 1 ? Promise.reject(new Error("Down.")) : tries));
    const runtime = await open({
      mailboxes: { box: { workflow: flaky, attempts: 3, retryDelay: 1, evidence: z.literal(3) } },
    });
    await runtime.work();
    const { id, output } = await runtime.resume((await runtime.submit("box", 0)).id);
    const states = (await runtime.task(id)).attempts.map(({ receipts }) =>
      receipts.map(({ state }) => state).join(" "),
    );
    expect([output, states]).toEqual([
      3,
      ["failed", "refuted", "verified"].map((state) => `queued claimed reported ${state}`),
    ]);
  });
});

test("a resident worker serves task after task, is replaced when it dies, and ends with the runtime", async () => {
  const resident = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { attempt, input, number } = JSON.parse(line);
    if (input === "die" && number === 1) process.exit(0);
    console.log("a log line\\n" + JSON.stringify({ attempt, status: "done", output: process.pid }));
  })`;
  const { runtime, result } = await work(
    [process.execPath, "-e", resident],
    { resident: true, work: "read" },
    "first",
  );
  const next = async (input) => (await runtime.resume((await runtime.submit("box", input)).id)).output;
  expect(await next("second")).toBe(result.output);
  const replacement = await next("die");
  expect([typeof replacement, replacement === result.output]).toEqual(["number", false]);
  await runtime.close();
  await eventually(() => expect(() => process.kill(replacement, 0)).toThrow("ESRCH"));
});

test("a resident whose work fails its evidence is replaced, so that it spoils no more tasks", async () => {
  const resident = `let spoiled = false;
  require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { attempt, input } = JSON.parse(line);
    console.log(JSON.stringify({ attempt, status: "done", output: { spoiled, pid: process.pid } }));
    spoiled ||= input === "poison";
  })`;
  const settings = { resident: true, work: "read", evidence: ({ output }) => !output.spoiled };
  const { runtime, result } = await work([process.execPath, "-e", resident], settings, "poison");
  const next = async () => runtime.resume((await runtime.submit("box", "plain")).id);
  const [second, third] = [await next(), await next()];
  expect([second.status, third.output]).toEqual(["done", second.output]);
  expect(() => process.kill(result.output.pid, 0)).toThrow("ESRCH");
});
