import { streamText } from "ai";
import { agent, generate, workflow } from "keelson";
import { expect, test } from "vitest";
import { calls, mockModels, PROVIDERS, reading, says } from "../support/mock-models.ts";
import { keelson } from "../support/processes.ts";
import { open, scratchDb } from "../support/scratch.ts";
import { anthropicEvents, chat, wireServer } from "../support/wire.ts";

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
    agent("a", { tools, maxOutputTokens: 256, budget: { tokens: 1500, whenExhausted: "wait" } }),
    "go",
  );
  expect(waiting).toMatchObject([{ kind: "budget", limit: { tokens: 1500 } }]);
  expect(requests.length).toBeGreaterThan(0);
  for (const nothing of [{}, { tokens: 0 }])
    await expect(runtime.raise(waiting[0].id, nothing)).rejects.toThrow("A raise must add something");
  await runtime.raise(waiting[0].id, { tokens: 10_000 });
  expect((await runtime.resume(id)).output).toMatchObject({ output: "finished", cutShort: false });
  expect(requests).toHaveLength(5);
});

/** A model whose answer takes 1,500 tokens. */
const wordy = ({ send, body }) =>
  send(
    body.max_tokens < 1500 ? [chat.text("part"), chat.finish("length")] : [chat.text("all"), chat.finish()],
  ).end();
const priced = (model) => ({ model, price: { input: 3, output: 15 } });

test.each([
  [{ tokens: 1000 }, { tokens: 9000 }, false],
  [{ usd: 0.01 }, { usd: 1 }, false],
  [{ tokens: 1000 }, { tokens: 9000 }, true],
])("a budget of %o that waits cuts no reply short", async (limit, more, lastAnswer) => {
  const { spec, requests } = await wireServer(wordy);
  const runtime = await open({ model: priced(spec) });
  const patient = agent("a", { budget: { ...limit, whenExhausted: "wait" }, lastAnswer });
  const { id, waiting } = await runtime.run(patient, "go");
  expect(waiting[0].reason).toContain("all of maxOutputTokens (4096)");
  await runtime.raise(waiting[0].id, more);
  expect((await runtime.resume(id)).output).toMatchObject({ output: "all", cutShort: false });
  expect(requests.map(({ body }) => body.max_tokens)).toEqual([4096]);
});

test.each([
  [{ budget: { usd: 100 } }, 8000, 8000],
  [{ budget: { usd: 100 }, maxTurns: 1 }, 8000, 8000],
  // At $15 a million, six cents buy 4,000 tokens, of which 1,024 are held back unless this is the last turn.
  [{ budget: { usd: 0.06 } }, 2950, 2976],
  [{ budget: { usd: 0.06 }, maxTurns: 1 }, 3950, 4000],
])("with a last answer and %o, a reply may be as long as the money allows", async (options, least, most) => {
  const { spec, requests } = await wireServer(wordy);
  const writer = agent("a", { lastAnswer: true, maxOutputTokens: 8000, ...options });
  expect((await (await open({ model: priced(spec) })).run(writer, "go")).status).toBe("done");
  expect(requests[0].body.max_tokens).toBeGreaterThanOrEqual(least);
  expect(requests[0].body.max_tokens).toBeLessThanOrEqual(most);
});

test("Anthropic's thinking budget is reserved with the reply", async () => {
  const { url, requests } = await wireServer(({ send }) =>
    send(anthropicEvents([{ type: "text", text: "ok" }])).end(),
  );
  const runtime = await open({ model: PROVIDERS.anthropic(url) });
  const settings = {
    providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens: 20_000 } } },
  };
  const within = (tokens) => runtime.run(agent(`a${tokens}`, { settings, budget: { tokens } }), "go");
  expect(await within(3000)).toMatchObject({
    status: "exhausted",
    error: { message: expect.stringContaining("20000 for thinking") },
  });
  expect((await within(22_000)).status).toBe("done");
  expect(requests.map(({ body }) => body.max_tokens)).toEqual([22_000 - 5]);
});

test("calls that do not fit side by side say what they reserve, and fit as they are told", async () => {
  const { spec } = await wireServer(({ send }) => send(chat.text("ok"), chat.finish()).end());
  const runtime = await open({ model: spec });
  const three = (name, options, fan) =>
    runtime.run(
      workflow(name, { budget: { tokens: 10_000 } })
        .map("all", () => ["a", "b", "c"], generate("g", options), fan)
        .done(({ all }) => all.results),
    );
  expect((await three("wide")).error.message).toMatch(
    /all of maxOutputTokens \(4096\)\. Lower maxOutputTokens, run fewer calls at once/,
  );
  expect((await three("short", { maxOutputTokens: 3000 })).output).toEqual(["ok", "ok", "ok"]);
  expect((await three("narrow", {}, { concurrency: 2 })).output).toEqual(["ok", "ok", "ok"]);
});

test.each([
  ["wait", { status: "waiting", waiting: [{ kind: "budget" }] }],
  [
    "end",
    {
      status: "exhausted",
      error: { code: "budget_exhausted", cause: { name: "AI_NoOutputGeneratedError" } },
    },
  ],
])(
  "a refusal that streamText hides is still why the step stops, when the budget is to %s",
  async (whenExhausted, result) => {
    const { spec } = await wireServer(wordy);
    const flow = workflow("flow", { budget: { tokens: 5, whenExhausted } }).done(
      (_, { model }) => streamText({ model, prompt: "hello", onError: () => {} }).text,
    );
    expect(await (await open({ model: spec })).run(flow)).toMatchObject(result);
  },
);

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
