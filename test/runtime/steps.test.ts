import { goto, KeelsonError, workflow } from "keelson";
import * as v from "valibot";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { sum } from "../support/flows.ts";
import { eventsOf, eventually, gate, open, scratchDb } from "../support/scratch.ts";

const fail = (error) => () => {
  throw error;
};

describe("runs", () => {
  test("a chain gives its output", async () => {
    const runtime = await open({ workflows: [sum] });
    expect(await runtime.run(sum, 1)).toMatchObject({
      status: "done",
      output: 3,
      error: undefined,
      waiting: [],
    });
  });

  test("a straight graph of 1,000 nodes needs no limit set", async () => {
    let builder = workflow("long").step("n0", () => 0);
    for (let n = 1; n < 1000; n++) builder = builder.step(`n${n}`, (scope) => scope[`n${n - 1}`] + 1);
    expect((await (await open()).run(builder.done(({ n999 }) => n999))).output).toBe(999);
  });

  test.each([
    ["zod", z.object({ n: z.number() })],
    ["valibot", v.object({ n: v.number() })],
  ])("%s checks input and output", async (_, schema) => {
    const runtime = await open();
    const checked = workflow("checked", { input: schema, output: schema }).done(({ input }) =>
      input.n ? input : {},
    );
    await expect(runtime.run(checked, { n: "1" })).rejects.toMatchObject({
      code: "invalid_input",
      message: expect.stringMatching(/n: /),
    });
    expect(await runtime.list()).toEqual([]);
    expect((await runtime.run(checked, { n: 1 })).output).toEqual({ n: 1 });
    expect(await runtime.run(checked, { n: 0 })).toMatchObject({
      status: "failed",
      error: { code: "invalid_output" },
    });
  });

  test("a child's input goes through its schema once", async () => {
    const child = workflow("child", { input: z.string().transform((text) => text.length) }).done(
      ({ input }) => input,
    );
    const parent = workflow("parent")
      .child("length", child)
      .done(({ length }) => length);
    const runtime = await open();
    expect((await runtime.run(child, "four")).output).toBe(4);
    expect((await runtime.run(parent, "four")).output).toBe(4);
    expect((await runtime.run(parent, 4)).error).toMatchObject({
      code: "invalid_input",
      node: "length/input",
    });
  });

  test("an ending never changes", async () => {
    const runtime = await open();
    const result = await runtime.run(sum, 1);
    await expect(runtime.cancel(result.id)).rejects.toMatchObject({ code: "not_open" });
    expect(await runtime.resume(result.id)).toEqual(result);
  });
});

describe("failures", () => {
  test("an error keeps its name, message, own fields and cause", async () => {
    class PaymentError extends Error {
      name = "PaymentError";
      code = 402;
      socket = new (class Socket {})();
    }
    const cause = Object.assign(new TypeError("no card"), { field: "card" });
    const flow = workflow("flow")
      .step("pay", fail(new PaymentError("declined", { cause })))
      .done(() => 1);
    expect((await (await open()).run(flow)).error).toEqual({
      name: "PaymentError",
      message: "declined",
      node: "pay",
      code: 402,
      socket: "[Socket that cannot be stored]",
      cause: { name: "TypeError", message: "no card", field: "card" },
    });
  });

  test.each([["text"], [undefined], [null], [{ status: 5 }], [Object.create(null)]])(
    "throwing %j fails the run",
    async (thrown) => {
      const flow = workflow("flow")
        .step("a", fail(thrown))
        .done(() => 1);
      expect(await (await open()).run(flow)).toMatchObject({
        status: "failed",
        error: { name: "Error", node: "a" },
      });
    },
  );

  test("retries back off by the factor, up to the cap", async () => {
    const runtime = await open();
    const retry = { attempts: 4, delay: 20, factor: 3, maxDelay: 100 };
    const flow = workflow("flow")
      .step("a", (_, { attempt }) => (attempt < 4 ? fail(new Error("not yet"))() : attempt), { retry })
      .done(({ a }) => a);
    const { id, output } = await runtime.run(flow);
    expect(output).toBe(4);
    const planned = (await eventsOf(runtime, id, "task.scheduled")).map(
      ({ notBefore, at }) => notBefore - at,
    );
    expect(planned).toHaveLength(3);
    for (const [index, least] of [20, 60, 100].entries()) {
      expect(planned[index]).toBeGreaterThanOrEqual(least);
      expect(planned[index]).toBeLessThanOrEqual(least * 1.25);
    }
  });

  test.each([
    ["the error says not to", Object.assign(new Error("x"), { retryable: false }), undefined],
    ["the policy says not to", new Error("x"), () => false],
  ])("there is no retry when %s", async (_, error, when) => {
    const step = vi.fn(fail(error));
    await (await open()).run(
      workflow("flow")
        .step("a", step, { retry: { attempts: 3, when } })
        .done(() => 1),
    );
    expect(step).toHaveBeenCalledOnce();
  });

  test("a long backoff holds no worker, and survives a restart", async () => {
    const db = scratchDb();
    const flow = workflow("flow")
      .step("a", fail(Object.assign(new Error("busy"), { retryAfterMs: 3_600_000 })), { retry: 2 })
      .done(() => 1);
    const runtime = await open({ db });
    const id = await runtime.start(flow);
    await eventually(async () =>
      expect(await runtime.summary(id)).toMatchObject({ status: "running", attended: false }),
    );
    await open({ db, workflows: [flow] });
    expect(await eventsOf(runtime, id, "attempt.started")).toHaveLength(1);
  });

  test("a timeout aborts the attempt and takes its own route", async () => {
    const seen = gate();
    const flow = workflow("flow")
      .step("a", (_, { signal }) => seen.open(signal) || new Promise(() => {}), {
        timeout: 10,
        onTimeout: () => "late",
        onError: () => "broken",
      })
      .done(({ a }) => a);
    expect((await (await open()).run(flow)).output).toBe("late");
    expect((await seen).reason).toBeInstanceOf(KeelsonError);
  });

  test("an error route may be a function, a workflow or a later node", async () => {
    const runtime = await open();
    const through = async (onError) => {
      const flow = workflow("flow")
        .step("a", fail(new Error("boom")), { onError })
        .step("b", () => "b")
        .step("c", () => "c");
      return (
        await runtime.run(
          flow.done((scope) => ({ ...scope })),
          "in",
        )
      ).output;
    };
    expect(await through((error, { input }) => error.message + input)).toEqual({
      input: "in",
      a: "boomin",
      b: "b",
      c: "c",
    });
    expect((await through(workflow("mend").done(({ input }) => input.node))).a).toBe("a");
    expect(await through(goto("c"))).toEqual({ input: "in", c: "c" });
  });

  test("a handler that fails ends the run with its own error", async () => {
    const flow = workflow("flow")
      .step("a", fail(new Error("first")), { onError: fail(new Error("second")) })
      .done(() => 1);
    expect((await (await open()).run(flow)).error).toMatchObject({ message: "second", node: "a:error" });
  });

  test("a value that cannot be stored fails once, naming its path", async () => {
    const step = vi.fn(() => ({ rows: [{ save() {} }] }));
    const { error } = await (await open()).run(
      workflow("flow")
        .step("load", step, { retry: 5 })
        .done(() => 1),
    );
    expect(error).toMatchObject({ code: "unstorable", path: "load.rows[0].save" });
    expect(step).toHaveBeenCalledOnce();
  });

  test("a later node cannot change an earlier one's value", async () => {
    const runtime = await open();
    const changes = [
      ({ a }) => a.list.push(2),
      ({ a }) => a.map.set(1, 1),
      ({ a }) => a.date.setFullYear(1),
      (scope) => Object.assign(scope, { a: 1 }),
    ];
    for (const change of changes) {
      const flow = workflow("flow")
        .step("a", () => ({ list: [1], map: new Map(), date: new Date() }))
        .step("b", change);
      expect((await runtime.run(flow.done(() => 1))).error.name).toBe("TypeError");
    }
  });
});

describe("routes and loops", () => {
  test("a route back spends its allowance", async () => {
    const step = vi.fn((_, { rework }) => rework?.round ?? 0);
    const flow = workflow("flow")
      .step("try", step)
      .route("judge", ({ input, try: round }) => (round === input ? "ok" : "again"), {
        ok: () => "ok",
        again: goto("try", { max: 2 }),
      })
      .done((scope) => scope.try);
    const runtime = await open();
    expect((await runtime.run(flow, 2)).output).toBe(2);
    expect(await runtime.run(flow, 3)).toMatchObject({
      status: "exhausted",
      error: { code: "allowance_exhausted" },
    });
    expect(step).toHaveBeenCalledTimes(6);
  });
});
