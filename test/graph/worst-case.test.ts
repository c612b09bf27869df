import { agent, generate, goto, quorum, Rejected, tool, workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { worstCaseOf } from "../../src/graph/worst-case.ts";
import { Random } from "../../src/testing/random.ts";
import { reading, writing } from "../support/mock-models.ts";
import { eventsOf, open } from "../support/scratch.ts";

const accepted = { evidence: () => true };
const tries = (attempts) => ({ attempts, delay: 0 });
const PRICE = { input: 1, output: 10 };
const price = (input, output) => (input * PRICE.input + output * PRICE.output) / 1e6;

/** A task that uses every attempt that it has, and only then does its work. */
function late(attempts, work = (..._) => 1) {
  const seen = new Map();
  return (...args) => {
    const { key } = args.at(-1);
    seen.set(key, (seen.get(key) ?? 0) + 1);
    if (seen.get(key) % attempts !== 0) throw new Rejected("not yet", { retryable: true });
    return work(...args);
  };
}

/** A scripted model that never answers, and spends each token of each reply on a call. */
function greedyModel(promptTokens, breaks = () => false) {
  const doStream = async ({ maxOutputTokens, tools }) => {
    if (breaks()) throw new Error("reset");
    const usage = { inputTokens: { total: promptTokens }, outputTokens: { total: maxOutputTokens } };
    const toolName = tools?.[0]?.name ?? "none";
    const parts = [
      ...Array.from({ length: maxOutputTokens }, () => ({
        type: "tool-call",
        toolCallId: "",
        toolName,
        input: "{}",
      })),
      { type: "finish", finishReason: { unified: "tool-calls", raw: "tool_calls" }, usage },
    ];
    return { stream: ReadableStream.from(parts) };
  };
  return {
    model: { specificationVersion: "v3", provider: "scripted", modelId: "greedy", doStream },
    price: PRICE,
  };
}

/** What a run really used, counted from its journal. */
async function used(runtime, flow) {
  const { id, usage, status } = await runtime.run(flow, 0);
  const { flows } = flow.plan;
  const scopes = new Map([["", { flow: flows[0] }]]);
  const counts = { attempts: 0, modelCalls: 0, toolCalls: 0, tokens: usage.tokens, usd: usage.usd };
  for (const event of await eventsOf(runtime, id)) {
    if (event.type === "scope.opened")
      scopes.set(event.scope, { flow: flows[event.flow], parent: scopes.get(event.parent) });
    const scope = scopes.get(event.scope);
    const choosing = (scope.flow.inline ? scope.parent : scope).flow.agent?.part === "call";
    if (event.type === "node.entered") scope.node = event.node;
    if (event.type === "attempt.started" && !choosing) counts.attempts++;
    if (event.type === "budget.reserved" && event.call) counts.modelCalls++;
    if (event.type === "budget.reserved" && choosing) counts.toolCalls++;
    if (event.type !== "effect.sending") continue;
    const effect = scope.parent ? `${scope.flow.name}/${scope.node}` : scope.node;
    counts[effect] = (counts[effect] ?? 0) + 1;
  }
  return { counts, status, usage };
}

function boundsOf(flow) {
  const { withBudgets: _, raisable: __, sends, ...figures } = worstCaseOf(flow.plan, price);
  return Object.fromEntries(Object.entries({ ...figures, ...sends }).map(([name, { most }]) => [name, most]));
}

function randomFlow(random, name, depth, mayAct) {
  const budget = () => (random.chance(0.3) ? { calls: random.between(0, 9) } : undefined);
  let chain = workflow(name, { input: random.chance(0.3) ? z.any() : undefined, budget: budget() }).open();
  const count = random.between(1, 4);
  // Returns may not cross an effect, so only the last node acts.
  for (let place = 0; place < count; place++) {
    const node = `n${place}`;
    const acts = mayAct && place === count - 1;
    const attempts = random.between(1, 2);
    const task = (work?) => (random.chance(0.1) ? late(attempts + 1) : late(attempts, work));
    const inner = (label = "") =>
      depth === 0 || random.chance(0.3)
        ? randomAgent(random, name + place + label, acts, budget())
        : randomFlow(random, name + place + label, depth - 1, acts);
    const back = () => goto(`n${random.between(0, place)}`, { max: random.between(0, 2) });
    const trouble = () => (!acts && random.chance(0.3) ? back() : random.chance(0.2) ? goto("done") : task());
    const routes = random.chance(0.5) ? { onError: trouble(), onExhausted: trouble() } : {};
    const options = { retry: tries(attempts), ...routes };
    const kind = random.pick([
      "step",
      "validate",
      "route",
      "child",
      "loop",
      "parallel",
      acts ? "effect" : "step",
    ]);
    if (kind === "step") chain = chain.step(node, task(), options);
    if (kind === "validate") {
      chain = chain.validate(node, {
        ...options,
        of: "input",
        check: task(() => random.chance(0.2)),
        onInvalid: acts ? goto("done") : back(),
      });
    }
    if (kind === "route") {
      const branches = { deep: inner(), shallow: task(), ...(acts ? {} : { back: back() }) };
      chain = chain.route(
        node,
        task(() => random.pick(Object.keys(branches))),
        branches,
        { ...options, budget: budget() },
      );
    }
    if (kind === "child") chain = chain.child(node, inner(), { ...options, input: task(), budget: budget() });
    if (kind === "loop")
      chain = chain.loop(node, task(), inner(), {
        ...options,
        until: task(() => false),
        max: 2,
        budget: budget(),
      });
    if (kind === "parallel") {
      const join = random.pick(["all", "partial", quorum(1)]);
      chain = chain.parallel(
        node,
        { a: inner("a"), b: task() },
        { ...options, join, losers: "keep", budget: budget() },
      );
    }
    if (kind === "effect") chain = chain.effect(node, task(), { ...options, of: "input" });
  }
  return chain.done(late(2), { evidence: late(2, () => true), retry: tries(2) });
}

function randomAgent(random, name, acts, budget) {
  const work = (acts ? writing : reading)(late(2), { retry: tries(2) });
  const size = { maxTurns: random.between(1, 2), maxOutputTokens: random.between(1, 2) };
  return agent(name, { ...size, ...accepted, tools: { work }, retry: tries(2), budget });
}

test("no run of a random workflow passes its worst case", async () => {
  const failures = new Random(0);
  const runtime = await open({ db: ":memory:", model: greedyModel(10, () => failures.chance(0.3)) });
  const reached = new Set();
  for (let seed = 1; seed <= Number(process.env.WORST_CASE_SEEDS ?? 30); seed++) {
    const flow = randomFlow(new Random(seed), "w", 1, true);
    const bounds = boundsOf(flow);
    for (const [measure, count] of Object.entries((await used(runtime, flow)).counts)) {
      expect(bounds[measure], `${measure}, seed ${seed}`).toBeLessThan(Infinity);
      expect(count, `${measure}, seed ${seed}`).toBeLessThanOrEqual(bounds[measure]);
      if (count > 0 && count === bounds[measure]) reached.add(measure.replace(/.*n\d$|.*sent$/, "sends"));
    }
  }
  // A bound that no run comes near would pass whatever it counted.
  expect([...reached]).toEqual(expect.arrayContaining(["attempts", "sends"]));
});

describe("a run on its worst path uses exactly the worst case", () => {
  const nthTime = (nth, atLast, before) => {
    let times = 0;
    return () => (++times >= nth ? atLast : before);
  };
  const twice = { retry: tries(2) };
  const size = { maxTurns: 2, maxOutputTokens: 3, contextTokens: 5000, retry: 1 };
  const paying = workflow("paying", { input: z.any() })
    .effect("paid", late(3), { of: "input", retry: tries(3) })
    .done(() => 1, { evidence: "caller" });
  let lookups = 0;
  const doubtful = {
    send: (_, { attempt }) => Promise.reject(new Error(`lost ${attempt}`)),
    lookup: () => ({ status: ++lookups % 3 === 0 ? "never" : "not_found" }),
  };

  test.each([
    [
      "retries, a handler and an acceptance check",
      workflow("w")
        .step("a", late(9), { retry: tries(3), onError: late(3), onTimeout: goto("done") })
        .done(late(2), { evidence: late(2, () => true), ...twice }),
      { attempts: 10 },
    ],
    [
      "returns that overlap",
      workflow("w")
        .step("a", late(2), twice)
        .step("b", () => 1)
        .validate("v", { of: "b", check: nthTime(3, true, false), rework: { to: "a", max: 2 } })
        .route("r", nthTime(4, "on", "back"), { back: goto("b", { max: 3 }), on: goto("pay") })
        .child("pay", paying)
        .done(() => 1, { ...accepted, retry: 1 }),
      { "paying/paid": 3 },
      -2,
    ],
    [
      "a loop over branches",
      workflow("w")
        .loop(
          "l",
          late(2),
          workflow("body")
            .parallel("p", { a: late(2), b: late(2) }, twice)
            .done(() => 1),
          {
            until: late(2, nthTime(3, true, false)),
            max: 3,
            ...twice,
          },
        )
        .done(() => 1),
      { attempts: 24 },
    ],
    [
      "look-ups",
      workflow("w")
        .effect("e", doubtful, { of: "input", retry: 1, onError: () => 1 })
        .done(() => 1, { ...accepted, retry: 1 }),
      { attempts: 8, e: 1 },
    ],
  ])("%s", async (_, flow, expected, unprepared = 0) => {
    const { counts, status } = await used(await open({ db: ":memory:" }), flow);
    const bounds = boundsOf(flow);
    expect(status).toBe("done");
    // Preparing an effect has its retries too, and nothing here can make it fail.
    expect(counts).toEqual({ ...bounds, attempts: bounds.attempts + unprepared });
    expect(bounds).toMatchObject(expected);
  });

  test.each([
    ["an agent", undefined, { modelCalls: 2, toolCalls: 6, tokens: 10_006, usd: 0.01006, "work/sent": 12 }],
    ["an agent with a budget of calls", { calls: 1 }, { modelCalls: 1, tokens: 5003, usd: 0.00503 }],
  ])("%s", async (_, budget, expected) => {
    const flow = agent("a", { ...size, ...accepted, budget, tools: { work: writing(late(2), twice) } });
    const { counts } = await used(await open({ db: ":memory:", model: greedyModel(5000) }), flow);
    expect(counts).toMatchObject(expected);
    expect(boundsOf(flow)).toMatchObject(expected);
  });
});

describe("budgets and maps", () => {
  const ask = generate("ask", { maxRepairs: 0, retry: 1, contextTokens: 900, maxOutputTokens: 100 });
  const mapping = (budget?, each?) =>
    workflow("w", { budget })
      .map("all", () => [1, 2, 3, 4, 5, 6], ask, { budget: each, join: "partial" })
      .done(() => 1);
  const unbounded = { most: Infinity, maps: ["all"] };

  test("a map is unbounded, even with a budget for each item, and is named", () => {
    for (const flow of [mapping(), mapping(undefined, { calls: 1 })]) {
      expect(worstCaseOf(flow.plan, price)).toMatchObject({
        attempts: unbounded,
        modelCalls: unbounded,
        usd: unbounded,
        toolCalls: { most: 0, maps: [] },
      });
    }
  });

  test("a budget above it bounds what is spent, and not what is attempted", async () => {
    const flow = mapping({ calls: 4 });
    const expected = { modelCalls: 4, tokens: 4000 };
    expect(boundsOf(flow)).toMatchObject({ ...expected, attempts: Infinity });
    const { counts } = await used(await open({ db: ":memory:", model: greedyModel(900) }), flow);
    expect(counts).toMatchObject(expected);
    expect(boundsOf(mapping({ tokens: 2500, usd: 1 }))).toMatchObject({
      tokens: 2500,
      usd: 1,
      modelCalls: Infinity,
    });
  });

  test("with no price, only a budget bounds dollars", () => {
    expect(worstCaseOf(ask.plan).usd).toEqual({ most: Infinity, maps: [] });
    expect(worstCaseOf(mapping({ usd: 2 }).plan).usd.most).toBe(2);
  });

  test("what a step reserves shows through the budgets around it", async () => {
    const spender = workflow("spender", { budget: { tokens: 700 } }).done(async (_, context) => {
      await context.reserve({ tokens: context.remaining().tokens });
    });
    const flow = workflow("w")
      .loop("l", () => 0, spender, {
        until: () => false,
        max: 3,
        budget: { tokens: 900, whenExhausted: "wait" },
      })
      .done(() => 1);
    const { tokens, withBudgets, raisable } = worstCaseOf(flow.plan);
    expect([tokens.most, withBudgets.tokens.most, raisable]).toEqual([0, 2100, ["l"]]);
    expect((await used(await open({ db: ":memory:" }), flow)).usage.tokens).toBe(2100);
  });

  test("an agent that is another's tool is paid for by calls too", () => {
    const helper = agent("helper", { tools: { pay: writing(() => 1) } });
    const tools = { helper: tool({ description: "Helps.", workflow: helper }) };
    const flow = agent("lead", { ...accepted, tools, budget: { calls: 10 } });
    expect(boundsOf(flow)).toMatchObject({ modelCalls: 10, toolCalls: 10, "pay/sent": 30 });
  });
});
