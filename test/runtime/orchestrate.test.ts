import fc from "fast-check";
import { criticalPath, planTool, Rejected, workflow } from "keelson";
import { explore, testRuntime } from "keelson/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { eventually, gate } from "../support/scratch.ts";

async function start(...workflows) {
  const runtime = await testRuntime({ workflows });
  onTestFinished(() => runtime.close());
  return runtime;
}

function running(tools, options?) {
  return workflow("planned")
    .orchestrate("work", ({ input }) => input, tools, options)
    .done(({ work }) => work, { evidence: () => true });
}

function bank(log) {
  const Payment = z.object({ cents: z.number() });
  return {
    price: planTool({ run: (item) => ({ cents: log.push(`price ${item}`) * 100 }) }),
    think: planTool({ run: () => log.push("think"), budget: { tokens: 600 } }),
    limit: planTool({ input: Payment, check: ({ cents }) => cents < 1000 || ["Too much."] }),
    pay: planTool({
      input: Payment,
      requires: ["limit"],
      effect: ({ cents }) => `receipt ${log.push(`pay ${cents}`)}`,
      undo: ({ input }) => void log.push(`refund ${input.cents}`),
    }),
  };
}

const step = (id, tool, input?, ...needs) => ({ id, tool, input, needs });
const paying = (id, input, ...needs) => [
  step(`${id}-ok`, "limit", input, ...needs),
  step(id, "pay", input, `${id}-ok`),
];

test("steps start when their needs are done, in any written order, and read each other's outputs", async () => {
  const log = [];
  const steps = [...paying("p", { cents: { $from: "cost.cents" } }), step("cost", "price", "tea")];
  const { output } = await (await start()).run(running(bank(log)), { steps });
  expect(log).toEqual(["price tea", "pay 100"]);
  expect(output).toEqual({ cost: { cents: 100 }, "p-ok": { cents: 100 }, p: "receipt 2" });
});

test("a quick chain does not wait for a slow step beside it", async () => {
  const [log, slow] = [[], gate()];
  const tools = { slow: { run: () => slow }, quick: { run: (name) => log.push(name) } };
  const steps = [
    step("s", "slow"),
    step("a", "quick", "a"),
    step("b", "quick", "b", "a"),
    step("c", "quick", "c", "s"),
  ];
  const result = (await start()).run(running(tools), { steps });
  await eventually(() => expect(log).toEqual(["a", "b"]));
  slow.open();
  expect((await result).status).toBe("done");
  expect(log).toEqual(["a", "b", "c"]);
});

const five = { cents: 5 };
test.each([
  [
    "cycle",
    [step("a", "price", 1, "c"), step("b", "price", 1, "a"), step("c", "price", { $from: "b" })],
    "a needs c needs b needs a",
  ],
  ["cycle", [step("a", "price", 1, "a")], "a needs a"],
  ["unknown_tool", [step("a", "constructor")], "not one of the tools: price, think"],
  ["over_budget", [step("a", "think"), step("b", "think")], "needs 1200 tokens and has 1000 tokens left"],
  ["guard_skipped", [step("a", "pay", five)], 'uses "limit" on the very same input'],
  ["guard_skipped", [step("ok", "limit", five), step("a", "pay", five)], '"a" uses "pay"'],
  ["guard_skipped", [step("ok", "limit", five), step("a", "pay", { cents: 5000 }, "ok")], '"a" uses "pay"'],
  ["guard_skipped", [...paying("a", five), step("b", "pay", five, "a-ok")], '"b" uses "pay"'],
  ["invalid_input", [step("a", "limit", { cents: "5" })], "cents: Invalid input"],
  ["missing_step", [step("a", "price", { $from: "ghost.cents" })], '"ghost", which is not a step'],
  ["duplicate_step", [step("a", "price"), step("a", "price")], 'the id "a"'],
  ["too_many_steps", [..."abcd"].map((id) => step(id, "price")), "has 5 steps, and may have 4"],
  ["malformed", [step("a/b", "price")], "Step 2 needs an id"],
  ["malformed", [step("__proto__", "price")], "Step 2 needs an id"],
  ["malformed", [{ id: "a", tool: "price", after: ["first"] }], 'has "after"'],
  ["malformed", [step("a", "price", { $from: "first", path: "x" })], "not of the form"],
])("a plan is refused before any step runs: %s", async (code, steps, words) => {
  const log = [];
  const planned = running(bank(log), { budget: { tokens: 1000 }, maxSteps: 4 });
  const { error } = await (await start()).run(planned, { steps: [step("first", "price"), ...steps] });
  expect(error).toMatchObject({ code: "plan_refused", node: "work", problems: [{ code }] });
  expect(error.message).toContain(words);
  expect(log).toEqual([]);
});

test("on failure, dependants never start and finished steps are undone before the route is taken", async () => {
  const log = [];
  const tools = { ...bank(log), ship: { effect: () => Promise.reject(new Rejected("No stock.")) } };
  const steps = [
    ...paying("a", { cents: 1 }),
    ...paying("b", { cents: 2 }, "a"),
    step("s", "ship", 0, "b"),
    step("z", "price", "z", "s"),
  ];
  const onError = (error) => ({ node: error.node, steps: error.steps, log: [...log] });
  const { output } = await (await start()).run(running(tools, { onError }), { steps });
  expect(output).toEqual({
    node: "work/steps.s/call",
    steps: { "a-ok": "done", a: "done", "b-ok": "done", b: "done", s: "failed", z: "not started" },
    log: ["pay 1", "pay 2", "refund 2", "refund 1"],
  });
});

test("a check that fails stops the step that it guards, and a missing field is named", async () => {
  const [log, runtime] = [[], await start()];
  const planned = running(bank(log));
  expect((await runtime.run(planned, { steps: paying("a", { cents: 5000 }) })).error.message).toContain(
    "Too much.",
  );
  const steps = [step("a", "price", "x"), step("b", "price", { $from: "a.toString" })];
  expect((await runtime.run(planned, { steps })).error.message).toContain('there is no "toString" there');
  expect(log).toEqual(["price x"]);
});

test("a step's undo is given that step's input, and a workflow is a tool", async () => {
  const log = [];
  const double = workflow("double", { input: z.number() }).done(({ input }) =>
    input > 2 ? Promise.reject(new Error("No.")) : input * 2,
  );
  const tools = { double, hold: { run: (n) => n + 1, undo: (deed) => void log.push(deed) } };
  const steps = [
    step("a", "double", 1),
    step("b", "hold", { $from: "a" }),
    step("c", "double", { $from: "b" }),
  ];
  await (await start()).run(running(tools), { steps });
  expect(log).toEqual([{ input: 2, output: 3 }]);
});

test("any sound plan runs each step once, after its needs and within the concurrency limit", async () => {
  const runtime = await start();
  let [done, busy] = [new Set(), 0];
  const run = async ({ id, needs }) => {
    if (++busy > 3 || done.has(id) || needs.some((need) => !done.has(need))) throw new Error(id);
    await new Promise(setImmediate);
    busy--;
    done.add(id);
  };
  const planned = running({ t: { run } }, { concurrency: 3 });
  const graphs = fc.array(fc.array(fc.nat(), { maxLength: 3 }), { maxLength: 12 });
  const property = fc.asyncProperty(graphs, async (picks) => {
    done = new Set();
    const steps = picks.map((earlier, index) => {
      const needs = index === 0 ? [] : earlier.map((pick) => `s${pick % index}`);
      return step(`s${index}`, "t", { id: `s${index}`, needs }, ...needs);
    });
    expect((await runtime.run(planned, { steps: steps.toReversed() })).status).toBe("done");
    expect(done.size).toBe(steps.length);
  });
  await fc.assert(property, { seed: 6, numRuns: 30 });
});

test("the critical path follows what each step needed", async () => {
  const nap = workflow("nap")
    .sleep("nap", ({ input }) => input)
    .done(() => 1);
  const runtime = await start();
  const steps = [step("a", "nap", 1000), step("b", "nap", 2000, "a"), step("c", "nap", 500)];
  const id = await runtime.start(running({ nap }), { steps });
  await runtime.clock.advance("3s");
  const path = await criticalPath(runtime, id);
  expect(path.chain.map(({ task, ms }) => [task, ms])).toEqual([
    ["work/steps.a/call/nap", 1000],
    ["work/steps.b/call/nap", 2000],
  ]);
  expect(path.slack).toMatchObject([{ task: "work/steps.c/call/nap", slackMs: 2500 }]);
});

test("tools are checked when the workflow is defined", () => {
  expect(() => running({ a: { run: () => 1, effect: () => 1 } })).toThrow(
    /exactly one of run, effect and check/,
  );
  expect(() => running({ a: { run: () => 1, requires: ["b"] } })).toThrow(
    /"b", which is not another of the tools/,
  );
  expect(() => running({ a: { run: () => 1, reqires: [] } })).toThrow(/"reqires" is not one of/);
  expect(() => running(bank([]), { budget: { tools: ["price"] } })).toThrow(
    /"think" is outside the envelope/,
  );
  expect(() =>
    workflow("w")
      .orchestrate("p", () => 0, bank([]))
      .done(() => 1),
  ).toThrow(/acceptance check/);
});

test("a plan with an undo passes exploration", async () => {
  const { limit, pay } = bank([]);
  const found = await explore(running({ limit, pay }), { inputs: [{ steps: paying("a", five) }] });
  expect(found.findings).toEqual([]);
  expect(found.coverage.nodes.missed).toEqual([]);
});
