import { agent } from "keelson";
import { expect, test } from "vitest";
import { calls, mockModels, reading, says } from "../support/mock-models.ts";
import { keelson } from "../support/processes.ts";
import { open, scratchDb } from "../support/scratch.ts";
import { chat, wireServer } from "../support/wire.ts";

const tools = { find: reading(() => "x".repeat(900)) };
const sized = (request, reply) => ({
  ...reply,
  usage: { prompt_tokens: Math.ceil(JSON.stringify(request.messages).length / 4), completion_tokens: 20 },
});
const tireless = (request) =>
  sized(request, request.tool_choice === "none" ? says("my best so far") : calls(["find", {}], ["find", {}]));

test.each([
  ["turns", { maxTurns: 3 }],
  ["tokens", { budget: { tokens: 9000 } }],
  ["calls", { budget: { calls: 6 } }],
  ["money", { budget: { usd: 0.02 } }],
  [
    "time",
    {
      budget: { time: "4s" },
      maxTurns: 1000,
      tools: { find: reading(() => new Promise((resolve) => setTimeout(resolve, 100))) },
    },
  ],
])("an agent about to run out of %s gives a last answer, inside its budget", async (_, options) => {
  const { spec, requests } = await mockModels(tireless);
  const runtime = await open({ model: { model: spec, price: { input: 1, output: 4 } } });
  const { output, usage } = await runtime.run(agent("a", { tools, lastAnswer: true, ...options }), "go");
  expect(output).toMatchObject({ output: "my best so far", cutShort: true });
  expect(requests.length).toBeGreaterThan(2);
  for (const name of ["tokens", "calls", "usd"])
    expect(usage[name]).toBeLessThanOrEqual(options.budget?.[name] ?? Infinity);
});

test("or waits for a person to raise it, and repeats no call", async () => {
  const { spec, requests } = await mockModels((request, turn) =>
    sized(request, turn < 4 ? calls(["find", {}]) : says("finished")),
  );
  const runtime = await open({ model: spec });
  const { id, waiting } = await runtime.run(
    agent("a", { tools, budget: { tokens: 1500, whenExhausted: "wait" } }),
    "go",
  );
  expect(waiting).toMatchObject([{ kind: "budget", limit: { tokens: 1500 } }]);
  await runtime.raise(waiting[0].id, { tokens: 10_000 });
  expect((await runtime.resume(id)).output).toMatchObject({ output: "finished", cutShort: false });
  expect(requests).toHaveLength(5);
});

test("a run that prepared 7,000 tokens and consumed a million is explained at a glance", async () => {
  const { spec } = await wireServer(({ send, count, body: { messages, tools } }) => {
    const characters =
      JSON.stringify(tools).length + messages.map(({ content }) => content ?? "").join("").length;
    const prompt_tokens = Math.ceil(characters / 3) + 4 * messages.length;
    const reply = count < 155 ? chat.call(count > 1 ? "poll" : "manual", "{}") : chat.text("ok");
    send(
      reply,
      chat.finish("stop", {
        prompt_tokens,
        completion_tokens: 4,
        prompt_tokens_details: { cached_tokens: count > 1 ? 3000 : 0 },
      }),
    ).end();
  });
  const polling = agent("a", {
    instructions: "Be careful. ".repeat(400),
    tools: { manual: reading(() => "word ".repeat(2500)), poll: reading(() => "no") },
    maxTurns: 200,
    maxResultBytes: 16_000,
  });
  const db = scratchDb();
  const { id, usage: spent } = await (await open({ db, model: spec })).run(polling, "Wait for it.");
  const report = (await keelson(["usage", id, "--db", db, "--json"])).json;
  expect(spent.tokens).toBeGreaterThan(1e6);
  expect(report).toMatchObject({
    tokens: spent.tokens,
    modelCalls: 155,
    output: 620,
    cached: 154 * 3000,
    estimated: 0,
  });
  expect(report.causes.reduce((total, { first, again }) => total + first + again, report.output)).toBe(
    spent.tokens,
  );
  expect(report.causes.map(({ cause }) => cause).slice(0, 2)).toEqual(["results of manual", "instructions"]);
  expect(Math.round(report.prepared / 1000)).toBe(7);
  const { stdout } = await keelson(["usage", id, "--db", db]);
  expect(stdout).toMatch(
    /tokens were prepared\. Sending them again .* \(99%\)\.\n\nCAUSE.*\nresults of manual /,
  );
});
