import { goto, workflow } from "keelson";
import { expect, test, vi } from "vitest";
import { sum } from "../support/flows.ts";
import { eventsOf, eventually, gate, untilAborted } from "../support/scratch.ts";
import { onEveryHost } from "./hosts.ts";

onEveryHost("a run", ({ open, newPlace }) => {
  test("a search finds a part of an id, a workflow or a key, and takes every character as itself", async () => {
    const runtime = await open(newPlace());
    const keys = ["Order-100%", "order_1", "a\\b"];
    const ids = [];
    for (const key of keys) ids.push((await runtime.run(sum, 1, { key })).id);
    const found = async (search) => (await runtime.list({ search })).map(({ key }) => key).reverse();
    expect(
      await Promise.all(["ORDER", "%", "r_1", "\\", ids[2].slice(-10), "su", "none"].map(found)),
    ).toEqual([keys.slice(0, 2), [keys[0]], [keys[1]], [keys[2]], [keys[2]], keys, []]);
  });

  test("a key names one run, and refuses another input", async () => {
    const runtime = await open();
    const step = vi.fn(() => 1);
    const once = workflow("once")
      .step("a", step)
      .done(({ a }) => a);
    const results = await Promise.all(
      [
        { a: 1, b: 2 },
        { b: 2, a: 1 },
      ].map((input) => runtime.run(once, input, { key: "k" })),
    );
    expect(results[1]).toEqual(results[0]);
    expect(step).toHaveBeenCalledOnce();
    await expect(runtime.run(once, { a: 2 }, { key: "k" })).rejects.toMatchObject({ code: "key_conflict" });
  });

  test("an id that does not exist is an error, whatever is asked of it", async () => {
    const runtime = await open();
    const { id } = await runtime.run(sum, 1);
    for (const missing of ["run_nope", "run_nope/editor", `${id}/nope`, "constructor", `${id}/__proto__/x`]) {
      const asks = [
        () => runtime.show(missing),
        () => runtime.resume(missing),
        () => runtime.summary(missing),
        () => runtime.usage(missing),
        () => runtime.approve(missing, { digest: "0" }),
        () => runtime.deny(missing),
        () => runtime.revise(missing, { value: 1 }),
        () => runtime.resolve(missing, { resolution: "happened" }),
        () => runtime.cancel(missing),
        () => eventsOf(runtime, missing),
      ];
      for (const ask of asks) await expect(ask()).rejects.toMatchObject({ code: "not_found" });
    }
  });

  test("closing leaves an unfinished run for the next runtime, and repeats no finished step", async () => {
    const place = newPlace();
    const first = vi.fn(() => 1);
    const started = gate();
    const flow = workflow("flow")
      .step("first", first)
      .step("second", (_, { attempt, signal }) => (attempt > 1 ? 2 : started.open() || untilAborted(signal)))
      .done(({ second }) => second);
    const runtime = await open(place);
    const refused = expect(runtime.run(flow, null, { key: "k" })).rejects.toMatchObject({
      code: "runtime_closed",
    });
    await started;
    await runtime.close({ grace: 0 });
    await refused;
    expect((await (await open(place)).run(flow, null, { key: "k" })).output).toBe(2);
    expect(first).toHaveBeenCalledOnce();
  });

  test("a cancellation from another runtime reaches a nested step, and nothing starts after it", async () => {
    const place = newPlace();
    const started = gate();
    const after = vi.fn();
    const child = workflow("child")
      .step("wait", (_, { signal }) => started.open(signal) || untilAborted(signal))
      .done(after);
    const parent = workflow("parent").child("inner", child, { onError: after }).done(after);
    const runtime = await open(place);
    const id = await runtime.start(parent);
    const signal = await started;
    await (await open(place)).cancel(id, { by: "ops", note: "wrong input" });
    await eventually(() => expect(signal.aborted).toBe(true));
    expect(await runtime.resume(id)).toMatchObject({
      status: "cancelled",
      error: { message: "Cancelled by ops: wrong input" },
    });
    expect((await runtime.show(`${id}/inner`)).status).toBe("cancelled");
    expect(after).not.toHaveBeenCalled();
  });
});

onEveryHost("routes and loops", ({ open }) => {
  const refund = workflow("refund").done(({ input }) => `refunded ${input}`);
  const triage = workflow("triage")
    .route(
      "handled",
      ({ input }) => input,
      { refund, question: () => "answered", spam: goto("done") },
      { input: () => 7 },
    )
    .step("told", ({ handled }) => `${handled}!`)
    .done(({ told }) => told ?? "dropped");

  test.each([
    ["refund", "refunded 7!"],
    ["question", "answered!"],
    ["spam", "dropped"],
  ])("the label %s runs its branch alone", async (label, output) => {
    expect((await (await open()).run(triage, label)).output).toBe(output);
  });

  test.each([["refnud"], [undefined], ["constructor"], [""]])(
    "the undeclared label %j is an error, never a quiet end",
    async (label) => {
      const { status, error } = await (await open()).run(triage, label);
      expect(status).toBe("failed");
      expect(error).toMatchObject({
        code: "unknown_route",
        message: expect.stringContaining('"refund", "question", "spam"'),
      });
    },
  );

  test("a loop ends by its test, or exhausted with what it had reached", async () => {
    const counting = (options) =>
      workflow("count")
        .loop(
          "n",
          () => 0,
          (n) => n + 1,
          { until: (n, { input }) => n === input, max: 3, ...options },
        )
        .done(({ n }) => n);
    const runtime = await open();
    expect((await runtime.run(counting(), 3)).output).toBe(3);
    expect(await runtime.run(counting(), 4)).toMatchObject({ status: "exhausted", error: { last: 3 } });
    expect((await runtime.run(counting({ onError: () => -1 }), 4)).status).toBe("exhausted");
    expect((await runtime.run(counting({ onExhausted: ({ last }) => last * 10 }), 4)).output).toBe(30);
  });
});

onEveryHost("after a deploy", ({ open, newPlace }) => {
  const version = (review, body, options?) =>
    workflow("deployed")
      .review(review, { of: "input" })
      .step("after", body, options)
      .done(({ after }) => after);

  test("a changed step body or setting carries on", async () => {
    const place = newPlace();
    const { id, waiting } = await (await open({ ...place, adopt: false })).run(
      version("check", () => "old"),
      1,
    );
    const next = await open({ ...place, workflows: [version("check", () => "new", { retry: 3 })] });
    await next.approve(waiting[0].id, waiting[0]);
    expect((await next.resume(id)).output).toBe("new");
  });

  test("two workflows of one name and shape are refused together, and never swap code", async () => {
    const [sandbox, live] = ["sandbox", "live"].map((name) => version("check", () => name));
    await expect(open({ workflows: [sandbox, live] })).rejects.toThrow(/Give each its own name/);
    const runtime = await open();
    const runs = [await runtime.run(sandbox), await runtime.run(live)];
    for (const { waiting } of runs) await runtime.approve(waiting[0].id, waiting[0]);
    expect(await Promise.all(runs.map(async ({ id }) => (await runtime.resume(id)).output))).toEqual([
      "sandbox",
      "live",
    ]);
  });

  test("a changed shape waits, naming the difference, until the old one returns", async () => {
    const place = newPlace();
    const old = version("check", () => "old");
    const { id, waiting } = await (await open({ ...place, adopt: false })).run(old, 1, { key: "k" });
    const renamed = await open(place);
    await renamed.approve(waiting[0].id, waiting[0]);
    const stranded = {
      status: "waiting",
      waiting: [{ kind: "version", difference: 'in "deployed", "check" is now "vet"' }],
    };
    expect(
      await renamed.run(
        version("vet", () => "new"),
        1,
        { key: "k" },
      ),
    ).toMatchObject(stranded);
    expect(await (await open(place)).show(id)).toMatchObject(stranded);
    expect((await (await open({ ...place, workflows: [old] })).resume(id)).output).toBe("old");
  });
});
