import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { launch, ROOT } from "../support/processes.ts";
import { scratch } from "../support/scratch.ts";

const TOOLS = 250;
const ROUNDS = 10;

/** No two tools share a schema, so the checker can reuse nothing. Each is one line. */
function toolLine(n) {
  const result = `input.count${n}.toFixed() + input.mode.length + input.where.tags${n}?.at(0)`;
  const where = `z.object({ tags${n}: z.array(z.string()).optional(), since: z.number().default(${n}) })`;
  const input = `z.object({ count${n}: z.number(), mode: z.enum(["a${n}", "b${n}"]), where: ${where} })`;
  const kind = n % 2 === 0 ? `kind: "read"` : `review: (input) => input.mode === "a${n}"`;
  return `tool${n}: tool({ description: "Tool ${n}.", input: ${input}, ${kind}, execute: (input) => ${result} }),`;
}

/** Ten nodes, one of each kind. They read the first round as well as the one before. */
function roundLines(n) {
  const text = n === 1 ? "s.input.text" : `s.draft1.text + s.grown${n - 1}.trim()`;
  const claim = (value) => `[{ subject: "size", value: ${value}, sources: [{ uri: "file" }] }]`;
  return [
    `.step("draft${n}", async (s) => ({ text: ${text}, size${n}: ${n} }), { retry: 2 })`,
    `.route("picked${n}", (s) => (s.draft1.size1 > ${n} ? "big" : "small"), { big: (s) => s.draft${n}.size${n}, small: () => 0 })`,
    `.child("answer${n}", assistant, { input: (s) => s.draft1.text + s.picked${n}.toFixed() })`,
    `.parallel("found${n}", { a: (s) => ${claim("s.picked1")}, b: (s) => ${claim(`s.answer${n}.output.score`)} }, { join: quorum(1) })`,
    `.resolve("settled${n}", { of: "found${n}", by: ({ claims }) => ({ value: Math.max(...claims.map(({ value }) => value)), reason: "largest" }) })`,
    `.map("each${n}", (s) => s.settled${n}.facts, (fact, s) => fact.value * s.draft1.size1, { concurrency: 2 })`,
    `.loop("grown${n}", (s) => s.each${n}.results.join(), (text, s) => text + s.draft1.text, { until: (text) => text.length > 9, max: 3 })`,
    `.validate("checked${n}", { of: "draft${n}", check: (draft, s) => draft.size${n} > s.picked1, rework: { to: "draft${n}", max: 2 } })`,
    `.review("approved${n}", { of: "draft${n}", preview: (draft) => draft.text, onDeny: goto("draft${n}", { max: 1 }) })`,
    `.effect("sent${n}", post, { of: "draft${n}", requires: ["checked${n}", "approved${n}"] })`,
  ];
}

const numbers = (count) => Array.from({ length: count }, (_, index) => index + 1);

const assistant = [
  `import { agent, tool } from "keelson";`,
  `import { z } from "zod";`,
  `export const assistant = agent("assistant", { output: z.object({ score: z.number() }), tools: {`,
  ...numbers(TOOLS).map((n) => toolLine(n)),
  "} });",
];
const flow = [
  `import { goto, quorum, workflow } from "keelson";`,
  `import { z } from "zod";`,
  `import { assistant } from "./assistant.js";`,
  "const post = { send: (draft: { text: string }) => draft.text.length };",
  `export default workflow("large", { input: z.object({ text: z.string() }) })`,
  ...numbers(ROUNDS).flatMap(roundLines),
  `.done((s) => s.sent1.key + s.sent${ROUNDS}.key, { evidence: (keys, s) => keys.length > s.draft1.size1 });`,
];

/** Miswires the line that holds each marker, and says where the checker must object. */
function miswire(file, lines, mistakes) {
  const wrong = [...lines];
  const places = mistakes.map(([marker, right, mistaken, code]) => {
    const index = lines.findIndex((line) => line.includes(marker));
    expect(lines[index]).toContain(right);
    wrong[index] = lines[index].replace(right, mistaken);
    return `${file}:${index + 1} ${code}`;
  });
  return { text: wrong.join("\n"), places };
}

// One program serves both ends: every other line compiles, and the last nodes still have exact types.
test("250 tools and 100 nodes type-check in a 512 MB heap, and each wrongly typed edge is reported", async () => {
  expect(flow.filter((line) => /^\.(?!done)/.test(line))).toHaveLength(100);
  const wrongTools = miswire("assistant.ts", assistant, [
    ["tool249:", "input.count249.", "input.count248.", "TS2551"],
    ["tool250:", "count250.toFixed()", "count250.trim()", "TS2339"],
  ]);
  const wrongFlow = miswire("flow.ts", flow, [
    [`("picked1"`, "s.draft1.size1 >", "s.draft1.text >", "TS2365"],
    [`("found9"`, "s.answer9.output.score", "Math.abs(s.answer1.output)", "TS2345"],
    [`("each10"`, "s.draft1.size1", "s.draft1.text", "TS2363"],
    [`("approved10"`, "=> draft.text", "=> draft.size10", "TS2322"],
    [`("sent10"`, `"approved10"`, `"approved1"`, "TS2820"],
  ]);
  const compilerOptions = {
    strict: true,
    module: "nodenext",
    target: "es2023",
    types: ["node"],
    noEmit: true,
    // The docs' test checks the declarations themselves.
    skipLibCheck: true,
  };
  const cwd = scratch({
    "assistant.ts": wrongTools.text,
    "flow.ts": wrongFlow.text,
    "package.json": '{ "type": "module" }',
    "tsconfig.json": JSON.stringify({ compilerOptions }),
  });
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/keelson"));
  for (const name of ["zod", "@types"])
    symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));

  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const { child, ended } = launch(process.execPath, ["--max-old-space-size=512", tsc], { cwd });
  onTestFinished(() => void child.kill());
  const { signal, stdout, stderr } = await ended;
  expect({ signal, stderr }).toEqual({ signal: null, stderr: "" });
  const reported = stdout
    .split("\n")
    .filter((line) => /^\S/.test(line))
    .map((line) => line.replace(/^(.+?)\((\d+),\d+\): error (TS\d+).*/s, "$1:$2 $3"));
  expect(reported, stdout).toEqual([...wrongTools.places, ...wrongFlow.places]);
}, 120_000);
