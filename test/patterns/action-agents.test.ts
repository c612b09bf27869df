import { agent, mcp, tool } from "keelson";
import { dispatchSteering, promptChaining, reactLoop, toolDispatch } from "keelson/patterns";
import { scriptedModel } from "keelson/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import {
  calls,
  inTurns,
  mockModels,
  PROVIDERS,
  reading,
  resultsIn,
  says,
  writing,
} from "../support/mock-models.ts";
import { asked, bench, expectSound, fails, killedAt, ran, snag } from "../support/pattern-runs.ts";
import { approveFirst } from "../support/scratch.ts";

const call = (tool, input = {}) => ({ toolCalls: [{ tool, input }] });

describe("Prompt Chaining", () => {
  test("a model's failing output never reaches the next step, and its issues go into the retry", async () => {
    const replies = ["A very long title", "Short", "Kurz"];
    const { url, requests } = await mockModels(() => says(replies[requests.length - 1]));
    const flow = promptChaining("p", {
      model: PROVIDERS.openai(url),
      steps: (chain) =>
        chain
          .step("title", { instructions: "Title it.", check: (title) => title.length < 9 || ["Too long."] })
          .step("german", { instructions: "Translate." }),
    });
    expect((await ran(flow, "A text")).output).toBe("Kurz");
    const sent = requests.map(({ messages }) => JSON.stringify(messages));
    expect(sent[1]).toContain("Too long.");
    expect(sent[2]).toContain("Short");
    expect(sent[2]).not.toMatch(/long/);
  });

  test.each([
    [0, "failed"],
    [2, "exhausted"],
  ])("a check that fails after %i retries ends it %s", async (maxRetries, status) => {
    const [told, next] = [[], vi.fn()];
    const by = (_, { rework }) => told.push(rework?.issues[0].message);
    const steps = (chain) => chain.step("a", { by, check: () => ["No."] }).step("b", { by: next });
    expect((await ran(promptChaining("p", { steps, maxRetries }), "")).status).toBe(status);
    expect(told).toEqual([undefined, ...Array(maxRetries).fill("No.")]);
    expect(next).not.toHaveBeenCalled();
  });

  test("a step sees every earlier output, after a restart too, and the chain passes exploration", async () => {
    const [stop, double] = [snag(), vi.fn(({ input }) => input * 2)];
    const chainWith = (wait) =>
      promptChaining("p", {
        steps: (chain) =>
          chain
            .step("a", { by: double, check: () => true })
            .step("b", { by: async (given, context) => (await wait(context)) ?? given }),
      });
    expect((await killedAt(stop, chainWith(stop.hang), 2)).output).toEqual({ input: 2, a: 4, previous: 4 });
    expect(double).toHaveBeenCalledTimes(1);
    await expectSound(
      "prompt-chaining",
      chainWith(() => {}),
      { inputs: [2] },
    );
  });

  test.each([
    [(chain) => chain, /at least one step/],
    [(chain) => chain.step("a", {}), /needs instructions/],
    [(chain) => chain.step("a", { by: String, chekc: String }), /chekc/],
    [(chain) => chain.step("a", { by: String }).step("a", { by: String }), /"a"/],
  ])("refuses bad steps %#", (steps, message) =>
    expect(() => promptChaining("p", { steps })).toThrow(message),
  );
});

describe("ReAct Loop", () => {
  test("a model that never finishes is warned, and then stopped", async () => {
    const { url, requests } = await mockModels(() => calls(["look", { q: "same" }]));
    const flow = reactLoop("r", {
      model: PROVIDERS.anthropic(url),
      tools: { look: reading(() => "x\n".repeat(9000)) },
    });
    expect(await ran(flow, "Find it.")).toMatchObject({
      status: "exhausted",
      error: { halt: expect.stringContaining("look") },
    });
    expect(requests.map((each) => JSON.stringify(each).includes("nothing new"))).toEqual([
      false,
      false,
      true,
      true,
    ]);
  });

  let ticks = 0;
  test.each([
    ["two calls in turn", (n) => call("look", { q: `${n % 2}` }), () => "same", {}, 5],
    ["new arguments that meet one error", (n) => call("look", { q: `${n}` }), fails("Down."), {}, 4],
    ["results that change", () => call("look"), () => ++ticks, {}, 7],
    [
      "changes that identify leaves out",
      () => call("look"),
      () => ++ticks,
      { identify: ({ tool }) => tool },
      4,
    ],
    ["polling", () => call("look"), () => "pending", { polls: ["look"] }, 7],
  ])("is bounded under %s", async (_, reply, execute, options, turns) => {
    const model = scriptedModel((_, index) => reply(index));
    const flow = reactLoop("r", { ...options, maxTurns: 7, tools: { look: reading(execute, { retry: 1 }) } });
    expect((await ran(flow, "go", { model })).status).toBe("exhausted");
    expect(model.calls).toHaveLength(turns);
  });

  test("may give a last answer when it stalls, and passes exploration", async () => {
    const flow = reactLoop("r", {
      maxStaleTurns: 1,
      lastAnswer: true,
      tools: { look: reading(() => "same") },
    });
    const model = scriptedModel([call("look"), call("look"), "Not found."]);
    expect((await ran(flow, "go", { model })).output).toMatchObject({ output: "Not found.", cutShort: true });
    await expectSound("react-loop", flow, { inputs: ["go"] });
  });
});

describe("Tool Dispatch", () => {
  const asGiven = ({ input }) => input;
  const filler = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`other${n}`, reading(() => n)]));
  const weather = reading(() => "Rain.", { description: "Gives the weather forecast." });

  test("an unknown, ruled-out, ill-formed or over-quota call runs nothing", async () => {
    const [look, hidden] = [vi.fn(() => "seen"), vi.fn()];
    const flow = toolDispatch("d", {
      tools: { look: reading(look), hidden: reading(hidden) },
      policies: { look: { maxCalls: 1 }, hidden: { when: () => false } },
      choose: asGiven,
    });
    const chosen = [
      { tool: "nope" },
      { tool: "hidden" },
      { tool: "look", input: { q: 1 } },
      { tool: "look" },
      { tool: "look" },
    ];
    const { output } = await ran(flow, chosen);
    expect(output.calls.map(({ refused }) => refused === true)).toEqual([true, true, true, false, true]);
    expect([look.mock.calls.length, hidden.mock.calls.length, output.complete]).toEqual([1, 0, false]);
  });

  test("a rule that gives a promise is refused, not taken for a yes", async () => {
    const flow = toolDispatch("d", {
      tools: { weather },
      policies: { weather: { when: async () => false } },
      choose: asGiven,
    });
    expect((await ran(flow, [{ tool: "weather" }])).error.message).toContain("no promise");
  });

  test("a quota holds over runs at once and a restart, until its span has passed", async () => {
    const look = vi.fn(() => "seen");
    const policies = { look: { quota: { calls: 2, per: "1h" } } };
    const flow = toolDispatch("d", {
      tools: { look: reading(look) },
      policies,
      choose: () => [{ tool: "look" }],
    });
    const runtime = await bench({ workflows: [flow] });
    await Promise.all([1, 2, 3].map(() => runtime.run(flow, "")));
    await runtime.restart();
    expect((await runtime.run(flow, "")).output.calls[0].shown).toContain("quota of 2 in 1h");
    expect(look).toHaveBeenCalledTimes(2);
    await runtime.clock.advance("61m");
    expect((await runtime.run(flow, "")).output.complete).toBe(true);
  });

  test.each([
    [(execute) => writing(execute), {}, 0],
    [(execute) => ({ inputSchema: z.object({}), execute, needsApproval: true, review: false }), {}, 0],
    [(execute) => writing(execute), { unattended: true }, 1],
  ])("a tool that may write waits for a person unless it is unattended %#", async (make, send, unasked) => {
    const execute = vi.fn(() => "sent");
    const flow = toolDispatch("d", {
      tools: { send: make(execute) },
      policies: { send },
      choose: asGiven,
      evidence: ({ complete }) => complete,
    });
    const runtime = await bench();
    const result = await runtime.run(flow, [{ tool: "send" }]);
    expect(execute).toHaveBeenCalledTimes(unasked);
    expect((unasked ? result : await approveFirst(runtime, result)).status).toBe("done");
    expect(execute).toHaveBeenCalledTimes(1);
  });

  test("a model chooses from what a search finds among many tools", async () => {
    const { url, requests } = await mockModels(() =>
      says({ value: [{ tool: "getWeather", input: '{"q":"Oslo"}' }] }),
    );
    const flow = toolDispatch("d", {
      tools: { ...filler, getWeather: weather },
      choose: PROVIDERS.openai(url),
    });
    expect((await ran(flow, "Any forecasts for Oslo?")).output).toMatchObject({
      complete: true,
      calls: [{ shown: "Rain." }],
    });
    expect(asked(requests[0]).data.tools.map(({ name }) => name)).toEqual(["getWeather"]);
    expect((await ran(flow, "Sing.")).output).toEqual({ complete: false, shortlist: [], calls: [] });
    expect(requests).toHaveLength(1);
  });

  test("an agent finds a tool that it was not offered, and is held to its quota within one reply", async () => {
    const thrice = calls(...Array(3).fill(["weather", {}]));
    const { url, requests } = await mockModels(
      inTurns(calls(["weather", {}]), calls(["find_tools", { query: "forecast" }]), thrice, says("Yes.")),
    );
    const steering = dispatchSteering("d", {
      tools: { ...filler, weather },
      policies: { weather: { quota: { calls: 2, per: "1m" } } },
    });
    await ran(agent("a", { model: PROVIDERS["openai chat"](url), steering: [steering] }), "Umbrella?");
    expect(requests.map(({ tools }) => tools.length)).toEqual([1, 1, 2, 2]);
    expect(resultsIn(requests[3]).join("|")).toMatch(/no tool "weather".*\|Rain\.\|Rain\.\|.*quota of 2/);
  });

  test("passes exploration", () =>
    expectSound(
      "tool-dispatch",
      toolDispatch("d", {
        tools: { send: tool({ description: "Sends.", input: z.object({}), execute: () => "sent" }) },
        policies: { send: { quota: { calls: 1, per: "1m" } } },
        choose: () => [{ tool: "send" }],
        evidence: ({ complete }) => complete,
      }),
      { inputs: ["send"] },
    ));

  test.each([
    [{ tools: {} }, /at least one tool/],
    [{ tools: { weather }, policies: { wether: {} } }, /wether/],
    [{ tools: { weather }, policies: { weather: { quota: { calls: 1 } } } }, /needs per/],
    [{ tools: { files: mcp({ command: "never-started" }) } }, /needs a review/],
  ])("refuses bad options %#", (options, message) =>
    expect(() => toolDispatch("d", options)).toThrow(message),
  );
});
