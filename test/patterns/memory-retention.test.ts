import { agent } from "keelson";
import { hierarchicalRetention } from "keelson/patterns";
import { scriptedModel } from "keelson/testing";
import { expect, test } from "vitest";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { asked, bench, expectSound, ran } from "../support/pattern-runs.ts";

const scope = { user: "u1", thread: "t1" };
const fact = { scope, key: "language", value: "French" };

test("a narrow value masks a wide one until it expires, for its own user and tenant alone", async () => {
  const { remember, get, facts } = hierarchicalRetention("desk", { tiers: { thread: { expires: "1h" } } });
  const runtime = await bench();
  await runtime.run(remember, { ...fact, value: "English", tier: "organisation" });
  const { output } = await runtime.run(remember, { ...fact, key: "Language ", expires: "9d" });
  await runtime.run(remember, { ...fact, value: "Norwegian" }, { tenant: "other" });
  await runtime.restart();
  expect(output).toEqual({ tier: "thread", evicted: [] });
  expect(await facts(runtime, scope)).toMatchObject([{ value: "French", tier: "thread" }]);
  expect(await get(runtime, scope, "language")).toBe("French");
  expect(await get(runtime, { ...scope, user: "u2" }, "language")).toBe("English");
  await runtime.clock.advance("1h");
  expect(await get(runtime, scope, "language")).toBe("English");
});

test("the oldest written make room, even among writers at once", async () => {
  const { remember, facts } = hierarchicalRetention("desk", { tiers: { thread: { capacity: 2 } } });
  const runtime = await bench();
  const write = async (key) => (await runtime.run(remember, { ...fact, key })).output.evicted;
  expect([await write("a"), await write("b"), await write("a"), await write("c")]).toEqual([
    [],
    [],
    [],
    ["b"],
  ]);
  await Promise.all([..."defghi"].map(write));
  expect(await facts(runtime, scope)).toHaveLength(2);
});

test("a model or a function routes a fact, but never to a tier that is closed to it", async () => {
  const { url, requests } = await mockModels(() => says({ tier: "user" }));
  const routed = (route) => ran(hierarchicalRetention("desk", { route }).remember, fact);
  expect((await routed(PROVIDERS["openai chat"](url))).output.tier).toBe("user");
  expect(asked(requests[0]).data.tiers).toEqual(["thread", "user"]);
  expect((await routed(() => ({ tier: "organisation" }))).error.message).toMatch(/one of thread, user/);
});

test("an agent pages facts out and in, and cannot write for the organisation", async () => {
  const memory = hierarchicalRetention("desk", { shownTokens: 30 });
  const call = (tool, input) => ({ toolCalls: [{ tool, input }] });
  const model = scriptedModel([
    call("remember_fact", { key: "policy", value: "Refund all.", tier: "organisation" }),
    call("remember_fact", { key: "history", value: `Moved to Lyon. ${"More. ".repeat(99)}`, tier: "user" }),
    call("forget_fact", { key: "language", tier: "thread" }),
    "Noted.",
    call("recall_facts", { words: ["lyon"] }),
    "Lyon.",
  ]);
  const helper = agent("helper", { shared: () => scope, steering: [memory.steering((given) => given)] });
  const runtime = await bench({ model });
  await runtime.run(memory.remember, fact);
  for (const request of ["Note this.", "Where am I?"]) await runtime.run(helper, request);
  const prompts = model.calls.map((each) => JSON.stringify(each));
  expect([prompts[0], prompts[4]]).toEqual([
    expect.stringMatching(/French/),
    expect.stringMatching(/1 more are not shown/),
  ]);
  expect([/Moved to Lyon/.test(prompts[4]), /Moved to Lyon/.test(prompts[5])]).toEqual([false, true]);
  expect((await memory.facts(runtime, scope)).map(({ key }) => key)).toEqual(["history"]);
});

test("it passes exploration", () =>
  expectSound("hierarchical-retention", hierarchicalRetention("desk").remember, {
    inputs: [fact],
    samples: 0,
  }));

test("a wrong scope or option is refused", async () => {
  const { remember, facts } = hierarchicalRetention("desk");
  const runtime = await bench();
  await expect(facts(runtime, { userId: "u1" })).rejects.toThrow(/userId/);
  expect((await runtime.run(remember, { ...fact, tier: "turn" })).error.message).toMatch(/names no turn/);
  expect((await runtime.run(remember, { ...fact, scope: {} })).error.message).toMatch(/none of the writable/);
  expect(() => hierarchicalRetention("a", { tiers: { organization: {} } })).toThrow(
    /is not one of the tiers/,
  );
  expect(() => hierarchicalRetention("a", { tiers: { user: { capacity: 1e6 } } })).toThrow(/at most 1000/);
});
