import { setTimeout as sleep } from "node:timers/promises";
import { generateText } from "ai";
import { agent, generate, invariantsOf, workflow } from "keelson";
import { scriptedModel, testRuntime } from "keelson/testing";
import { expect, onTestFinished, test } from "vitest";
import { approveFirst, eventsOf, gate, untilAborted } from "../support/scratch.ts";

const HOUR = 3_600_000;
const START = Date.UTC(2030, 0, 1);

async function open(options?) {
  const runtime = await testRuntime(options);
  onTestFinished(() => runtime.close({ grace: 0 }));
  return runtime;
}

const flaky = (_, { attempt }) => {
  if (attempt < 3) throw new Error("Not yet");
  return attempt;
};
const hourly = { attempts: 3, delay: "1h", factor: 1, maxDelay: "1h" };
const retried = workflow("retried")
  .step("call", flaky, { retry: hourly })
  .done(({ call }) => call);
const reviewed = (expires, onTimeout?) =>
  workflow("reviewed")
    .step("draft", () => "text")
    .review("editor", { of: "draft", expires, onTimeout })
    .done(({ draft }) => draft);

test("backoff is skipped, and two runtimes write the same journal", async () => {
  const journals = [];
  for (const runtime of [await open(), await open()]) {
    expect(await runtime.run(retried, null)).toMatchObject({ id: "run_1", output: 3 });
    expect(runtime.clock.now() - START).toBeGreaterThanOrEqual(2 * HOUR);
    expect(runtime.clock.now() - START).toBeLessThanOrEqual(2.5 * HOUR);
    journals.push((await eventsOf(runtime, "run_1")).map(({ type, at }) => [type, at]));
  }
  expect(journals[0]).toEqual(journals[1]);
});

test("look-up delays are skipped, and an effect that stays unknown waits for a person", async () => {
  const send = () => Promise.reject(new Error("No response"));
  const flow = workflow("pay")
    .effect("paid", { send, lookup: () => ({ status: "not_found" }) }, { of: "input", requires: [] })
    .done(() => 1, { evidence: () => true });
  const runtime = await open();
  expect((await runtime.run(flow, 5)).waiting).toMatchObject([{ kind: "effect", lookups: 3 }]);
  expect(runtime.clock.now() - START).toBe(1000);
});

test("waits for a rate limit are skipped, between attempts and within one", async () => {
  const model = { model: scriptedModel(() => "ok"), rateLimit: { requestsPerMinute: 1 } };
  const thrice = async (_, { model }) => {
    for (const prompt of "abc") await generateText({ model, prompt });
  };
  const flow = workflow("paced", { budget: { usd: 1 } })
    .step("thrice", thrice, { idleTimeout: "5s" })
    .child("once", generate("once"))
    .done(({ once }) => once);
  const runtime = await open({ model });
  expect(await runtime.run(flow, "Hi")).toMatchObject({ output: "ok", usage: { calls: 4 } });
  expect(runtime.clock.now() - START).toBe(180_000);
});

test("an agent's own scripted model has a price", async () => {
  const model = scriptedModel([{ text: "ok", usage: { input: 600, output: 400 } }]);
  const result = await (await open()).run(agent("own", { model, budget: { usd: 1 } }), "Hi");
  expect(result.usage.usd).toBe(0.001);
});

test("real I/O is not timed out by a sibling's backoff, and a sibling that waits for the retry is not stuck", async () => {
  const slow = workflow("slow")
    .step("io", () => sleep(40, "read"), { timeout: "1s" })
    .done(({ io }) => io);
  const opened = gate();
  const opener = workflow("opener")
    .child("first", retried)
    .done(() => opened.open("opened"));
  const flow = workflow("all")
    .parallel("all", { slow, opener, waiter: () => opened })
    .done(({ all }) => all.results);
  expect((await (await open()).run(flow, null)).output).toMatchObject({ slow: "read", waiter: "opened" });
});

test("a review expires only when the clock is advanced past it, and a century is one jump", async () => {
  const runtime = await open();
  const { id } = await runtime.run(reviewed("3d"), null);
  await runtime.clock.advance(72 * HOUR - 1);
  expect((await runtime.show(id)).status).toBe("waiting");
  await runtime.clock.advance("36500d");
  expect((await runtime.show(id)).error?.code).toBe("review_expired");
  expect((await eventsOf(runtime, id, "review.closed"))[0].at).toBe(START + 72 * HOUR);
  expect(runtime.clock.now()).toBe(START + 36_503 * 24 * HOUR - 1);
});

test("real I/O that an advance sets off is waited for", async () => {
  const flow = workflow("late")
    .child("first", reviewed("1d"), { onDeny: () => "unanswered" })
    .step("io", () => sleep(40, "read"), { timeout: "1s" })
    .done(({ io }) => io);
  const runtime = await open({ patience: "1m" });
  const { id } = await runtime.run(flow, null);
  await runtime.clock.advance("365d");
  expect((await runtime.show(id)).output).toBe("read");
});

test("timeouts and deadlines pass on advance, and a lease never does", async () => {
  const hang = (_, { signal }) => untilAborted(signal);
  const flow = (options, budget?) =>
    workflow("hangs", { budget })
      .step("hang", hang, options)
      .done(() => 1);
  const runtime = await open({ patience: 0 });
  const timed = runtime.run(flow({ timeout: "400d" }), null);
  const bounded = runtime.run(flow({}, { time: "500d" }), null);
  await runtime.clock.advance("365d");
  expect(await runtime.list({ status: "running" })).toMatchObject([{ attended: true }, { attended: true }]);
  await runtime.clock.advance("365d");
  expect([(await timed).error?.code, (await bounded).error?.code]).toEqual(["timeout", "time_exhausted"]);
  expect(await eventsOf(runtime, "run_1", "attempt.lost")).toEqual([]);
});

test("a deadline inside a backoff ends the run when it would have", async () => {
  const flow = workflow("bounded", { budget: { time: "10m" } })
    .child("inner", retried)
    .done(() => 1);
  const runtime = await open();
  expect((await runtime.run(flow, null)).error?.code).toBe("time_exhausted");
  expect(runtime.clock.now() - START).toBe(600_000);
});

test("a restart loses the attempt under way, keeps the rest, and sends nothing twice", async () => {
  const [sending, sent] = [gate(), []];
  let closed = 0;
  const pay = {
    send: async (amount, { signal, pooled }) => {
      pooled(pay, () => ({ close: () => closed++ }));
      sending.open(sent.push(amount));
      await untilAborted(signal).catch(() => {});
      return "an answer that no one is alive to hear";
    },
    lookup: () => ({ status: "found", value: "found" }),
  };
  const flow = workflow("pay")
    .effect("paid", pay, { of: "input", requires: [] })
    .done(({ paid }) => paid.value, { evidence: () => true });
  const runtime = await open();
  const running = runtime.run(flow, 5);
  await sending;
  await runtime.restart();
  await expect(running).rejects.toThrow("closed or restarted");
  expect((await runtime.resume("run_1")).output).toBe("found");
  expect([sent, closed]).toEqual([[5], 1]);
  expect(await eventsOf(runtime, "run_1", "attempt.lost")).toHaveLength(1);
});

test("a restart may bring other code", async () => {
  const runtime = await open();
  const waiting = await runtime.run(reviewed("3d"), null);
  const changed = workflow("reviewed").done(() => 1);
  await runtime.restart({ workflows: [changed] });
  expect((await approveFirst(runtime, waiting)).waiting).toMatchObject([{ kind: "version" }]);
});

test("close throws on a broken invariant, and on a failure that no one heard", async () => {
  const invariants = invariantsOf(retried, ({ atMost, failed }) => ({ steady: atMost(1, failed("call")) }));
  const runtime = await testRuntime({ invariants });
  await runtime.run(retried, null);
  await expect(runtime.close()).rejects.toThrow('run_1/call breaks "steady"');
  await expect(runtime.run(retried, null)).rejects.toMatchObject({ code: "runtime_closed" });
  await expect(runtime.clock.advance(1)).rejects.toMatchObject({ code: "runtime_closed" });

  const deaf = await testRuntime({ onEvent: () => expect.unreachable("in a listener") });
  await deaf.run(retried, null);
  await expect(deaf.close()).rejects.toThrow("in a listener");
});

test("bad options are named", async () => {
  await expect(testRuntime({ db: "x.db" })).rejects.toThrow('"db" is not one of the options');
  await expect(testRuntime({ model: "nonsense" })).rejects.toThrow("is not a model");
  const { clock } = await open();
  await expect(clock.advance("3 weeks")).rejects.toThrow("a duration such as");
  await expect(clock.advance()).rejects.toThrow("advance needs a time");
});
