import { agent, generate, workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { equals, evaluate, judge } from "../../src/eval/index.ts";
import { mockModels, PROVIDERS, says, writing } from "../support/mock-models.ts";
import { eventsOf, gate, open, scratchDb } from "../support/scratch.ts";

const casesOf = (...inputs) => inputs.map((input) => ({ id: String(input), input, expected: input }));
const flow = (run) =>
  workflow("flow")
    .step("a", ({ input }, context) => run(input, context))
    .done(({ a }) => a);
const run = (options) => evaluate({ db: ":memory:", scorers: { equals: equals() }, ...options });

test("only a run that ends done and passes every scorer is accepted, and the rest are counted apart", async () => {
  const asks = workflow("asks")
    .review("ok", { of: "input" })
    .done(({ input }) => input);
  const mixed = workflow("mixed", { input: z.string(), budget: { calls: 0 } })
    .route("way", ({ input }) => (input === "asks" ? "asks" : "works"), {
      asks,
      works: async ({ input }, context) => {
        if (input === "throws") throw new Error("boom");
        if (input === "spends") await context.reserve({ calls: 1 });
        return input === "errs" ? "other" : input;
      },
    })
    .done(({ way }) => way);
  const fragile = ({ input }) => input !== "breaks" || Promise.reject(new Error("no grader"));
  const { trials, variants } = await run({
    variants: [{ workflow: mixed }],
    cases: casesOf("right", "errs", "breaks", "asks", "throws", "spends", 7),
    scorers: { equals: equals(), fragile },
  });
  expect(trials.map(({ outcome, reason }) => [outcome, reason])).toEqual([
    ["accepted", undefined],
    ["wrong", "equals: expected 'errs', got 'other'"],
    ["scorer_error", "fragile: no grader"],
    ["waiting", expect.stringMatching(/^review run_/)],
    ["failed", expect.stringMatching(/boom/)],
    ["exhausted", expect.any(String)],
    ["invalid_input", expect.stringMatching(/not valid/)],
  ]);
  expect(variants[0]).toMatchObject({
    acceptedRate: 1 / 7,
    outcomes: { accepted: 1, wrong: 1, waiting: 1, denied: 0 },
    scorers: { equals: { passed: 2, failed: 1, errors: 0 }, fragile: { passed: 2, failed: 0, errors: 1 } },
  });
});

test("two variants of one shape take turns, and are compared by case", async () => {
  const order = [];
  const variant = (name, wrong) => ({
    workflow: flow((input) => order.push(name) && (wrong.includes(input) ? -1 : input)),
  });
  const { comparison, variants } = await run({
    db: scratchDb(),
    variants: [variant("a", [1, 2, 3]), variant("b", [3, 4])],
    cases: casesOf(1, 2, 3, 4, 5),
    repeats: 2,
    concurrency: 1,
  });
  expect(order.join("")).toBe("abba".repeat(5));
  expect(variants.map(({ name, acceptedRate }) => [name, acceptedRate])).toEqual([
    ["flow (1)", 0.4],
    ["flow (2)", 0.6],
  ]);
  expect(comparison).toMatchObject({ difference: 0.2, pValue: 1, costRatio: null });
  expect(comparison.changed).toEqual([
    { case: "4", accepted: [2, 0] },
    { case: "1", accepted: [0, 2] },
    { case: "2", accepted: [0, 2] },
  ]);
});

test("no more runs than the concurrency are in flight", async () => {
  const full = gate();
  let [running, most] = [0, 0];
  const counting = flow(async (input) => {
    most = Math.max(most, ++running);
    if (running === 3) full.open();
    await full;
    running--;
    return input;
  });
  await run({ variants: [{ workflow: counting }], cases: casesOf(1, 2, 3, 4, 5, 6, 7), concurrency: 3 });
  expect(most).toBe(3);
});

test("after an abort, the same key runs only what is left, wherever the cases now stand", async () => {
  const seen = [];
  const stop = new AbortController();
  const options = {
    db: scratchDb(),
    key: "k",
    concurrency: 1,
    variants: [{ workflow: flow((input) => seen.push(input) && input) }],
  };
  const onTrial = ({ input }) => input === 2 && stop.abort(new Error("stop"));
  await expect(run({ ...options, cases: casesOf(1, 2, 3), signal: stop.signal, onTrial })).rejects.toThrow(
    "stop",
  );
  const { trials } = await run({ ...options, cases: [...casesOf(3, 2, 1), { input: 1, expected: 1 }] });
  expect(trials.map(({ reused }) => reused)).toEqual([false, true, true, false]);
  expect(seen).toEqual([1, 2, 3, 1]);
});

describe("safety", () => {
  function posting() {
    const sent = [];
    const post = workflow("post")
      .review("ok", { of: "input" })
      .effect("sent", (text) => sent.push(text), { of: "input", requires: ["ok"] })
      .done(({ input }) => input, { evidence: () => true });
    return { sent, post, options: { variants: [{ workflow: post }], cases: casesOf("hi"), db: scratchDb() } };
  }

  test("effects are refused wherever they lie, even with approve", async () => {
    const { sent, post, options } = posting();
    const outer = workflow("outer")
      .child("inner", post)
      .done(() => 1, { evidence: () => true });
    const tooled = agent("tooled", {
      tools: { write: writing(() => sent.push("tool")) },
      evidence: () => true,
    });
    for (const each of [post, outer, tooled])
      await expect(run({ ...options, variants: [{ workflow: each }], approve: true })).rejects.toThrow(
        /has effects/,
      );
    const scorers = { posts: async (sample) => (await sample.run(post, "hi")).status === "done" };
    const { trials } = await run({ ...options, variants: [{ workflow: flow(String) }], scorers });
    expect([trials[0].reason, sent]).toEqual([expect.stringMatching(/has effects/), []]);
  });

  test("reviews wait unless approved, and an approval says that nobody read it", async () => {
    const { sent, options } = posting();
    expect((await run({ ...options, sendEffects: true })).trials[0].outcome).toBe("waiting");
    expect(sent).toEqual([]);
    const [trial] = (await run({ ...options, sendEffects: true, approve: true })).trials;
    expect([trial.outcome, sent]).toEqual(["accepted", ["hi"]]);
    const answers = await eventsOf(await open({ db: options.db }), trial.run, "review.answered");
    expect(answers).toMatchObject([{ by: "keelson eval (unread)" }]);
  });

  test.each([
    [{ cases: [] }, /at least one case/],
    [{ cases: casesOf(1, 1) }, /two cases have the id "1"/],
    [{ variants: [] }, /one or two/],
    [{ scorers: { half: { score: () => 1 } } }, /"half" must be a function, or/],
    [{ repeats: 0 }, /repeats must be/],
    [{ repeats: 2_000_000 }, /more than 1,000,000 runs/],
    [{ sendEffect: true }, /not one of the options/],
  ])("%j is refused", async (more, message) => {
    await expect(run({ variants: [{ workflow: flow(String) }], cases: casesOf(1), ...more })).rejects.toThrow(
      message,
    );
  });
});

describe("models", () => {
  const usage = { prompt_tokens: 1000, completion_tokens: 100, total_tokens: 1100 };

  test("cost comes from usage, and an unpriced model's is unknown", async () => {
    const { url, spec } = await mockModels(() => ({ ...says("yes"), usage }));
    const asker = agent("asker");
    const listed = { workflow: asker, model: PROVIDERS["openai chat"](url) };
    const priced = { workflow: asker, model: { model: spec, price: { input: 1, output: 2.5 } } };
    const cases = casesOf("yes", "no");
    const known = await run({ variants: [listed, priced], cases });
    expect(known.variants).toMatchObject([
      { name: "asker on openai.chat:gpt-4o", tokens: 2200, usd: 0.007, usdPerAccepted: 0.007 },
      { usd: 0.0025, models: ["compatible.chat:scripted"] },
    ]);
    expect(known.comparison.costRatio).toBeCloseTo(0.0025 / 0.007);
    const unknown = await run({ variants: [listed, { workflow: asker, model: spec }], cases });
    expect(unknown.variants[1]).toMatchObject({ tokens: 2200, usd: null, usdPerAccepted: null });
    expect(unknown.comparison.costRatio).toBeNull();
  });

  test("a judge is paid once and apart, and its failure is no pass", async () => {
    const { url, requests } = await mockModels(({ messages }) => {
      const { output } = JSON.parse(messages.at(-1).content);
      if (output === "odd") return { error: { message: "bad request" }, status: 400 };
      return { ...says({ reason: `it is ${output}`, pass: output === "kind" }), usage };
    });
    const options = {
      db: scratchDb(),
      key: "k",
      variants: [{ workflow: flow(String) }],
      cases: casesOf("kind", "rude", "odd"),
    };
    const judged = (rubric) =>
      run({ ...options, scorers: { tone: judge({ model: PROVIDERS["openai chat"](url), rubric }) } });
    const { trials, variants } = await judged("It is kind.");
    expect(trials.map(({ outcome }) => outcome)).toEqual(["accepted", "wrong", "scorer_error"]);
    expect(trials[1].reason).toBe("tone: it is rude");
    expect(variants[0]).toMatchObject({ usd: 0, scoringUsd: 0.007 });
    expect(requests[0].messages[0].content).toContain("It is kind.");
    await judged("It is kind.");
    expect(requests).toHaveLength(3);
    await judged("It is warm.");
    expect(requests).toHaveLength(6);
  });

  test("one key does not mix up the runs of two models", async () => {
    const { url } = await mockModels(({ model }) => says(model));
    const options = { db: scratchDb(), key: "k", cases: casesOf("hi") };
    for (const name of ["small", "large"]) {
      const variants = [{ name: "same", workflow: generate("reply"), model: `${url}/v1#${name}` }];
      expect((await run({ ...options, variants })).trials[0].output).toBe(name);
    }
  });
});
