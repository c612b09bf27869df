import { workflow } from "keelson";
import { expect, test, vi } from "vitest";
import { open, untilAborted } from "../support/scratch.ts";

const spend =
  (tokens, used = tokens) =>
  async (_, { reserve }) =>
    (await reserve({ tokens })).settle({ tokens: used });

test("a reservation that does not fit ends the run before the work, with no retry", async () => {
  const work = vi.fn();
  const step = vi.fn(async (_, { reserve }) => work(await reserve({ usd: 0.08 })));
  const flow = workflow("flow", { budget: { usd: 0.07 } })
    .step("a", step, { retry: 3 })
    .done(() => 1);
  expect(await (await open()).run(flow)).toMatchObject({
    status: "exhausted",
    error: { message: expect.stringContaining("needs $0.08 and has $0.07") },
  });
  expect(step).toHaveBeenCalledOnce();
  expect(work).not.toHaveBeenCalled();
});

test("a child spends from its parent, and hands back what it leaves", async () => {
  const child = workflow("child")
    .step("a", spend(300, 100))
    .done((_, { remaining }) => remaining().tokens);
  const flow = workflow("flow", { budget: { tokens: 1000 } })
    .child("inner", child, { budget: { tokens: 400 } })
    .done(({ inner }, { remaining }) => [inner, remaining().tokens]);
  const runtime = await open();
  const { id, output, usage } = await runtime.run(flow);
  expect(output).toEqual([300, 900]);
  expect([usage.tokens, (await runtime.show(`${id}/inner`)).usage.tokens]).toEqual([100, 100]);
});

test("a child with no limit of its own is still held to its parent's", async () => {
  const flow = workflow("flow", { budget: { calls: 2 } })
    .map(
      "all",
      () => [1, 2, 3],
      async (_, __, { reserve }) => void (await reserve({ calls: 1 })),
      { join: "partial" },
    )
    .done(({ all }) => all.branches.map(({ status }) => status));
  expect((await (await open()).run(flow)).output).toEqual(["done", "done", "exhausted"]);
});

test("failed attempts and rework refund nothing", async () => {
  const flow = workflow("flow", { budget: { tokens: 250 } })
    .step("a", spend(100))
    .validate("never", { of: "a", check: () => false, rework: { to: "a", max: 10 } })
    .done(() => 1);
  const runtime = await open();
  expect(await runtime.run(flow)).toMatchObject({
    status: "exhausted",
    error: { code: "budget_exhausted" },
    usage: { tokens: 200 },
  });
  const failing = async (_, { reserve }) =>
    Promise.reject(await reserve({ tokens: 7 }).then(() => new Error("x")));
  expect(
    (
      await runtime.run(
        workflow("f")
          .step("a", failing, { retry: { attempts: 3, delay: 1 } })
          .done(() => 1),
      )
    ).usage.tokens,
  ).toBe(21);
});

test("a time budget stops everything beneath it", async () => {
  const child = workflow("child")
    .step("wait", (_, { signal }) => untilAborted(signal))
    .done(() => 1);
  const runtime = await open();
  const whole = workflow("flow", { budget: { time: 20 } })
    .child("inner", child)
    .done(() => 1);
  expect(await runtime.run(whole)).toMatchObject({ status: "exhausted", error: { code: "time_exhausted" } });
  const part = workflow("flow")
    .child("inner", child, { budget: { time: 20 }, onExhausted: () => "gave up" })
    .done(({ inner }) => inner);
  expect((await runtime.run(part)).output).toBe("gave up");
});

test("past the room for stored bytes, a value ends the run and an artifact is marked as truncated", async () => {
  const runtime = await open();
  const big = workflow("flow", { budget: { bytes: 1000 } })
    .step("a", () => "x".repeat(2000))
    .done(() => 1);
  expect((await runtime.run(big)).status).toBe("exhausted");
  let artifact: unknown;
  const streaming = workflow("flow", { budget: { bytes: 300_000 } }).done(async (_, { store }) => {
    artifact = await store("x".repeat(1e6));
  });
  await runtime.run(streaming);
  expect(artifact).toMatchObject({ truncated: true });
  expect(artifact.bytes).toBeLessThanOrEqual(300_000);
  expect((await runtime.read(artifact)).length).toBe(artifact.bytes);
});

const waits = (limits) => ({ budget: { ...limits, whenExhausted: "wait" } });

test("many branches wait on one budget, and a raise that is repeated adds nothing", async () => {
  const flow = workflow("flow", waits({ tokens: 100 }))
    .map(
      "all",
      () => [1, 2, 3],
      (_, scope, context) => spend(100)(scope, context),
    )
    .done((_, { remaining }) => remaining().tokens);
  const runtime = await open();
  const { id, waiting } = await runtime.run(flow);
  expect(waiting).toMatchObject([{ id: `${id}/budget:1`, kind: "budget", spent: { tokens: 100 } }]);
  await expect(runtime.raise(waiting[0].id, { usd: 1 })).rejects.toThrow(/no limit on usd/);
  for (const recorded of [true, false])
    expect(await runtime.raise(waiting[0].id, { tokens: 100 })).toMatchObject({ recorded });
  await expect(runtime.raise(waiting[0].id, { tokens: 5 })).rejects.toMatchObject({
    code: "already_answered",
  });
  const again = await runtime.resume(id);
  await runtime.raise(again.waiting[0].id, { tokens: 150 });
  expect((await runtime.resume(id)).output).toBe(50);
});

test("a raise of a budget that no longer waits is told so, and one that never waited is not found", async () => {
  const flow = workflow("flow", waits({ tokens: 100 }))
    .step("a", spend(500))
    .done(() => 1);
  const runtime = await open();
  const { id, waiting } = await runtime.run(flow);
  await runtime.raise(waiting[0].id, { tokens: 100 });
  const [again] = (await runtime.resume(id)).waiting;
  await runtime.cancel(id);
  await expect(runtime.raise(again.id, { tokens: 500 })).rejects.toMatchObject({ code: "not_open" });
  await expect(runtime.raise(`${id}/budget:3`, { tokens: 500 })).rejects.toMatchObject({ code: "not_found" });
});

test("so is a second raise for a child that the first was too small to admit", async () => {
  const child = workflow("child", { budget: { tokens: 300 } }).done(() => 1);
  const flow = workflow("flow", waits({ tokens: 100 }))
    .child("inner", child)
    .done(() => 1);
  const runtime = await open();
  const { id, waiting } = await runtime.run(flow);
  await runtime.raise(waiting[0].id, { tokens: 100 });
  const [again] = (await runtime.resume(id)).waiting;
  await runtime.cancel(id);
  await expect(runtime.raise(again.id, { tokens: 100 })).rejects.toMatchObject({ code: "not_open" });
});

test("a child waits to be admitted, and raising its own budget widens those above only by what they lack", async () => {
  const child = workflow("child", waits({ tokens: 300 }))
    .step("a", spend(500))
    .done(() => 1);
  const flow = workflow("flow", waits({ tokens: 200 }))
    .child("inner", child)
    .done((_, { remaining }) => remaining().tokens);
  const runtime = await open();
  const { id, waiting } = await runtime.run(flow);
  await runtime.raise(waiting[0].id, { tokens: 150 });
  const inner = await runtime.resume(id);
  expect(inner.waiting).toMatchObject([{ id: `${id}/inner/budget:1` }]);
  await runtime.raise(inner.waiting[0].id, { tokens: 250 });
  expect((await runtime.resume(id)).output).toBe(50);
});

test("a time budget that waits lets running work finish, starts no more, and can be raised or cancelled", async () => {
  const flow = workflow("flow", waits({ time: 200 }))
    .step("a", () => new Promise((resolve) => setTimeout(resolve, 250, "kept")))
    .done(({ a }) => a);
  const runtime = await open();
  const [raised, cancelled] = await Promise.all([runtime.run(flow), runtime.run(flow)]);
  await runtime.raise(raised.waiting[0].id, { time: "1h" });
  await runtime.cancel(cancelled.id);
  expect([(await runtime.resume(raised.id)).output, (await runtime.resume(cancelled.id)).status]).toEqual([
    "kept",
    "cancelled",
  ]);
});
