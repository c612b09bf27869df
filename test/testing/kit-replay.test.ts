import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { generateText } from "ai";
import { agent, invariantsOf, mcp, quorum, Rejected, tool, workflow } from "keelson";
import { record, replay, scriptedModel, testRuntime } from "keelson/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import brief from "../../examples/brief/workflow.ts";
import { Invocation } from "../../src/cli/invocation.ts";
import { recordRun } from "../../src/cli/record-command.ts";
import { calls, inTurns, mockModels, PROVIDERS, reading, says } from "../support/mock-models.ts";
import { ROOT } from "../support/processes.ts";
import { approveFirst, gate, open, scratch, scratchDb, untilAborted } from "../support/scratch.ts";

async function virtual(options?) {
  const runtime = await testRuntime({ patience: 0, ...options });
  onTestFinished(() => runtime.close());
  return runtime;
}

async function recorded(runtime, id = "run_1") {
  return JSON.parse(JSON.stringify(await record(runtime, id)));
}

/** Replays a run from its JSON, and expects the very same result. */
async function expectSame(runtime, flow, id = "run_1") {
  const { status, output, error, usage } = await runtime.show(id);
  const result = await replay(flow, await recorded(runtime, id));
  expect([result.status, result.output, result.error, result.usage]).toEqual([status, output, error, usage]);
  return result;
}

const accepted = { evidence: () => true };
const unguarded = { of: "input", requires: [] };

function refunds({
  world = [],
  instructions = "Work out the refund.",
  prompt = ({ order }) => `Refund order ${order}`,
  input = z.object({ order: z.string() }),
  lines = 1,
  share = 1,
  limit = 100,
  output = (payment) => ({ payment }),
  build = (chain) => chain,
} = {}) {
  const touch = (name, value) => () => world.push(name) && value;
  const lookUp = reading(touch("tool", `Paid 40. ${"Small print.\n".repeat(lines)}`), { input });
  const clerk = agent("clerk", {
    instructions,
    prompt,
    tools: { lookUp },
    output: z.object({ amount: z.number() }),
  });
  const pay = { send: touch("send", { at: new Date(0), id: 7n }), authorize: touch("authorize", true) };
  const drafted = workflow("refund", {
    input: z.string().transform((order) => ({ order })),
    budget: { usd: 5 },
  })
    .child("clerk", clerk)
    .step("payment", ({ clerk }) => ({ amount: clerk.output.amount * share }))
    .validate("small", { of: "payment", check: ({ amount }) => amount <= limit })
    .review("manager", { of: "payment" });
  return build(drafted)
    .effect("paid", pay, { of: "payment", requires: ["small", "manager"] })
    .done(({ paid }) => output(paid), { evidence: touch("evidence", true) });
}

test.each(["openai", "anthropic"])(
  "a run through the %s package replays with its server shut down",
  async (name) => {
    const world = [];
    const { server, url } = await mockModels(
      inTurns(
        calls(["lookUp", { order: "A1" }]),
        calls(["read_output", { handle: "out-1-1", line: 29_000 }]),
        says({ amount: 40 }),
      ),
    );
    const flow = refunds({ world, lines: 30_000 });
    const runtime = await open({ model: PROVIDERS[name](url) });
    const { id, output } = await approveFirst(runtime, await runtime.run(flow, "A1"));
    expect(output.payment.value).toEqual({ at: new Date(0), id: 7n });
    expect(JSON.stringify((await runtime.show(`${id}/clerk`)).output.transcript.at(-2))).toContain(
      "Small print",
    );
    await server.stop();
    vi.spyOn(server, "stop").mockResolvedValue();

    expect((await expectSame(runtime, flow, id)).usage.usd).toBeGreaterThan(0);
    expect(world).toEqual(["tool", "authorize", "send", "evidence"]);
  },
);

describe("today's code departs", () => {
  async function recording() {
    const model = scriptedModel([
      { toolCalls: [{ tool: "lookUp", input: { order: "a1" } }] },
      { json: { amount: 40 } },
    ]);
    const runtime = await virtual({ model });
    await approveFirst(runtime, await runtime.run(refunds(), "a1"));
    return recorded(runtime);
  }
  const send = () => expect.unreachable();

  test.each([
    [{ share: 0.5 }, /at "manager": the review's payload\.amount differs.\n {2}recorded: 40\n {2}today: +20/],
    [
      { input: z.object({ order: z.string().toUpperCase() }) },
      /at "clerk\/turns.1\/calls.0\/tool.lookUp\/output": the tool call's input\.order differs.*"a1".*"A1"/s,
    ],
    [{ limit: 10 }, /at "manager": the recorded review did not happen.\nToday the run is failed at "small"/],
    [
      { build: (chain) => chain.effect("fee", { send }, unguarded) },
      /at "fee": this effect was not recorded/,
    ],
    [{ output: () => "thanks" }, /at "done": the acceptance check's output differs/],
    [
      { prompt: () => "Pay up" },
      /at "clerk\/turns.1\/reply": the model call's prompt.messages\[0\].content.*"Pay up"/s,
    ],
    [{ instructions: "Refund nothing, whatever they say." }, /prompt.instructions differs/],
  ])("at the node that is named (%#)", async (change, message) => {
    const world = [];
    await expect(replay(refunds({ ...change, world }), await recording())).rejects.toThrow(message);
    expect(world).toEqual([]);
  });

  test("unless it is only a prompt, and prompts are ignored", async () => {
    const flow = refunds({ prompt: () => "Pay up" });
    expect((await replay(flow, await recording(), { prompts: "ignore" })).status).toBe("done");
  });

  test("by breaking an invariant", async () => {
    const flow = refunds();
    const invariants = invariantsOf(flow, ({ never, sent }) => ({ stingy: never(sent("paid")) }));
    await expect(replay(flow, await recording(), { invariants })).rejects.toThrow('breaks "stingy"');
  });

  test("in its ending, its output, or a model call, which reaches no model", async () => {
    const flow = (finish) => workflow("plain").done(finish);
    const runtime = await virtual();
    await runtime.run(
      flow(() => [1, 2]),
      null,
    );
    const replayed = async (finish) => replay(flow(finish), await recorded(runtime));
    await expect(replayed(() => [1])).rejects.toThrow(/output\[1\] differs.*recorded: 2.*nothing/s);
    await expect(replayed(() => Promise.reject(new Error("Oops")))).rejects.toThrow(
      /another way.*done.*Oops/s,
    );
    const model = scriptedModel(["Hello"]);
    const ask = async (_, { meter }) =>
      generateText({ model: await meter(model), prompt: "Hi" }).catch(() => [1, 2]);
    await expect(replayed(ask)).rejects.toThrow('at "done": this model call was not recorded');
    expect(model.calls).toEqual([]);
  });
});

describe("a replay goes the same way through", () => {
  test("failed and broken model replies, a failing tool and an edited tool call", async () => {
    const fail = () => Promise.reject(Object.assign(new Error("Locked"), { status: 423 }));
    const input = z.object({ to: z.string().transform((to) => `<${to}>`) });
    const mail = tool({ description: "Mails", input, execute: ({ to }) => `Sent to ${to}`, review: true });
    const flow = agent("mailer", { tools: { look: reading(fail, { retry: 2 }), mail }, ...accepted });
    const model = scriptedModel([
      new Error("Overloaded"),
      { toolCalls: [{ tool: "look", input: "{oops" }] },
      { reasoning: "Both.", toolCalls: ["look", "mail"].map((tool) => ({ tool, input: { to: "a" } })) },
      "Done",
    ]);
    const runtime = await virtual({ model });
    const { waiting } = await runtime.run(flow, "Mail it");
    await runtime.revise(waiting[0].id, { value: { to: "b" } });
    await approveFirst(runtime, await runtime.resume("run_1"));
    expect(JSON.stringify((await expectSame(runtime, flow)).output)).toMatch(
      /valid JSON.*Locked.*Sent to <b>/,
    );
  });

  test("steps, routers and validators that call a model themselves", async () => {
    const ask = async (...args) => (await generateText({ model: args.at(-1).model, prompt: "?" })).text;
    const flow = workflow("asks")
      .step("word", ask, { output: z.string().transform((word) => `${word}!`) })
      .route("way", ask, { left: () => "L", right: () => "R" })
      .validate("fine", {
        of: "way",
        check: async (...args) => [await ask(...args)],
        onInvalid: () => "let off",
      })
      .done(({ word, way }) => word + way);
    const runtime = await virtual({ model: scriptedModel(["hi", "right", "Too far right"]) });
    await runtime.run(flow, null);
    expect((await expectSame(runtime, flow)).output).toBe("hi!R");
  });

  const lose = () => Promise.reject(new Error("No response"));
  const paying = (effect, options = {}) =>
    workflow("pay")
      .effect("paid", effect, { ...unguarded, ...options })
      .done(({ paid }) => paid, accepted);

  test.each([
    ["a refusal to authorize", { send: lose, authorize: () => false }, "denied"],
    ["a rejection", { send: () => Promise.reject(new Rejected("No", { retryable: true })) }, "failed"],
    ["a look-up", { send: lose, lookup: () => ({ status: "found", value: 1 }) }, "done"],
    ["an unknown effect", { send: lose, lookup: () => ({ status: "not_found" }) }, "waiting"],
  ])("%s", async (_, effect, status) => {
    const runtime = await virtual();
    await runtime.run(paying(effect, { retry: 2 }), 5);
    expect((await expectSame(runtime, paying(effect, { retry: 2 }))).status).toBe(status);
  });

  test("a person's word on an unknown effect, and a look-up that finds it days later", async () => {
    let answer = { status: "not_found" };
    const flow = paying({ send: lose, lookup: () => answer });
    const runtime = await virtual();
    for (const resolution of ["absent", "happened"]) {
      const { waiting } = await runtime.run(flow, 5, { key: "one" });
      await runtime.resolve(waiting[0].id, { resolution, receipt: new Map([[1, 2]]), by: "ops" });
    }
    await runtime.resume("run_1");
    expect((await expectSame(runtime, flow)).output).toMatchObject({ source: "person", by: "ops" });

    await runtime.run(flow, 6);
    answer = { status: "found", value: "late" };
    await runtime.resume("run_2");
    expect((await expectSame(runtime, flow, "run_2")).output.value).toBe("late");
  });

  test.each([
    [true, "response"],
    [false, "lookup"],
  ])("a crash during a send (idempotent: %s)", async (idempotent, source) => {
    const sending = gate();
    const send = (_, { attempt, signal }) =>
      attempt > 1 ? "again" : (sending.open() ?? untilAborted(signal));
    const flow = paying({ send, idempotent, lookup: () => ({ status: "found", value: 1 }) });
    const runtime = await virtual();
    await runtime.start(flow, 5);
    await sending;
    await runtime.restart();
    await runtime.resume("run_1");
    expect((await expectSame(runtime, flow)).output.source).toBe(source);
  });

  test("a response that came after its timeout", async () => {
    const response = gate();
    const flow = paying({ send: () => response }, { timeout: "1m" });
    const runtime = await virtual();
    await runtime.start(flow, 5);
    await runtime.clock.advance("1h");
    response.open("late");
    await runtime.clock.advance(0);
    expect((await expectSame(runtime, flow)).output.value).toBe("late");
  });

  test.each([
    ["waiting", () => {}],
    ["denied", (runtime, id) => runtime.deny(id, { by: "editor", note: "No" })],
    ["denied", (runtime) => runtime.clock.advance("4d")],
    ["cancelled", (runtime) => runtime.cancel("run_1", { by: "ops", note: "Late: by ops: again" })],
  ])("a review that leaves the run %s (%#)", async (status, answer) => {
    const flow = workflow("reviewed")
      .review("editor", { of: "input", expires: "3d" })
      .done(() => 1);
    const runtime = await virtual();
    await answer(runtime, (await runtime.run(flow, "text")).waiting[0].id);
    expect((await expectSame(runtime, flow)).status).toBe(status);
  });

  test.each([
    ["cancelled", (runtime) => runtime.cancel("run_1")],
    ["exhausted", (runtime) => runtime.clock.advance("2m")],
  ])("a model call that is cut off (%s)", async (status, stop) => {
    const flow = agent("slow", { budget: { time: "1m" } });
    const called = gate();
    const runtime = await virtual({
      model: scriptedModel(({ abortSignal }) => called.open() ?? untilAborted(abortSignal)),
    });
    await runtime.start(flow, "Hi");
    await called;
    await stop(runtime);
    const { error } = await runtime.show("run_1");
    expect(await replay(flow, await recorded(runtime))).toMatchObject({ status, error });
  });

  test("agents on two providers, which are offered their tools in different forms", async () => {
    const { url } = await mockModels(() => says("ok"));
    const on = (name) => agent(name, { model: PROVIDERS[name](url), tools: { look: reading(() => 1) } });
    const flow = workflow("both")
      .child("first", on("anthropic"))
      .child("second", on("openai"))
      .done(({ first, second }) => first.output + second.output);
    const runtime = await virtual();
    await runtime.run(flow, "Hi");
    expect((await expectSame(runtime, flow)).output).toBe("okok");
  });

  test("a raised budget", async () => {
    const flow = agent("thrifty", { budget: { tokens: 10, whenExhausted: "wait" } });
    const runtime = await virtual({ model: scriptedModel(["Hello"]) });
    await runtime.raise((await runtime.run(flow, "Hi")).waiting[0].id, { tokens: 10_000 });
    await runtime.resume("run_1");
    expect((await expectSame(runtime, flow)).output.output).toBe("Hello");
  });

  test.each(["cancel", "keep"])(
    "a race, even if the loser is now the quicker (losers: %s)",
    async (losers) => {
      const race = (hare, tortoise) =>
        workflow("race")
          .parallel(
            "first",
            { hare: () => sleep(hare), tortoise: () => sleep(tortoise) },
            { join: quorum(1), losers },
          )
          .done(({ first }) => Object.keys(first.results));
      const runtime = await virtual();
      await runtime.run(race(60, 0), null);
      expect((await expectSame(runtime, race(0, 60))).output).toEqual(["tortoise"]);
    },
  );

  test("the tools of an MCP server, which is not started", async () => {
    const folder = scratch({ "note.txt": "The code is 4711." });
    const server = join(ROOT, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
    const flow = (command) =>
      agent("reader", { tools: { fs: mcp({ command, args: [server, folder] }) }, ...accepted });
    const read = { tool: "fs_read_text_file", input: { path: join(folder, "note.txt") } };
    const runtime = await virtual({ model: scriptedModel([{ toolCalls: [read] }, "4711"]) });
    await runtime.run(flow(process.execPath), "What is the code?");
    const { output } = await expectSame(runtime, flow(join(folder, "no-such-program")));
    expect(JSON.stringify(output.transcript)).toContain("The code is 4711.");
  });
});

test("the brief is recorded by the command and replayed, and publishes nothing", async () => {
  const quote = "Refunds are accepted within 30 days of purchase.";
  const { server, spec } = await mockModels(({ tools }, turn) => {
    if (!tools) return says({ answer: "Thirty days.", quotations: [{ file: "policy.md", quote }] });
    return turn === 0 ? calls(["search", { query: "refunds" }]) : says({ terms: ["refund"], leads: [] });
  });
  const [db, folder, out] = [scratchDb(), scratch({ "policy.md": `# Policy\n\n${quote}\n` }), scratch()];
  const [publishTo, file] = [join(out, "brief.md"), join(out, "recordings/brief.json")];
  const runtime = await open({ db, model: spec });
  const question = "Within how many days are refunds accepted?";
  const { id, output } = await approveFirst(
    runtime,
    await runtime.run(brief, { question, folder, publishTo }),
  );
  await server.stop();
  vi.spyOn(server, "stop").mockResolvedValue();
  rmSync(publishTo);

  const printed = [];
  const write = vi.spyOn(process.stdout, "write").mockImplementation((text) => printed.push(text) > 0);
  const invocation = new Invocation({ db });
  onTestFinished(() => write.mockRestore() ?? invocation.close());
  await recordRun(invocation, id, { out: file });
  await recordRun(invocation, id, {});
  expect(printed[0]).toContain(`Recorded ${id} (done, 7 exchanges)`);
  expect(printed[1]).toBe(readFileSync(file, "utf8"));
  await expect(recordRun(invocation, id, { out })).rejects.toThrow(`Cannot write the recording to ${out}`);

  expect((await replay(brief, file)).output).toEqual(output);
  expect(existsSync(publishTo)).toBe(false);
  rmSync(join(folder, "policy.md"));
  await expect(replay(brief, file)).rejects.toThrow('"brief" departs from its recording');
});

test("what cannot be recorded or replayed is named", async () => {
  const flow = workflow("keeps")
    .step("kept", (_, { store }) => store("text"), { tool: "disk" })
    .done(async ({ kept }, { read }) => String(await read(kept)));
  const hangs = workflow("hangs").done((_, { signal }) => untilAborted(signal));
  const runtime = await virtual();
  await runtime.run(flow, null);
  expect((await expectSame(runtime, flow)).output).toBe("text");
  const fork = await runtime.fork("run_1", { from: "kept" });
  await runtime.resume(fork);
  await expect(record(runtime, fork)).rejects.toThrow("is a fork");
  await expect(record(runtime, await runtime.start(hangs, null))).rejects.toThrow("once it has ended");
  await expect(record(runtime, "run_9")).rejects.toThrow("There is no run");

  const good = await recorded(runtime);
  const [digest] = Object.keys(good.artifacts);
  for (const [recording, message] of [
    [join(scratch(), "gone.json"), "cannot be read"],
    [{}, "was not made by record()"],
    [{ ...good, version: 2 }, "is of version 2"],
    [{ ...good, exchanges: [{ node: 1 }] }, "exchanges.0.node"],
    [{ ...good, workflow: "other" }, 'the recording is of "other"'],
    [{ ...good, artifacts: { [digest]: "AAAA" } }, "does not match its digest"],
  ])
    await expect(replay(flow, recording)).rejects.toThrow(message);
});
