import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { mockModels, says } from "../support/mock-models.ts";
import { keelson, startKeelson } from "../support/processes.ts";
import { eventually, linesOf, scratch } from "../support/scratch.ts";

const file = (body) =>
  `import { appendFileSync } from "node:fs";\nimport { generate, workflow } from "keelson";\n${body}`;
const NUMBER = `{ "~standard": { validate: (value) => ({ value }), jsonSchema: { input: () => ({ type: "number" }) } } }`;
const doubling = (expression) =>
  file(`export default workflow("double", { input: ${NUMBER} }).done(({ input }) => ${expression});`);
const FILES = {
  "a.js": doubling("input * 2"),
  "b.js": doubling("input ** 2"),
  "cases.csv": "Doubles\r\nID;Input;Expected\r\ntwo;2;4\r\nhalf;0,5;1\r\nbad;x;0\r\n",
};

function project(files = {}) {
  const cwd = scratch({ ...FILES, ...files });
  return { cwd, cli: (line, env = {}) => keelson(line.split(" "), { cwd, env }) };
}

test("compares two files, gates on the second, and leaves runs to trace in a database of their own", async () => {
  const { cli, cwd } = project();
  const { code, stdout, stderr } = await cli("eval a.js b.js --data cases.csv --min-accepted 50%");
  expect(stderr).toMatch(/line 5: +input: "x" is not a number/);
  expect(stdout).toMatch(/^accepted +2\/2 \(100.0%\) +1\/2 \(50.0%\)$/m);
  expect(stdout).toMatch(/-50.0 points .* p = 1.000\).\nThese cases do not show/);
  expect(stdout).toMatch(/half +worse with B[\s\S]*half +B +wrong +run_\w+ +equals: expected 1, got 0.25/);
  expect(stdout).toMatch(/Failed: 33.3% accepted with B, counting 1 bad row/);
  expect(code).toBe(1);
  expect(
    readdirSync(join(cwd, ".keelson")).filter((name) => !/^evals\.db(-wal|-shm|-wake)?$/.test(name)),
  ).toEqual([]);
  expect(await cli(stdout.match(/keelson (trace .+)/)[1])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/done/),
  });
});

test("compares two models with the file's scorers, and shows an unknown price as unknown", async () => {
  const usage = { prompt_tokens: 1000, completion_tokens: 100, total_tokens: 1100 };
  const { url, spec } = await mockModels(({ model }) => ({
    ...says(model === "scripted" ? "Lyon" : "Paris."),
    usage,
  }));
  const { cli, cwd } = project({
    "ask.js": file(
      `export default generate("ask");\nexport const scorers = { short: ({ output }) => output.length < 9 };`,
    ),
    "ask.jsonl": '{"input":"France?","expected":"Paris"}\n{"input":"Beyond the limit"}\nbad\n',
  });
  const { code, stdout } = await cli(
    `eval ask.js --data ask.jsonl --limit 1 --score contains --model ${spec} --model openai:gpt-4o --min-accepted 1 --out out/r.jsonl`,
    { OPENAI_API_KEY: "test", OPENAI_BASE_URL: `${url}/v1` },
  );
  expect(stdout).toMatch(/^cost +unknown +\$0.0035$/m);
  expect(code).toBe(0);
  expect(linesOf(join(cwd, "out/r.jsonl")).map((line) => JSON.parse(line))).toMatchObject([
    { outcome: "wrong", output: "Lyon", usd: null, scores: { short: { status: "passed" } } },
    { outcome: "accepted", variant: "ask.js on openai:gpt-4o", usd: 0.0035 },
  ]);
});

test("effects need their option, and no result becomes a formula", async () => {
  const texts = ["=1+1", " @SUM(A1)", "-2+3", 'say "hi",\nZoë'];
  const { cli, cwd } = project({
    "post.js": file(`export default workflow("post").review("ok", { of: "input" })
      .effect("sent", () => { console.log("chatter"); appendFileSync("sent.log", "x\\n"); }, { of: "input", requires: ["ok"] })
      .done(({ input }) => input, { evidence: () => true });`),
    "texts.json": JSON.stringify([...texts, -5].map((input) => ({ input }))),
  });
  const refused = await cli("eval post.js --data texts.json --approve");
  expect(refused).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/has effects \(post.sent\).*--send-effects/),
  });
  expect(existsSync(join(cwd, ".keelson"))).toBe(false);
  const { json } = await cli("eval post.js --data texts.json --approve --send-effects --out r.csv --json");
  expect([json.variants[0].outcomes.accepted, linesOf(join(cwd, "sent.log")).length]).toEqual([5, 5]);
  const rows = parse(readFileSync(join(cwd, "r.csv")), { bom: true, columns: true });
  expect(rows.map(({ output }) => output)).toEqual(["'=1+1", "' @SUM(A1)", "'-2+3", texts[3], "-5"]);
});

test("after Ctrl-C the same command carries on, and after its end starts afresh", async () => {
  const { cli, cwd } = project({
    "slow.js": file(`export default workflow("slow").step("a", async ({ input }) => {
      appendFileSync("steps.log", input + "\\n");
      if (process.env.STALL === input) await new Promise((resolve) => process.once("SIGINT", resolve));
    }).done(() => 1);`),
    "slow.csv": "input\na\nb\nc\n",
  });
  const line = "eval slow.js --data slow.csv --concurrency 1";
  const steps = () => linesOf(join(cwd, "steps.log")).join("");
  const { child, ended } = startKeelson(line.split(" "), { cwd, env: { STALL: "b" } });
  await eventually(() => expect(steps()).toBe("ab"));
  child.kill("SIGINT");
  expect(await ended).toMatchObject({ code: 130, stderr: expect.stringMatching(/Interrupted/) });
  expect((await cli(line)).stdout).toMatch(/2 of 3 runs came from an earlier eval/);
  expect(steps()).toBe("abc");
  await cli(line);
  expect(steps()).toBe("abcabc");
});

test("wrong usage or input is one message, and exit code 2", async () => {
  const { cli, cwd } = project({ "vague.csv": "input;expected\n1.234;1\n" });
  const mistakes = [
    ["--data none.csv", /Cannot read none.csv: it does not exist/],
    ["--data vague.csv", /line 2: .*could be 1.234 or 1234[\s\S]*--decimal/],
    ["--data cases.csv --min-accepted 90", /0.9 or 90%/],
    ["--data cases.csv --out ./cases.csv", /the eval reads that file/],
  ];
  await Promise.all(
    mistakes.map(async ([more, message]) => {
      const { code, stdout, stderr } = await cli(`eval a.js ${more}`);
      expect([code, stdout, stderr.match(/^keelson: /gm).length]).toEqual([2, "", 1]);
      expect(stderr).toMatch(message);
      expect(stderr).not.toMatch(/^\s+at /m);
    }),
  );
  expect(readFileSync(join(cwd, "cases.csv"), "utf8")).toBe(FILES["cases.csv"]);
});
