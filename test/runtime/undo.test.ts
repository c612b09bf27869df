import { Rejected, signal, workflow } from "keelson";
import { explore, testRuntime } from "keelson/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { approveFirst, eventually, gate } from "../support/scratch.ts";

async function start(...workflows) {
  const runtime = await testRuntime({ workflows, patience: 100 });
  onTestFinished(() => runtime.close());
  return runtime;
}

const accepted = { evidence: () => true };
const fail = () => {
  throw new Error("No cars.");
};

/** Books a flight and a hotel, and then does `last`. */
function trip(log, { last = fail, hotel = () => {}, budget } = {} as never) {
  const book = (what) => () => `${what}-${log.push(`book ${what}`)}`;
  const cancel =
    (also) =>
    async ({ input, output }, context) => {
      await also(context);
      log.push(`cancel ${output.value} of ${input}`);
    };
  return workflow("trip", { budget })
    .effect("flight", book("flight"), { of: "input", undo: cancel(() => {}) })
    .effect("hotel", book("hotel"), { of: "input", undo: cancel(hotel) })
    .step("car", last)
    .done(() => "booked", accepted);
}

const BOTH_UNDONE = ["book flight", "book hotel", "cancel hotel-2 of Oslo", "cancel flight-1 of Oslo"];

describe("a workflow that ends other than done", () => {
  test("undoes its finished nodes, the latest first, and keeps its own error", async () => {
    const log = [];
    const { status, error } = await (await start()).run(trip(log), "Oslo");
    expect(log).toEqual(BOTH_UNDONE);
    expect([status, error.message]).toEqual(["failed", "No cars."]);
    expect(error.undo).toEqual([
      { node: "hotel", status: "undone" },
      { node: "flight", status: "undone" },
    ]);
  });

  test("undoes nothing if it is done", async () => {
    const log = [];
    expect((await (await start()).run(trip(log, { last: () => 1 }), "Oslo")).output).toBe("booked");
    expect(log).toEqual(["book flight", "book hotel"]);
  });

  test("undoes after its time has run out", async () => {
    const [log, runtime] = [[], await start()];
    const left = [];
    const slow = trip(log, {
      last: () => new Promise(() => {}),
      hotel: (context) => left.push(context.remaining().timeMs),
      budget: { time: "1m" },
    });
    const id = await runtime.start(slow, "Oslo");
    await eventually(() => expect(log).toHaveLength(2));
    await runtime.clock.advance("2m");
    expect((await runtime.resume(id)).status).toBe("exhausted");
    expect([log, left]).toEqual([BOTH_UNDONE, [Infinity]]);
  });

  test("undoes an effect that was in flight when it was cancelled, however often it is cancelled", async () => {
    const [log, runtime, sent, undone] = [[], await start(), gate(), gate()];
    const send = (what, until) => () => {
      log.push(what);
      return until;
    };
    const paying = workflow("paying")
      .effect("paid", send("pay", sent), { of: "input", undo: send("refund", undone) })
      .done(() => 1, accepted);
    const id = await runtime.start(paying, 1);
    await eventually(() => expect(log).toEqual(["pay"]));
    await runtime.cancel(id);
    sent.open();
    await eventually(() => expect(log).toEqual(["pay", "refund"]));
    await runtime.cancel(id);
    undone.open();
    expect(await runtime.resume(id)).toMatchObject({
      status: "cancelled",
      error: { undo: [{ node: "paid", status: "undone" }] },
    });
  });
});

describe("an undo", () => {
  test("that fails is reported, and the earlier ones still run", async () => {
    const log = [];
    const hotel = () => {
      throw new Rejected("Not refundable.");
    };
    const { status, error } = await (await start()).run(trip(log, { hotel }), "Oslo");
    expect(log.slice(2)).toEqual(["cancel flight-1 of Oslo"]);
    expect(status).toBe("failed");
    expect(error).toMatchObject({ code: "undo_failed", node: "hotel", cause: { message: "No cars." } });
    expect(error.undo).toEqual([
      { node: "hotel", status: "failed", reason: "Not refundable." },
      { node: "flight", status: "undone" },
    ]);
  });

  test.each([
    ["happened", "failed", ["undone", "undone"]],
    ["abandon", "unknown", ["unknown", "skipped"]],
  ])("that is unknown waits for a person, who says %s", async (resolution, ending, reports) => {
    const runtime = await start();
    const { id, waiting } = await runtime.run(trip([], { hotel: fail }), "Oslo");
    expect(waiting).toMatchObject([{ kind: "effect", payload: { input: "Oslo" } }]);
    await runtime.resolve(waiting[0].id, { resolution });
    const { status, error } = await runtime.resume(id);
    expect([status, error.undo.map((report) => report.status)]).toEqual([ending, reports]);
  });

  test("that is cut off by a crash is not sent again, and the rest follow", async () => {
    const log = [];
    const stuck = trip(log, { hotel: () => new Promise(() => log.push("asked")) });
    const runtime = await start(stuck);
    const id = await runtime.start(stuck, "Oslo");
    await eventually(() => expect(log).toContain("asked"));
    await runtime.restart();
    const { waiting } = await runtime.resume(id);
    await runtime.resolve(waiting[0].id, { resolution: "happened" });
    await runtime.resume(id);
    expect(log.slice(2)).toEqual(["asked", "cancel flight-1 of Oslo"]);
  });

  test("may be a workflow, with reviews and signals of its own", async () => {
    const log = [];
    const undo = workflow("release")
      .review("ok", { of: "input" })
      .wait("freed", { freed: signal() })
      .done(({ input }) => log.push(input));
    const holding = workflow("holding")
      .step("held", () => "seat", { undo })
      .done(fail);
    const runtime = await start(holding);
    const waiting = await runtime.run(holding, 7);
    const { waiting: signals } = await approveFirst(runtime, waiting);
    await runtime.signal(signals[0].id, "freed");
    expect((await runtime.resume(waiting.id)).error.undo).toEqual([{ node: "held", status: "undone" }]);
    expect(log).toEqual([{ input: 7, output: "seat" }]);
  });
});

describe("in nested workflows", () => {
  const holding = (log, options?) =>
    workflow("holding")
      .step("held", ({ input }) => input, { undo: ({ output }) => void log.push(output) })
      .done(({ held }) => held, options);

  test("finished branches are undone in the reverse of the order in which their work was done", async () => {
    const log = [];
    const late = workflow("late")
      .child("first", holding(log), { input: () => "early" })
      .sleep("nap", "1s")
      .done(() => 1);
    const both = workflow("both")
      .parallel("all", {
        late,
        quick: workflow("quick")
          .sleep("nap", 10)
          .child("second", holding(log))
          .done(() => 1),
      })
      .done(fail);
    const runtime = await start();
    await runtime.start(both, "later");
    await runtime.clock.advance("2s");
    expect(log).toEqual(["later", "early"]);
  });

  test("a child's undo stands for those inside it, and a final child is left alone", async () => {
    const log = [];
    const outer = workflow("outer")
      .child("kept", holding(log, { final: true }), { input: () => "kept" })
      .child("whole", holding(log), { input: () => "part", undo: (deed) => void log.push(deed) })
      .done(fail);
    await (await start()).run(outer, 0);
    expect(log).toEqual([{ input: "part", output: "part" }]);
  });

  test("a route takes over once the child is undone, and never from an undo that failed", async () => {
    const runtime = await start();
    const around = (child) =>
      workflow("around")
        .child("trip", child, { onError: (error) => error.undo.length })
        .done(({ trip }) => trip, accepted);
    expect((await runtime.run(around(trip([])), "Oslo")).output).toBe(2);
    const hotel = () => Promise.reject(new Rejected("No."));
    expect((await runtime.run(around(trip([], { hotel })), "Oslo")).error.code).toBe("undo_failed");
  });
});

test("a fork takes over nothing that was undone", async () => {
  const log = [];
  const failing = trip(log);
  const runtime = await start(failing);
  const { id } = await runtime.run(failing, "Oslo");
  await expect(runtime.fork(id, { from: "car" })).rejects.toThrow(/undid "flight"/);
  const { waiting } = await runtime.resume(await runtime.fork(id, { from: "flight" }));
  expect(waiting).toMatchObject([{ kind: "review", mayRepeat: id }]);
});

test("rework may not cross a node that has an undo, and an undo must be code", () => {
  const held = workflow("held").step("a", () => 1, { undo: () => {} });
  const check = { of: "a", check: () => true, rework: { to: "a", max: 1 } };
  expect(() => held.validate("b", check).done(() => 1)).toThrow(/would repeat the effect in "a"/);
  expect(() => workflow("w").step("a", () => 1, { undo: "later" })).toThrow(/undo must be a function/);
});

test("exploration reaches each undo, through crashes and lost responses", async () => {
  const found = await explore(trip([]), { inputs: ["Oslo"] });
  expect(found.findings).toEqual([]);
  expect(found.coverage.nodes.missed).toEqual(["done"]);
});
