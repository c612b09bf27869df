import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { describe, expect, test } from "vitest";
import { calls, inTurns, mockModels, says } from "../support/mock-models.ts";
import { BIN, BRIEF, keelson, launch, startKeelson } from "../support/processes.ts";
import { eventually, linesOf, scratch } from "../support/scratch.ts";

const flow = (body) =>
  `import { appendFileSync } from "node:fs";\nimport { workflow } from "keelson";\nexport default workflow("flow")${body};`;
const FILES = {
  "package.json": "{}",
  "sum.ts": flow(
    `.step("a", ({ input }: { input: number }) => { console.log("chatter"); return input + 1; }).done(({ a }) => ({ a, big: 2n }))`,
  ),
  "fails.ts": flow(
    `.step("a", () => { throw Object.assign(new RangeError("too far"), { km: 3 }); }).done(() => 1)`,
  ),
  "post.ts": flow(`
    .review("ok", { of: "input", edit: { "~standard": { validate: (value) => typeof value === "string" ? { value } : { issues: [{ message: "not text" }] } } } })
    .effect("sent", (text) => { appendFileSync("sent.log", text + "\\n"); if (text === "lose") throw new Error("reset"); }, { of: "input", requires: ["ok"] })
    .done(({ ok }) => ok.by, { evidence: () => true })`),
  "slow.ts": flow(
    `.step("a", (_, { attempt }) => { appendFileSync("steps.log", "a\\n"); return attempt > 1 || new Promise(() => {}); }).done(({ a }) => a)`,
  ),
  "grows.ts": flow(
    `.loop("n", () => "", (text, _, { key }) => { appendFileSync("steps.log", "a\\n"); return text.slice(-96000) + key.repeat(300); }, { until: (text) => text.length > 96000, max: 99 }).done(() => "finished")`,
  ),
};

function project(files = {}) {
  const cwd = scratch({ ...FILES, ...files });
  const cli = (...args) => keelson(args, { cwd });
  const json = async (...args) => (await cli(...args, "--json")).json;
  return { cwd, cli, json, sent: () => linesOf(join(cwd, "sent.log")) };
}

/** The command that a report prints after a label, as its words. */
const printed = (text, label) => text.match(new RegExp(`${label}:? +keelson (.+)`))[1].split(" ");

function expectOneMessage({ code, stdout, stderr }, pattern, exit = 2) {
  expect(stderr).toMatch(pattern);
  expect(stderr.match(/^keelson: /gm)).toHaveLength(1);
  expect(stdout + stderr).not.toMatch(/^\s+at .*:\d+/m);
  expect(code).toBe(exit);
}

describe("run, show, list and trace", () => {
  test("--json prints one document, and show prints the same", async () => {
    const { cli, json, cwd } = project();
    const run = await cli("run", "sum.ts", "--input", "1", "--key", "k", "--json");
    expect(run).toMatchObject({
      code: 0,
      json: { status: "done", output: { a: 2, big: "2" }, error: null, waiting: [] },
    });
    expect(run.stderr).toContain("chatter");
    expect(existsSync(join(cwd, ".keelson/keelson.db"))).toBe(true);
    expect(await json("show", run.json.id)).toEqual(run.json);
    expect(await json("run", "sum.ts", "--input", "1", "--key", "k")).toEqual(run.json);
    expect(await json("list")).toMatchObject([{ id: run.json.id, status: "done", key: "k" }]);
    expect(await json("list", "--status", "waiting")).toEqual([]);
    expect((await cli("trace", run.json.id)).stdout).toMatch(/ a +ok 2\n/);
    expectOneMessage(await cli("run", "sum.ts", "--input", "2", "--key", "k"), /has another input/);
  });

  test("a run needs no file for its database", async () => {
    expect((await project().json("run", "sum.ts", "--input", "1", "--db", ":memory:")).output.a).toBe(2);
  });

  test("copies of one file each know where they are", async () => {
    const [text, broken] = [flow(".done(() => import.meta.filename)"), "export default (;"];
    for (const { cwd, cli, json } of [1, 2].map(() => project({ "here.ts": text, "broken.ts": broken }))) {
      expect((await json("run", "here.ts")).output).toBe(join(cwd, "here.ts"));
      expect((await cli("run", "broken.ts")).stderr).toContain(`${join(cwd, "broken.ts")}:1`);
    }
  });

  test("a failed run exits 1 with its error", async () => {
    const { cli } = project();
    const { code, stdout } = await cli("run", "fails.ts");
    expect([code, stdout]).toEqual([1, expect.stringContaining("At a: RangeError: too far")]);
    expect((await cli(...printed(stdout, "Every step"), "--stacks")).stdout).toMatch(/fails\.ts:3/);
  });

  test.each([
    ["a byte-order mark", Buffer.from("\ufeff41\r\n")],
    ["UTF-16", Buffer.from("\ufeff41\r\n", "utf16le")],
  ])("--input @FILE reads a file with %s", async (_, bytes) => {
    expect((await project({ "in.json": bytes }).json("run", "sum.ts", "--input", "@in.json")).output.a).toBe(
      42,
    );
  });

  test("a workflow that ends the process does not look done", async () => {
    const { cli } = project({ "exits.ts": flow(".done(() => process.exit(0))") });
    expectOneMessage(await cli("run", "exits.ts"), /called process.exit/, 1);
  });

  test("an interrupted run says how to carry on", async () => {
    const { cwd, cli } = project();
    const { child, ended } = startKeelson(["run", "slow.ts"], { cwd });
    await eventually(() => expect(linesOf(join(cwd, "steps.log"))).toHaveLength(1));
    child.kill("SIGINT");
    const { code, stderr } = await ended;
    expect(code).toBe(130);
    expect((await cli("list")).stdout).toContain("running (no worker)");
    expect((await cli(...printed(stderr, "Nothing is lost"))).code).toBe(0);
  });
});

describe("answers", () => {
  test("the printed command approves, as the system's user, and carries the run on", async () => {
    const { cli, json, sent } = project();
    const { code, stdout } = await cli("run", "post.ts", "--input", '"hello \\u001b[2J"', "--db", "other.db");
    expect(code).toBe(3);
    expect(stdout).toContain("hello \\u001b[2J");
    const approve = printed(stdout, "Approve");
    expectOneMessage(await cli(...approve.slice(0, 2), "--db", "other.db"), /needs --digest/);
    expectOneMessage(await cli(...approve.with(3, "0".repeat(64))), /not the digest/, 1);
    expect(sent()).toEqual([]);
    expect(await json(...approve)).toMatchObject({ status: "done", output: userInfo().username });
    expect(sent()).toHaveLength(1);
  });

  test("from another project the answer is recorded, and no code is loaded unless it is named", async () => {
    const { cwd, json, sent } = project();
    const { id, waiting } = await json("run", "post.ts", "--input", '"hello"');
    const elsewhere = (...args) =>
      keelson([...args, "--db", join(cwd, ".keelson/keelson.db")], {
        cwd: scratch({ "package.json": "{}" }),
      });
    const { code, stderr } = await elsewhere("approve", waiting[0].id, "--digest", waiting[0].digest);
    expect([code, sent()]).toEqual([0, []]);
    expect(stderr).toContain(`keelson resume ${id} --file ${cwd}/post.ts`);
    expect((await elsewhere("resume", id, "--file", `${cwd}/post.ts`)).code).toBe(0);
    expect(sent()).toEqual(["hello"]);
  });

  test("revise, then deny", async () => {
    const { cli, json, sent } = project();
    const { waiting } = await json("run", "post.ts", "--input", '"first"');
    expectOneMessage(await cli("revise", waiting[0].id, "--value", "5"), /still open.*not text/);
    const { file, command } = await json("revise", waiting[0].id);
    writeFileSync(file, '"second"');
    const revised = await json(...command.split(" ").slice(1));
    expect(revised.waiting).toMatchObject([{ revision: 2, payload: "second" }]);
    expect(await json("deny", revised.waiting[0].id, "--note", "no")).toMatchObject({ status: "denied" });
    expect(sent()).toEqual([]);
  });

  test.each([
    ["--happened", "done", 1],
    ["--absent", "waiting", 2],
    ["--abandon", "unknown", 1],
  ])("resolve %s leaves the run %s", async (flag, status, sends) => {
    const { cwd, cli, json, sent } = project();
    const { stdout } = await keelson(["run", "post.ts", "--input", '"lose"', "--ask"], { cwd, input: "y\n" });
    const [, id] = printed(stdout, "It happened");
    expectOneMessage(await cli("resolve", id), /exactly one of/);
    expect((await json("resolve", id, flag)).status).toBe(status);
    expect(sent()).toHaveLength(sends);
  });

  test.each([
    ["tokens: 5", "tokens: 80", "needs 80 tokens and has 5 tokens left", { tokens: 80 }],
    ["usd: 0.01", "usd: 0.07", "needs $0.07 and has $0.01 left", { usd: 0.07 }],
  ])("the printed command raises a budget of %s by enough", async (limit, wanted, reason, usage) => {
    const metered = `import { workflow } from "keelson";
      export default workflow("flow", { budget: { ${limit}, whenExhausted: "wait" } }).done(async (_, { reserve }) => !!(await reserve({ ${wanted} })));`;
    const { cli, json } = project({ "metered.ts": metered });
    const { code, stdout } = await cli("run", "metered.ts");
    expect([code, stdout]).toEqual([3, expect.stringContaining(reason)]);
    expect(await json(...printed(stdout, "Give it more"))).toMatchObject({
      status: "done",
      usage,
    });
  });

  test("a raise with no amount is refused", async () => {
    expectOneMessage(await project().cli("raise", "run_x/budget:1"), /Say how much to add, with --tokens/);
  });

  test("fork asks for its own review, and sends nothing again", async () => {
    const { cwd, cli, sent } = project();
    const asking = async (...args) =>
      (await keelson([...args, "--ask", "--json"], { cwd, input: "y\n" })).json;
    const { id } = await asking("run", "post.ts", "--input", '"hello"');
    expectOneMessage(await cli("fork", id, "--from", "nowhere"), /reached: ok, sent, done/);
    expect((await cli("fork", id, "--from", "sent")).code).toBe(3);
    expect(await asking("fork", id, "--from", "sent")).toMatchObject({ status: "done" });
    expect(sent()).toEqual(["hello"]);
  });

  test("cancel stops a run that another process is driving", async () => {
    const { cwd, json } = project();
    const { ended } = startKeelson(["run", "slow.ts", "--json"], { cwd });
    await eventually(() => expect(linesOf(join(cwd, "steps.log"))).toHaveLength(1));
    const [{ id }] = await json("list");
    expect((await json("cancel", id)).status).toBe("cancelled");
    expect(await ended).toMatchObject({ code: 1, json: { status: "cancelled" } });
  });
});

describe("one clear message, and no stack trace", () => {
  const brief = (input) => [
    "run",
    BRIEF,
    "--input",
    JSON.stringify({ question: "Why?", folder: ".", publishTo: "out.md", ...input }),
  ];
  const broken = {
    "throws.ts": 'const a = 1;\nthrow new Error("no config");',
    "syntax.ts": "export default workflow(;",
    "imports.ts": 'import "no-such-package";',
    "empty.ts": "",
    "bypass.ts": flow(
      '.review("ok", { of: "input", onDeny: () => 1 }).effect("sent", () => 1, { of: "input", requires: ["ok"] }).done(() => 1, { evidence: () => true })',
    ),
    "text.db": "not a database at all\n".repeat(100),
  };

  test.each([
    [/folder: .*nowhere/, brief({ folder: "nowhere" })],
    [/question: must not be empty/, brief({ question: " " })],
    [/publishTo: .* is not a file/, brief({ publishTo: "." })],
    [/must be an object with a question/, ["run", BRIEF]],
    [/--input is not valid JSON/, ["run", "sum.ts", "--input", "{a:1}"]],
    [/9007199254740993 cannot be held exactly/, ["run", "sum.ts", "--input", '{"account":9007199254740993}']],
    [/the key "a" is given twice/, ["run", "sum.ts", "--input", '{"a":{"a":"a"},"b":1,"a":2}']],
    [/Cannot read gone.json for --input: there is no such file/, ["run", "sum.ts", "--input", "@gone.json"]],
    [/Cannot load gone.ts: there is no such file/, ["run", "gone.ts"]],
    [/Cannot load throws.ts: no config\s+\(line 2 of throws.ts\)/, ["run", "throws.ts"]],
    [/Cannot load syntax.ts: .*Unexpected token/, ["run", "syntax.ts"]],
    [/Cannot find module 'no-such-package'/, ["run", "imports.ts"]],
    [/default export is not a workflow/, ["run", "empty.ts"]],
    [/path: input -> ok -\(on denied\)-> sent/, ["run", "bypass.ts"]],
    [/text.db is not a Keelson database/, ["run", "sum.ts", "--db", "text.db"]],
    [/is not a file/, ["list", "--db", "."]],
    [/"gpt" is not a model/, ["run", "sum.ts", "--model", "gpt"]],
    [/no database at/, ["show", "run_nope"]],
    [/unknown option '--inptu'/, ["run", "sum.ts", "--inptu", "1"]],
    [/unknown command 'lsit'/, ["lsit"]],
  ])("%s", async (pattern, args) => {
    expectOneMessage(await project(broken).cli(...args), pattern);
  });

  test.each([
    [/another program's SQLite database/, "CREATE TABLE contacts (name)"],
    [/newer Keelson/, "PRAGMA application_id = 1263293262; PRAGMA user_version = 7"],
  ])("%s", async (pattern, sql) => {
    const { cwd, cli } = project();
    const database = new DatabaseSync(join(cwd, "their.db"));
    database.exec(sql);
    database.close();
    const before = readFileSync(join(cwd, "their.db"));
    const result = await cli("run", "sum.ts", "--db", "their.db", "--json");
    expectOneMessage(result, pattern);
    expect(result.json.error.message).toMatch(pattern);
    expect(readFileSync(join(cwd, "their.db")).equals(before)).toBe(true);
  });

  test("a disk with no more room loses nothing", async () => {
    const { cwd, cli } = project();
    const full = await launch(
      "bash",
      ["-c", 'ulimit -f 400; exec "$@"', "bash", process.execPath, BIN, "run", "grows.ts"],
      { cwd },
    ).ended;
    expectOneMessage(full, /disk is full/, 1);
    expect(linesOf(join(cwd, "steps.log")).length).toBeGreaterThan(2);
    const resumed = await cli(...printed(full.stderr, "Then"), "--json");
    expect(resumed.json.output).toBe("finished");
    const trace = (await cli("trace", resumed.json.id, "--json")).json;
    expect(trace.filter(({ type }) => type === "attempt.lost")).toHaveLength(1);
  });
});

describe("with an agent", () => {
  const helper = `import { agent, tool } from "keelson";
    const input = { "~standard": { validate: (value) => ({ value }), jsonSchema: { input: () => ({ type: "object" }) } } };
    const pay = tool({ description: "Pays.", input, review: true, execute: () => "paid" });
    const look = tool({ kind: "read", description: "Looks.", input, execute: () => "seen" });
    export default agent("helper", { tools: { pay, look }, stream: false, evidence: () => true });`;
  async function command(script, args, input?) {
    const { spec } = await mockModels(script);
    return keelson([...args, "helper.ts", "--model", spec], { cwd: scratch({ "helper.ts": helper }), input });
  }

  test("a piped chat prints each answer, and exits 1 if any turn failed", async () => {
    const script = ({ messages }) =>
      messages.at(-1).content === "fail"
        ? { error: { message: "no" }, status: 400 }
        : says(`${messages.at(-1).content}!`);
    expect(await command(script, ["chat"], "one\nfail\nthree\n")).toMatchObject({
      code: 1,
      stdout: "one!\nthree!\n",
    });
  });

  test("a piped chat that comes to wait names the messages that it did not send, and none of them approves", async () => {
    const { code, json, stderr } = await command(
      () => calls(["pay", {}]),
      ["chat", "--json"],
      "pay\nnext\nyes\n",
    );
    expect([code, json.status, json.unsent]).toEqual([3, "waiting", ["next", "yes"]]);
    expect(stderr).toContain("Not sent, because the thread is waiting:\n  next\n  yes\n");
  });

  test("progress names turns and tools, and not the nodes that they are made of", async () => {
    const { stderr } = await command(inTurns(calls(["look", {}]), calls(["pay", {}])), ["run", "--json"]);
    expect(stderr.match(/^[·✓].*/gm)).toEqual(["· turn 2/pay: waiting for a review of revision 1"]);
  });
});
