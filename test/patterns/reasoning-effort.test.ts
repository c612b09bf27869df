import { spansOf } from "keelson";
import { chainOfThought, complexityBasedRouting, complexityBySigns } from "keelson/patterns";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { asked, bench, expectSound, killedAt, ran, snag } from "../support/pattern-runs.ts";

describe("Chain-of-Thought", () => {
  const twoSteps = ({ steps }) => ({ steps: [`step ${steps.length + 1}`], ready: steps.length === 1 });

  test("a model gives steps in rounds, and then an answer that is kept apart from them", async () => {
    const replies = [
      { steps: ["6 boxes."], ready: false },
      { steps: ["7 in each."], ready: true },
      { total: 42 },
    ];
    const { url, requests } = await mockModels(() => says(replies[requests.length - 1]));
    const flow = chainOfThought("c", {
      model: PROVIDERS.anthropic(url),
      output: z.object({ total: z.number() }),
    });
    expect((await ran(flow, "How many?")).output).toEqual({
      answer: { total: 42 },
      steps: ["6 boxes.", "7 in each."],
    });
    expect(asked(requests[1]).data).toEqual({ problem: "How many?", steps: ["6 boxes."], stepsLeft: 14 });
  });

  test.each([
    ["rounds", { effort: "low" }, { steps: ["a"], ready: false }, ["a"]],
    ["steps", { maxSteps: 2 }, { steps: ["a", "b", "c"], ready: true }, ["a", "b"]],
    ["rounds", { maxRounds: 2 }, { steps: [], ready: true }, []],
  ])("running out of %s is reported as incomplete, with no answer", async (what, options, next, steps) => {
    const conclude = vi.fn();
    expect(await ran(chainOfThought("c", { ...options, think: () => next, conclude }), "")).toMatchObject({
      status: "exhausted",
      error: { incomplete: true, steps, message: expect.stringContaining(what) },
    });
    expect(conclude).not.toHaveBeenCalled();
  });

  test("a reply that is cut off is incomplete too, and keeps the steps before it", async () => {
    const { url, requests } = await mockModels(() =>
      requests.length === 1
        ? says({ steps: ["a"], ready: false })
        : { content: '{"ste', finishReason: "length" },
    );
    expect(await ran(chainOfThought("c", { model: PROVIDERS["openai chat"](url) }), "?")).toMatchObject({
      status: "exhausted",
      error: { incomplete: true, steps: ["a"] },
    });
  });

  test("a restart repeats no step", async () => {
    const [stop, think] = [snag(), vi.fn(twoSteps)];
    const flow = chainOfThought("c", {
      think,
      conclude: (_, context) => stop.hang(context).then(() => "so"),
    });
    expect((await killedAt(stop, flow, "")).output).toEqual({ answer: "so", steps: ["step 1", "step 2"] });
    expect(think).toHaveBeenCalledTimes(2);
  });

  test("passes exploration, and refuses an unknown effort", async () => {
    await expectSound("chain-of-thought", chainOfThought("c", { think: twoSteps, conclude: () => "so" }), {
      inputs: ["?"],
    });
    expect(() => chainOfThought("c", { effort: "max" })).toThrow(/effort must be/);
  });
});

describe("Complexity-Based Routing", () => {
  const tiers = { direct: { by: () => "d" }, reasoned: { by: () => "r" }, extended: { by: () => "e" } };

  test("an easy query never calls the costly tier, and the saving is reported", async () => {
    const cheap = await mockModels((request) =>
      says(/how much thought/.test(request.messages[0].content) ? { value: "direct" } : "Oslo"),
    );
    const costly = await mockModels(() => says("Oslo, at length"));
    const flow = complexityBasedRouting("r", {
      tiers: {
        direct: { by: PROVIDERS["openai chat"](cheap.url) },
        extended: { by: PROVIDERS.anthropic(costly.url) },
      },
    });
    const { output } = await ran(flow, "What is the capital of Norway?");
    expect(output).toMatchObject({ answer: "Oslo", tier: "direct", saving: { allowanceTokens: 63_500 } });
    expect(output.saving.usd).toBeGreaterThan(0);
    expect([cheap.requests.length, costly.requests.length]).toEqual([2, 0]);
  });

  test("an answer that is cut off or turned down escalates, and the next tier is told why", async () => {
    const replies = [{ content: "It", finishReason: "length" }, says("guess"), says("proof")];
    const { url, requests } = await mockModels(() => replies[requests.length - 1]);
    const flow = complexityBasedRouting("r", {
      classify: () => "direct",
      accept: ({ answer }) => answer === "proof" || ["Show your work."],
    });
    const { output } = await ran(flow, "Is it so?", { model: PROVIDERS["openai chat"](url) });
    expect(output).toMatchObject({ answer: "proof", classified: "direct", tier: "extended" });
    expect(requests.map((each) => each.max_tokens ?? each.max_completion_tokens)).toEqual([
      500, 8000, 64_000,
    ]);
    expect(JSON.stringify(requests[2].messages)).toContain("Show your work.");
    expect(output.saving.allowanceTokens).toBe(-8500);
    expect(output.saving.usd).toBeLessThan(0);
  });

  test("a model may turn an answer down", async () => {
    const { url } = await mockModels((request) =>
      says({ value: /"answer":"d"/.test(request.messages.at(-1).content) ? ["Too thin."] : [] }),
    );
    const flow = complexityBasedRouting("r", {
      tiers,
      classify: () => "direct",
      accept: PROVIDERS["openai chat"](url),
    });
    expect((await ran(flow, "Why?")).output).toMatchObject({ answer: "r", tier: "reasoned" });
  });

  test("a classifier that runs out of room gives way to the rules", async () => {
    const { url } = await mockModels(() => ({ content: "Hm", finishReason: "length" }));
    const flow = complexityBasedRouting("r", { tiers, classify: PROVIDERS["openai chat"](url) });
    expect((await ran(flow, "Explain tides.")).output.answer).toBe("r");
  });

  test("with no answer accepted it ends exhausted, having skipped a tier that is left out", async () => {
    const flow = complexityBasedRouting("r", { tiers: { ...tiers, reasoned: false }, accept: () => false });
    expect(await ran(flow, "Hello")).toMatchObject({
      status: "exhausted",
      error: { rejected: "e", attempts: [{ tier: "direct" }, { tier: "extended" }] },
    });
  });

  test.each([
    ["When do you open?", "direct"],
    ["Explain why the job failed.", "reasoned"],
    ["Design a migration and weigh the trade-offs.", "extended"],
    [new Map([["log", "x ".repeat(1000)]]), "reasoned"],
  ])("the rules class request %#", (text, tier) => expect(complexityBySigns(text)).toBe(tier));

  test("records its pattern on every node, and passes exploration", async () => {
    const flow = complexityBasedRouting("r", { tiers, accept: ({ tier }) => tier !== "direct" });
    const runtime = await bench();
    const { id } = await runtime.run(flow, "Hello");
    const spans = await spansOf(runtime, id);
    expect(new Set(spans.map(({ pattern }) => pattern))).toEqual(new Set(["complexity-based-routing"]));
    await expectSound("complexity-based-routing", flow, { inputs: ["Hello"] });
  });
});
