import { signal, workflow } from "keelson";
import { explore, record, replay, testRuntime } from "keelson/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { eventsOf, open, scratchDb } from "../support/scratch.ts";

async function timed(...workflows) {
  const runtime = await testRuntime({ workflows });
  onTestFinished(() => runtime.close());
  return runtime;
}

describe("a signal", () => {
  test("that is misspelled, misaddressed or of the wrong form is refused, and the run still waits", async () => {
    const flow = workflow("order")
      .wait("paid", { payment: signal(z.object({ cents: z.coerce.number() })) })
      .done(({ paid }) => [paid.value, paid.by]);
    const db = scratchDb();
    const runtime = await open({ db });
    const { id } = await runtime.run(flow, undefined);
    await expect(runtime.signal(id, "paymnt")).rejects.toThrow("Its signals: payment.");
    await expect(runtime.signal(`${id}/nowhere.1`, "payment", { cents: 1 })).rejects.toMatchObject({
      code: "not_found",
    });
    await expect(runtime.signal(id, "payment", { cents: "many" })).rejects.toMatchObject({
      code: "invalid_input",
    });
    await expect((await open({ db })).signal(id, "payment", { cents: 1 })).rejects.toMatchObject({
      code: "workflow_missing",
    });
    await runtime.signal(id, "payment", { cents: "12" }, { by: "bank" });
    expect((await runtime.resume(id)).output).toEqual([{ cents: 12 }, "bank"]);
  });

  test("goes to the branch that it names, even one that has not begun", async () => {
    const item = workflow("item")
      .wait("got", { go: signal() })
      .done(({ got }) => got.value);
    const flow = workflow("items")
      .map("all", () => [0, 1, 2], item, { concurrency: 2 })
      .done(({ all }) => all.results);
    const runtime = await open();
    const { id, waiting } = await runtime.run(flow, undefined);
    await runtime.signal(`${id}/all.2`, "go", "c");
    await runtime.signal(waiting[1].id, "go", "b");
    await runtime.signal(id, "go", "a");
    expect((await runtime.resume(id)).output).toEqual(["a", "b", "c"]);
  });

  test("has one schema in a workflow", () => {
    const flow = workflow("w")
      .wait("a", { go: signal(z.string()) })
      .wait("b", { go: signal() });
    expect(() => flow.done(() => 0)).toThrow('give the signal "go" different schemas');
    expect(() => workflow("w").wait("a", {})).toThrow("at least one signal or timer");
    expect(() => workflow("w").sleep("a", "soon")).toThrow("a duration such as");
  });
});

describe("waiting for the first of two signals or a timer", () => {
  const race = workflow("race")
    .wait("first", { yes: signal(), no: signal(), late: "3d" })
    .wait("then", { yes: signal(), no: signal(), later: "30d" })
    .done(({ first, then }) => [first.name, then.name]);

  test("withdraws the losers, keeps a loser's signal for the next wait, and has the same winner after a restart", async () => {
    const runtime = await timed(race);
    const { id, waiting } = await runtime.run(race, undefined);
    expect(waiting[0].until).toBe(runtime.clock.now() + 3 * 86_400_000);
    await runtime.signal(id, "no");
    await runtime.restart();
    await runtime.clock.advance("4d");
    await runtime.signal(id, "yes");
    await runtime.restart();
    expect((await runtime.resume(id)).output).toEqual(["no", "yes"]);
    expect(await eventsOf(runtime, id, "wait.rang")).toEqual([]);
  });
});

test("waiting for all needs each signal and the timer, and its deadline is a timeout that uses no signal up", async () => {
  const flow = workflow("both")
    .wait(
      "both",
      { a: signal(), b: signal(), rest: "1h" },
      { for: "all", within: "1d", onTimeout: () => "gave up" },
    )
    .wait("left", { a: signal(), none: 0 })
    .done(({ both, left }) => [both, left.name]);
  const runtime = await timed(flow);
  const [met, missed] = [await runtime.run(flow, 1), await runtime.run(flow, 2)];
  const due = runtime.clock.now() + 3_600_000;
  for (const { id } of [met, missed]) await runtime.signal(id, "a", 1);
  expect((await runtime.show(met.id)).waiting).toMatchObject([{ signals: ["b"] }]);
  await runtime.signal(met.id, "b", 2);
  expect((await runtime.resume(met.id)).status).toBe("waiting");
  await runtime.clock.advance("2d");
  expect((await runtime.show(met.id)).output).toEqual([{ a: 1, b: 2, rest: due }, "none"]);
  expect((await runtime.show(missed.id)).output).toEqual(["gave up", "a"]);
});

describe("a sleep", () => {
  const nap = workflow("nap")
    .sleep("rested", ({ input }) => input)
    .done(({ rested }) => rested.until);

  test("lasts across restarts to the time that was first worked out, and holds no worker", async () => {
    const runtime = await timed(nap);
    const start = runtime.clock.now();
    const [long, dated, past] = [
      await runtime.start(nap, "90d"),
      await runtime.start(nap, new Date(start + 60_000)),
      await runtime.start(nap, new Date(0)),
    ];
    await runtime.clock.advance("89d");
    await runtime.restart();
    expect(await runtime.summary(long)).toMatchObject({ status: "running", attended: false });
    await runtime.clock.advance("1d");
    const outputs = await Promise.all([long, dated, past].map(async (id) => (await runtime.show(id)).output));
    expect(outputs).toEqual([start + 90 * 86_400_000, start + 60_000, 0]);
  });

  test("is waited out by run(), is cancelled at once, and fails clearly for a time that is none", async () => {
    const runtime = await open();
    expect((await runtime.run(nap, 20)).status).toBe("done");
    const id = await runtime.start(nap, "1d");
    await runtime.cancel(id);
    expect((await runtime.resume(id)).status).toBe("cancelled");
    expect((await runtime.run(nap, new Date("never"))).error.message).toContain("a duration such as");
  });
});

test("the explorer sends each signal, with each value, and lets each time pass", async () => {
  const flow = workflow("quote")
    .sleep("cooled", "1h")
    .wait("reply", {
      accepted: signal(z.object({ plan: z.enum(["basic", "plus"]) })),
      refused: signal(),
      silence: "7d",
    })
    .route("next", ({ reply }) => (reply.name === "accepted" ? reply.value.plan : reply.name), {
      basic: () => 1,
      plus: () => 2,
      refused: () => 3,
    })
    .done(({ next }) => next);
  const { findings, coverage } = await explore(flow, { samples: 0 });
  expect(findings).toMatchObject([
    { rule: "code-trips", counterexample: { surprises: [{ what: "no signal comes in time" }] } },
  ]);
  expect(coverage.edges.missed).toEqual([]);
});

test("a recorded run is replayed with its signals and its silences", async () => {
  const quote = (scale) =>
    workflow("quote")
      .sleep("cooled", "1h")
      .wait("offer", { bid: signal(), silence: "1d" })
      .wait("better", { bid: signal(), silence: "1d" })
      .done(({ offer, better }) => [offer.value * scale, better.name]);
  const runtime = await timed();
  const id = await runtime.start(quote(1), undefined);
  await runtime.signal(id, "bid", 7);
  await runtime.clock.advance("3d");
  const recording = await record(runtime, id);
  expect((await replay(quote(1), recording)).output).toEqual([7, "silence"]);
  await expect(replay(quote(2), recording)).rejects.toThrow("departs from its recording");
});

test("a mailbox runs on the test runtime, and its retries wait for the clock", async () => {
  let tries = 0;
  const flaky = workflow("flaky").done(() => (++tries < 2 ? Promise.reject(new Error("Down.")) : "up"));
  const runtime = await testRuntime({
    mailboxes: { box: { workflow: flaky, attempts: 2, retryDelay: "1h" } },
  });
  await runtime.work();
  const { id } = await runtime.submit("box", 0);
  await runtime.clock.advance("59m");
  expect(tries).toBe(1);
  await runtime.clock.advance("1m");
  expect((await runtime.show(id)).output).toBe("up");
  await runtime.close();
});
