import fc from "fast-check";
import { agent, goto, quorum, signal, tool, workflow } from "keelson";
import { scriptedModel, testRuntime } from "keelson/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { describeCriticalPath } from "../../src/cli/critical-path-report.ts";
import { criticalPath } from "../../src/runtime/critical-path/critical-path.ts";
import { eventsOf } from "../support/scratch.ts";

const taking = (ms) =>
  workflow("job")
    .sleep("work", ms)
    .done(() => 1);
const item = workflow("item")
  .sleep("work", ({ input }) => input)
  .done(() => 1);
const mapOf = (lengths, options) =>
  workflow("w")
    .map("each", () => lengths, item, options)
    .done(() => 1);
const spent = ({ split }) => Object.fromEntries(Object.entries(split).filter(([, ms]) => ms !== 0));
const links = ({ chain }) => chain.map(({ task, kind, ms }) => `${task} ${kind} ${ms}`);
const slacks = ({ slack }) => Object.fromEntries(slack.map(({ task, slackMs }) => [task, slackMs]));

async function start(flow, options = {}) {
  const runtime = await testRuntime({ workflows: [flow], ...options });
  onTestFinished(() => runtime.close());
  void runtime.run(flow, null).catch(() => {});
  const explain = async (more = {}, id = "run_1") => {
    const path = await criticalPath(runtime, id, { now: runtime.clock.now(), ...more });
    let reached = 0;
    for (const { startMs, ms } of path.chain) {
      expect(startMs).toBe(reached);
      reached += ms;
    }
    expect([reached, Object.values(path.split).reduce((a, b) => a + b)]).toEqual([path.wallMs, path.wallMs]);
    return path;
  };
  await runtime.clock.advance(0);
  return { runtime, explain };
}

async function finish(flow, options = {}) {
  const started = await start(flow, options);
  await started.runtime.clock.advance("1h");
  return { ...started, path: await started.explain() };
}

/** A host whose journal is a real one, with `delayBefore(event)` milliseconds put in before each event. */
async function retimed(runtime, delayBefore, edit = (events) => events) {
  const events = edit(await eventsOf(runtime, "run_1"));
  let shift = 0;
  const moved = events.map((event) => {
    shift += delayBefore(event) || 0;
    return { ...event, at: event.at + shift };
  });
  return {
    summary: runtime.summary,
    plan: runtime.plan,
    async *trace() {
      yield* moved;
    },
  };
}

test("the last branch gates a join of all, and a faster one is capped by the next", async () => {
  const { path, explain } = await finish(
    workflow("w")
      .sleep("first", 1000)
      .parallel("all", { a: taking(10_000), b: taking(7000), c: taking(2000) })
      .done(() => 1),
  );
  expect(links(path)).toEqual(["first timer 1000", "all.a/work timer 10000"]);
  expect(path.gates).toEqual([{ join: "all", by: "last", branch: "all.a" }]);
  expect(slacks(path)).toEqual({ "all.b/work": 3000, "all.c/work": 8000 });
  expect(path.whatIf).toEqual([
    { faster: { "all.a/work": 2 }, wallMs: 8000, savedMs: 3000, atLeast: false },
    { faster: { first: 2 }, wallMs: 10_500, savedMs: 500, atLeast: false },
  ]);
  expect((await explain({ faster: { work: 4 } })).whatIf[0].wallMs).toBe(3500);
  expect(await explain({}, "run_1/all.b")).toMatchObject({ wallMs: 7000, slack: [] });
  await expect(explain({ faster: { nope: 2 } })).rejects.toThrow('No node "nope" took any time');
  await expect(explain({ faster: { first: 0.5 } })).rejects.toThrow("at least 1");
  await expect(explain({}, "run_1/nope")).rejects.toMatchObject({ code: "not_found" });
});

test("a quorum is gated by the branch that completes it, and a kept branch by the end", async () => {
  const flow = (losers) =>
    workflow("w")
      .parallel("two", { a: taking(1000), b: taking(4000), c: taking(9000) }, { join: quorum(2), losers })
      .sleep("after", 2000)
      .done(() => 1);
  const cancelled = await finish(flow("cancel"));
  expect(cancelled.path.gates).toEqual([{ join: "two", by: "quorum", branch: "two.b" }]);
  expect(slacks(cancelled.path)).toEqual({ "two.a/work": 3000, "two.c/work": null });
  expect((await cancelled.explain({ faster: { "two.c": 9 } })).whatIf).toMatchObject([
    { savedMs: 0, atLeast: true },
  ]);
  const kept = await finish(flow("keep"));
  expect([links(kept.path), kept.path.gates[0].by]).toEqual([["two.c/work timer 9000"], "kept"]);
  expect(slacks(kept.path)).toEqual({ after: 3000, "two.b/work": 3000, "two.a/work": 6000 });
  expect((await kept.explain({ faster: { "two.c": 3 } })).whatIf[0].wallMs).toBe(5000);
});

test("a deadline gates its join, however fast the branches that met it", async () => {
  const { path, explain } = await finish(
    workflow("w")
      .parallel("some", { a: taking(1000), b: taking(60_000) }, { join: "partial", within: 5000 })
      .done(() => 1),
  );
  expect([path.wallMs, path.gates]).toEqual([5000, [{ join: "some", by: "deadline", branch: "some.b" }]]);
  expect(slacks(path)).toEqual({ "some.a/work": 4000 });
  expect((await explain({ faster: { "some.a": 2 } })).whatIf[0].savedMs).toBe(0);
});

test("under a concurrency limit the chain goes through the branches that held the slot", async () => {
  const { path } = await finish(mapOf([1000, 4000, 2000, 6000], { concurrency: 2 }));
  expect(links(path)).toEqual(["each.0/work timer 1000", "each.2/work timer 2000", "each.3/work timer 6000"]);
  expect(path.gates[0].behind).toEqual({ concurrency: 2, branches: 2 });
  expect(slacks(path)).toEqual({ "each.1/work": 5000 });
});

test("a predicted time is that of a rerun, and using up a task's slack delays nothing", async () => {
  const lengths = fc.array(
    fc.integer({ min: 1, max: 40 }).map((n) => n * 200),
    { minLength: 3, maxLength: 6 },
  );
  const policy = fc.constantFrom(
    {},
    { join: "partial" },
    { join: quorum(2) },
    { join: quorum(2), losers: "keep" },
  );
  await fc.assert(
    fc.asyncProperty(lengths, policy, fc.integer({ min: 2, max: 4 }), async (ms, join, concurrency) => {
      const run = (change) => finish(mapOf(ms.map(change), { ...join, concurrency }));
      const indexOf = ({ task }) => Number(/\d+/.exec(task)[0]);
      const { path, explain } = await run((each) => each);
      const gate = indexOf(path.chain.at(-1));
      const [predicted] = (await explain({ faster: { [`each.${gate}`]: 2 } })).whatIf;
      const rerun = await run((each, index) => (index === gate ? each / 2 : each));
      expect(predicted.wallMs).toBe(rerun.path.wallMs);
      const loose = path.slack.findLast(({ slackMs }) => slackMs > 0);
      if (!loose) return;
      const slower = await run((each, index) => (index === indexOf(loose) ? each + loose.slackMs : each));
      expect(slower.path.wallMs).toBeLessThanOrEqual(path.wallMs);
    }),
    { seed: 5, numRuns: 12 },
  );
});

test("loops, rework and backoff are on the chain, and backoff is not made faster", async () => {
  let tries = 0;
  const { path, explain } = await finish(
    workflow("w")
      .loop("passes", () => 0, taking(500), { until: () => ++tries >= 2, max: 3 })
      .sleep("draft", 2000)
      .route("check", () => (++tries === 3 ? "again" : "ok"), {
        again: goto("draft", { max: 1 }),
        ok: () => 1,
      })
      .step(
        "flaky",
        (_, { attempt }) => {
          if (attempt === 1) throw Object.assign(new Error("busy"), { retryAfterMs: 700 });
        },
        { retry: 2 },
      )
      .done(() => 1),
  );
  expect(links(path)).toEqual([
    "passes.1/work timer 500",
    "passes.2/work timer 500",
    "draft timer 2000",
    "draft@2 timer 2000",
    "flaky timer 700",
  ]);
  expect((await explain({ faster: { draft: 2, passes: 5, flaky: 2 } })).whatIf[0].savedMs).toBe(2800);
});

test("an unfinished run is measured up to now, and an answer that no worker follows is a pick-up", async () => {
  const { runtime, explain } = await start(
    workflow("w")
      .wait("go", { go: signal() })
      .review("ok", { of: "input" })
      .done(() => 1),
  );
  await runtime.clock.advance(4000);
  await runtime.signal("run_1", "go");
  await runtime.clock.advance(6000);
  expect(await explain()).toMatchObject({ finished: false, wallMs: 10_000, split: { human: 10_000 } });
  const [review] = (await runtime.show("run_1")).waiting;
  await runtime.restart({ adopt: false });
  await runtime.approve(review.id, { digest: review.digest });
  await runtime.clock.advance(30_000);
  await runtime.resume("run_1");
  expect((await explain()).chain).toMatchObject([
    { task: "go", ms: 4000, cause: "a signal" },
    { task: "ok", ms: 6000, cause: "a review" },
    { kind: "pickup", ms: 30_000, cause: "no worker took it up after the answer" },
  ]);
});

test("a dead worker and a timer that no worker saw are pick-ups with their causes", async () => {
  let calls = 0;
  const { runtime, explain } = await start(
    workflow("w")
      .step("hangs", () => (calls++ === 0 ? new Promise(() => {}) : 1))
      .sleep("nap", 1000)
      .done(() => 1),
    { patience: 0 },
  );
  for (const awayMs of [5000, 9000]) {
    await runtime.restart({ adopt: false });
    await runtime.clock.advance(awayMs);
    void runtime.resume("run_1").catch(() => {});
    await runtime.clock.advance(0);
  }
  expect((await explain()).chain).toMatchObject([
    { task: "hangs", kind: "pickup", ms: 5000, cause: "the worker that had it died or stalled" },
    { task: "nap", kind: "timer", ms: 1000 },
    { task: "nap", kind: "pickup", ms: 8000, cause: "no worker took it up when its time came" },
  ]);
});

test("an agent's time is split into model, tool and runtime, apart from steps and resources", async () => {
  const look = tool({ description: "Looks.", input: z.object({}), kind: "read", execute: () => "seen" });
  const { runtime } = await finish(
    workflow("w")
      .step("own", () => "Go")
      .child("ask", agent("helper", { instructions: "Help.", tools: { look } }), { input: ({ own }) => own })
      .effect("sent", { send: () => 1, resource: "account" }, { of: "own" })
      .done(() => 1, { evidence: () => true }),
    { model: scriptedModel([{ toolCalls: [{ tool: "look", input: {} }] }, "Done"]) },
  );
  let node = "";
  const host = await retimed(runtime, (event) => {
    if (event.type === "node.entered") node = event.node;
    if (event.type === "budget.reserved" && event.call) return 3;
    if (event.type === "effect.acquired") return 40;
    return event.type === "attempt.succeeded" && { own: 7, reply: 2000, output: 500 }[node];
  });
  expect(spent(await criticalPath(host, "run_1"))).toEqual({
    step: 7,
    runtime: 6,
    model: 4000,
    tool: 500,
    queue: 40,
  });
});

test("a clock that steps back makes no time negative", async () => {
  const { runtime } = await finish(taking(1000));
  const host = await retimed(runtime, ({ type }) => type === "attempt.succeeded" && -5000);
  expect(spent(await criticalPath(host, "run_1"))).toEqual({ timer: 1000 });
});

test("a run of 10,000 branches has a short report", async () => {
  const { runtime } = await finish(
    workflow("w")
      .map(
        "each",
        () => [0],
        () => 1,
        { concurrency: 2 },
      )
      .done(() => 1),
  );
  // The real journal of one branch, repeated so that two are always running and one ends every 10 ms.
  const widen = (events) => {
    const branch = events.filter(({ scope }) => scope === "/each.0");
    const cut = branch.findIndex(({ type }) => type === "attempt.succeeded");
    const copy = (part, n) => part.map((event) => ({ ...event, scope: `/each.${n}`, branch: n }));
    const opening = (n) => (n < 10_000 ? copy(branch.slice(0, cut), n) : []);
    const middle = Array.from({ length: 10_000 }, (_, n) => [
      ...copy(branch.slice(cut), n),
      ...opening(n + 2),
    ]);
    const before = events.slice(0, events.indexOf(branch[0])).map((event) => ({ ...event, size: 10_000 }));
    return [
      before,
      opening(0),
      opening(1),
      ...middle,
      events.slice(events.indexOf(branch.at(-1)) + 1),
    ].flat();
  };
  const host = await retimed(
    runtime,
    ({ type, scope }) => type === "attempt.succeeded" && scope !== "" && 10,
    widen,
  );
  const path = await criticalPath(host, "run_1");
  expect([path.wallMs, path.chain.length, path.slack.length, path.whatIf[0].savedMs]).toEqual([
    100_000, 5000, 5000, 50_000,
  ]);
  const report = describeCriticalPath(path);
  expect(report).toContain("each (5000 times)");
  expect(report.split("\n").length).toBeLessThan(30);
});
