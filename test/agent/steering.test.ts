import { agent, estimateTokens, excerpt, List, thread, toolkit, workflow } from "keelson";
import { record, replay, scriptedModel } from "keelson/testing";
import { expect, test, vi } from "vitest";
import { reading, writing } from "../support/mock-models.ts";
import { approveFirst, open } from "../support/scratch.ts";

const call = (...tools) => ({ toolCalls: tools.map((tool) => ({ tool, input: {} })) });
const seen = ({ prompt }) => JSON.stringify(prompt);
const memory = (model?) => open({ db: ":memory:", model });

test("instructions may depend on the input, and only Anthropic has their stable part split off and marked", async () => {
  const instructions = (name) => ({ stable: "Be kind.", varying: `You serve ${name}.` });
  const systemOf = async (provider) => {
    const model = scriptedModel(["ok"]);
    await (await memory({ ...model, provider })).run(agent("a", { instructions }), "Ada");
    return model.calls[0].prompt.filter(({ role }) => role === "system");
  };
  expect(await systemOf("local")).toEqual([{ role: "system", content: "Be kind.\n\nYou serve Ada." }]);
  expect(await systemOf("anthropic.messages")).toEqual([
    {
      role: "system",
      content: "Be kind.",
      providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } },
    },
    { role: "system", content: "You serve Ada." },
  ]);
});

test("steerings only narrow: a tool that one withholds or objects to does not run, and a note is not kept", async () => {
  const [a, b, c] = [vi.fn(), vi.fn(), vi.fn()];
  const model = scriptedModel([call("a", "a", "b", "c"), "ok"]);
  const steered = agent("steered", {
    tools: { a: reading(a), b: reading(b) },
    steering: [
      { tools: { c: reading(c) }, beforeTurn: () => ({ tools: ["a", "b"], note: "Hurry." }) },
      {
        beforeTurn: () => ({ tools: ["a", "c"] }),
        beforeCall: ({ after }) => (after.length > 0 ? "One at a time." : undefined),
      },
    ],
  });
  const { output } = await (await memory(model)).run(steered, "go");
  expect([a, b, c].map(({ mock }) => mock.calls.length)).toEqual([1, 0, 0]);
  expect(model.calls[0].tools.map(({ name }) => name)).toEqual(["a"]);
  expect(seen(model.calls[1])).toMatch(/One at a time.*on this turn.*Hurry/);
  expect(output.transcript.at(2).results.map(({ refused }) => refused)).toEqual([
    undefined,
    true,
    true,
    true,
  ]);
  expect(JSON.stringify(output.transcript)).not.toContain("Hurry");
});

const forgetting = (view) => ({
  reshape: {
    when: ({ transcript, view }) => transcript.length - view.start > 3,
    by: workflow("forget").done(({ input }) => view(input)),
  },
});

test("a view carries on through a thread, whose history stays whole, and replays", async () => {
  const model = scriptedModel((_, index) => `answer ${index}`);
  const view = vi.fn(({ transcript }) => ({ start: transcript.length - 1, folded: 0, note: "Gist." }));
  const chat = agent("chat", { steering: [forgetting(view)] });
  const runtime = await memory(model);
  const talk = thread(runtime, chat, "t");
  const results = [];
  for (const message of ["one", "two", "three", "four"]) results.push(await talk.send(message));
  expect(view).toHaveBeenCalledTimes(1);
  expect(model.calls[3].prompt.map(({ content }) => content[0].text)).toEqual([
    "Gist.",
    "three",
    "answer 2",
    "four",
  ]);
  expect(await talk.history()).toHaveLength(8);
  expect((await replay(chat, await record(runtime, results[2].id))).status).toBe("done");
});

test.each([
  { start: 2, folded: 0 },
  { start: 5, folded: 0 },
  { start: 1 },
  { start: 1, folded: 0, stored: [] },
])("the view %j is refused", async (view) => {
  const steered = agent("a", { tools: { a: reading(() => 1) }, steering: [forgetting(() => view)] });
  const { error } = await (await memory(scriptedModel(() => call("a")))).run(steered, "go");
  expect(error.message).toMatch(/A view needs start and folded/);
});

test("bad steering is refused when the agent is defined", () => {
  const view = forgetting(() => ({ start: 0, folded: 0, stored: List.of() }));
  expect(() => agent("a", { steering: [{ beforeTurns() {} }] })).toThrow(/"beforeTurns" is not one of/);
  expect(() => agent("a", { steering: [view, view] })).toThrow(/only one/);
  const tools = { a: reading(() => 1) };
  expect(() => agent("a", { tools, steering: [{ tools }] })).toThrow(/two of its tools are named "a"/);
});

test("a toolkit runs a call with no model, under the tool's schema and review", async () => {
  const send = vi.fn(() => "sent");
  const kit = toolkit("kit", { tools: { send: writing(send, { review: true }) } });
  const flow = workflow("flow")
    .child("result", kit.call)
    .done(({ result }) => result, { evidence: () => true });
  const runtime = await memory();
  expect((await runtime.run(flow, { tool: "send", input: { to: 1 } })).output.refused).toBe(true);
  const waiting = await runtime.run(flow, { tool: "send", input: { to: "ada" } });
  expect(send).not.toHaveBeenCalled();
  expect((await approveFirst(runtime, waiting)).output).toMatchObject({ shown: "sent", failed: false });
});

test("an excerpt never takes more tokens than it is given", async () => {
  const rows = Array.from({ length: 500 }, (_, row) => ({ row, name: "é😀".repeat(row % 9) }));
  for (const text of [
    JSON.stringify(rows),
    rows.map(({ row, name }) => `${row},${name}`).join("\n"),
    "😀".repeat(9000),
  ])
    for (const tokens of [5, 20, 100, 220, 1000])
      expect(estimateTokens(await excerpt(text, tokens))).toBeLessThanOrEqual(tokens);
});
