import { agent, goto, invariantsOf, quorum, tool, workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { calls, inTurns, mockModels, reading, says, writing } from "../support/mock-models.ts";
import { approveFirst, open, untilAborted } from "../support/scratch.ts";

const accepted = { evidence: () => true };
const fail = () => {
  throw new RangeError("too far");
};

/** Runs a workflow, and gives a judge that expects the names which start with "broken" to be the violations. */
async function ran(flow, input?, { answer = async (_runtime, result) => result, ...options } = {}) {
  const runtime = await open({ db: ":memory:", ...options });
  const result = await answer(runtime, await runtime.run(flow, input));
  const judge = async (define, id = result.id) => {
    const invariants = invariantsOf(flow, define);
    const { violations } = await runtime.verify(id, invariants);
    expect(violations.map(({ invariant }) => invariant)).toEqual(
      Object.keys(invariants).filter((name) => name.startsWith("broken")),
    );
    return violations;
  };
  return { runtime, result, judge };
}

const payment = workflow("payment")
  .step("bill", ({ input }, { rework }) => ({ cents: rework ? input / 10 : input }))
  .validate("small", { of: "bill", check: ({ cents }) => cents < 500, rework: { to: "bill", max: 1 } })
  .review("boss", { of: "bill", edit: z.object({ cents: z.number() }) })
  .effect("paid", () => "ok", { of: "bill", requires: ["small", "boss"] })
  .done(({ bill }) => bill.cents, accepted);

describe("the forms", () => {
  test("each holds, and each can be broken", async () => {
    const { judge } = await ran(payment, 100, { answer: approveFirst });
    const violations = await judge((w) => ({
      comes: w.always(w.sent("paid")),
      brokenComes: w.always(w.denied("boss")),
      holds: w.always(w.sent("paid"), ({ cents }, { input }) => cents === input),
      brokenHolds: w.always(w.sent("paid"), ({ cents }) => cents < 50),
      never: w.never(w.sent("paid", ({ cents }) => cents > 100)),
      brokenNever: w.never(w.sent("paid", ({ cents }) => cents === 100)),
      atMost: w.atMost(1, w.sent("paid")),
      order: w.precedes(w.approved("boss"), w.sent("paid")),
      brokenOrder: w.precedes(w.sent("paid"), w.approved("boss")),
    }));
    expect(violations.map(({ node, message, guarantee }) => [node, message, guarantee])).toEqual([
      ["done", 'The run ended done without denied("boss").', undefined],
      ["paid", 'Its condition was false at sent("paid").', undefined],
      ["paid", 'sent("paid", …) happened.', undefined],
      ["boss", 'approved("boss") happened with no sent("paid") standing before it.', undefined],
    ]);
  });

  test("a bare always asks nothing of a run that waits, or is denied", async () => {
    const { judge, runtime, result } = await ran(payment, 100);
    await judge((w) => ({ comes: w.always(w.sent("paid")) }));
    await runtime.deny(result.waiting[0].id, { by: "ops" });
    await judge((w) => ({
      comes: w.always(w.sent("paid")),
      brokenDenial: w.never(w.denied("boss", ({ cents }) => cents === 100)),
      brokenEnding: w.never(w.ended("denied", ({ message }) => message.includes("ops"))),
      notDone: w.never(w.ended("done")),
      notApproved: w.never(w.approved("boss")),
    }));
  });

  test("a condition that throws, or answers neither yes nor no, is a violation", async () => {
    const { judge } = await ran(payment, 100);
    const violations = await judge((w) => ({
      brokenByThrowing: w.never(w.finished("bill", fail)),
      brokenByWaiting: w.always(w.finished("bill"), async () => true),
    }));
    expect(violations.map(({ message }) => message)).toEqual([
      "Its condition threw: too far",
      expect.stringContaining("must return true or false"),
    ]);
  });

  test("invariants of another workflow do not pass for nothing", async () => {
    const { runtime, result } = await ran(workflow("other").done(() => 1));
    const invariants = invariantsOf(payment, (w) => ({ unpaid: w.never(w.sent("paid")) }));
    expect((await runtime.verify(result.id, invariants)).violations).toMatchObject([
      { invariant: "unpaid", message: 'sent("paid") names nothing in the workflow of this run.' },
    ]);
  });
});

describe("the moments", () => {
  test("each is given its value", async () => {
    const { judge } = await ran(payment, 100, { answer: approveFirst });
    const bill = ({ cents }) => cents === 100;
    await judge((w) => ({
      entered: w.always(w.entered("small", (_, scope) => bill(scope.bill) && !("small" in scope))),
      step: w.always(w.finished("bill", bill)),
      guard: w.always(w.finished("boss", ({ of, by }) => of === "bill" && by !== undefined)),
      receipt: w.always(w.finished("paid", ({ value, source }) => value === "ok" && source === "response")),
      output: w.always(w.finished("done", (output) => output === 100)),
      passed: w.always(w.passed("small", bill)),
      approved: w.always(w.approved("payment/boss", bill)),
      confirmed: w.always(w.confirmed("paid", bill)),
      ended: w.always(w.ended("done", (output, scope) => output === 100 && bill(scope.bill))),
    }));
  });

  test("failed comes for each attempt, and for a child or a branch; routed tells routes apart", async () => {
    const flow = workflow("troubled")
      .step("flaky", fail, { retry: { attempts: 2, delay: 0 }, onError: () => "mended" })
      .child("inner", workflow("inner").done(fail), { onError: goto("kind") })
      .route("kind", () => "b", { a: () => 1, b: () => 2 })
      .map(
        "each",
        () => [1, 2, 3],
        (n, _, { skip }) => (n === 1 ? fail() : n === 2 ? skip("no") : n),
        { join: "partial" },
      )
      .parallel("race", { fast: () => 1, slow: (_, { signal }) => untilAborted(signal) }, { join: quorum(1) })
      .done(() => 1);
    const { judge } = await ran(flow);
    const violations = await judge((w) => ({
      twice: w.atMost(2, w.failed("flaky")),
      brokenOnce: w.atMost(
        1,
        w.failed("flaky", ({ name }) => name === "RangeError"),
      ),
      handled: w.always(w.finished("flaky", (value) => value === "mended")),
      brokenChild: w.never(w.failed("inner", ({ message }) => message === "too far")),
      childUnfinished: w.never(w.finished("inner")),
      oneBranch: w.atMost(1, w.failed("each")),
      brokenBranch: w.never(w.failed("each")),
      joined: w.always(w.finished("each", ({ results }) => results.join() === "3")),
      aLoserDidNotFail: w.never(w.failed("race")),
      a: w.never(w.routed("kind", "a")),
      brokenB: w.never(w.routed("kind", "b")),
      trouble: w.always(w.routed("inner", "on error")),
      any: w.always(w.routed("kind")),
    }));
    expect(violations[0].message).toBe('failed("flaky", …) happened 2 times, and 1 is the most.');
    expect(violations.at(-1).message).toBe('routed("kind", "b") happened.');
  });

  test("done has not finished until its acceptance check has passed", async () => {
    const { judge } = await ran(workflow("unchecked").done(() => 1, { evidence: () => false, retry: 1 }));
    await judge((w) => ({ unfinished: w.never(w.finished("done")), broken: w.never(w.ended("failed")) }));
  });

  test("each send of an effect counts, and so does a node that is marked as a tool", async () => {
    const send = (_, { attempt }) => attempt > 1 || fail();
    const flow = workflow("twice")
      .step("found", () => 1, { tool: "search" })
      .effect(
        "paid",
        { send, idempotent: true },
        { of: "input", tool: "pay", retry: { attempts: 2, delay: 0 } },
      )
      .done(() => 1, accepted);
    const { judge } = await ran(flow, 5);
    await judge((w) => ({
      brokenSends: w.atMost(1, w.sent("paid")),
      receipts: w.atMost(1, w.confirmed("paid")),
      order: w.precedes(w.called("search"), w.called("pay")),
      brokenTool: w.never(w.called("pay", (payload) => payload === 5)),
    }));
  });
});

describe("going back", () => {
  test("rework undoes what it crosses, but not the trouble that called for it", async () => {
    const { judge } = await ran(payment, 1000, { answer: approveFirst });
    const costing = (amount) => (bill) => bill.cents === amount;
    await judge((w) => ({
      brokenVoided: w.precedes(w.finished("bill", costing(1000)), w.sent("paid")),
      brokenGone: w.always(w.finished("bill", costing(1000))),
      standing: w.precedes(w.finished("bill", costing(100)), w.sent("paid")),
      brokenCount: w.atMost(1, w.entered("bill")),
      trouble: w.precedes(
        w.failed("small", ({ code }) => code === "invalid"),
        w.sent("paid"),
      ),
      theReturn: w.always(w.routed("small", "on invalid")),
    }));
  });

  test.each([
    ["an edit takes the place of the node's value", 300, 300, 100],
    ["an edit that a guard refuses does not", 900, 100, 900],
  ])("%s", async (_, edit, standing, undone) => {
    const answer = async (runtime, { id, waiting }) => {
      await runtime.revise(waiting[0].id, { value: { cents: edit } });
      return approveFirst(runtime, await runtime.resume(id));
    };
    const { judge } = await ran(payment, 100, { answer });
    const costing = (amount) => (bill) => bill.cents === amount;
    await judge((w) => ({
      value: w.precedes(w.finished("bill", costing(standing)), w.sent("paid", costing(standing))),
      brokenValue: w.precedes(w.finished("bill", costing(undone)), w.sent("paid")),
      pass: w.precedes(w.passed("small", costing(standing)), w.sent("paid")),
      brokenPass: w.precedes(w.passed("small", costing(undone)), w.sent("paid")),
      ranOnce: w.atMost(1, w.finished("bill")),
      sent: w.always(w.sent("paid", costing(standing))),
    }));
  });

  test("what a fork takes over is judged in its source", async () => {
    const flow = workflow("outer")
      .child("pay", payment)
      .step("note", () => 1)
      .done(() => 1);
    const { judge, runtime, result } = await ran(flow, 100, { answer: approveFirst });
    const fork = await runtime.fork(result.id, { from: "note" });
    expect((await runtime.resume(fork)).status).toBe("done");
    await judge(
      (w) => ({
        comes: w.always(w.confirmed("payment/paid", ({ cents }) => cents === 100)),
        order: w.precedes(w.approved("payment/boss"), w.entered("note")),
        notAgain: w.never(w.sent("payment/paid")),
        broken: w.precedes(w.finished("note"), w.entered("pay")),
      }),
      fork,
    );
  });
});

describe("in children", () => {
  const vet = workflow("vet").done(({ input }) => input);
  const ship = workflow("ship")
    .effect("sent", () => 1, { of: "input" })
    .done(() => 1, accepted);
  const item = workflow("item")
    .route("vetted", ({ input }) => (input === "rush" ? "skip" : "vet"), { vet, skip: () => 0 })
    .child("shipped", ship)
    .done(() => 1);
  const define = (name) => (w) => ({
    [`${name}Sibling`]: w.precedes(w.finished("vet/done"), w.sent("ship/sent")),
    [`${name}Parent`]: w.precedes(w.routed("item/vetted", "vet"), w.sent("ship/sent")),
    fromAbove: w.precedes(w.finished("list"), w.sent("ship/sent")),
    fromBelow: w.precedes(w.sent("ship/sent"), w.ended("done")),
    each: w.always(w.sent("ship/sent"), (payload, { input }) => payload === input),
    brokenCount: w.atMost(1, w.sent("ship/sent")),
  });
  const listing = workflow("orders").step("list", ({ input }) => input);
  const mapped = listing.map("all", ({ list }) => list, item, { concurrency: 1 }).done(() => 1);

  test("each branch of a map must have its own first", async () => {
    await (await ran(mapped, ["a", "b"])).judge(define("holds"));
    const [violation] = await (await ran(mapped, ["a", "rush"])).judge(define("broken"));
    expect(violation.node).toBe("all.1/shipped/sent");
  });

  test("so must each use of one workflow", async () => {
    const twice = listing
      .child("one", item, { input: () => "a" })
      .child("two", item, { input: () => "rush" })
      .done(() => 1);
    await (await ran(twice)).judge(define("broken"));
  });

  test("a function branch is not taken for a workflow of its name", async () => {
    const flow = workflow("both")
      .route("r", () => "vet", { vet: () => 1, other: vet })
      .done(() => 1);
    await (await ran(flow)).judge((w) => ({ unused: w.never(w.finished("vet/done")) }));
  });
});

describe("an agent's tools", () => {
  const Dollars = z.object({ amount: z.number().transform((dollars) => dollars * 100) });
  const clerk = agent("clerk", {
    ...accepted,
    tools: {
      look: reading(() => "seen"),
      pay: writing(() => "paid", { input: Dollars, review: { when: ({ amount }) => amount > 500 } }),
      file: tool({
        description: "Files.",
        input: Dollars,
        workflow: workflow("filing").done(() => 1),
        review: true,
      }),
    },
  });
  async function talk(replies, answer) {
    const { spec } = await mockModels(inTurns(...replies, says("finished")));
    const run = await ran(clerk, "go", { model: spec, answer });
    expect(run.result.status).toBe("done");
    return run.judge;
  }

  test("called is given the arguments that the tool gets, and an earlier turn counts", async () => {
    const replies = [
      calls(["look", { q: "rent" }]),
      calls(["pay", { amount: 9 }]),
      calls(["pay", { amount: 1 }]),
      calls(["file", { amount: 2 }]),
    ];
    const judge = await talk(replies, async (runtime, result) =>
      approveFirst(runtime, await approveFirst(runtime, result)),
    );
    const of = (cents) => (input) => input.amount === cents;
    await judge((w) => ({
      read: w.always(w.called("look", ({ q }) => q === "rent")),
      reviewed: w.always(w.called("pay", of(900))),
      unreviewed: w.always(w.called("pay", of(100))),
      workflow: w.always(w.called("file", of(200))),
      once: w.atMost(1, w.called("file")),
      twice: w.atMost(2, w.called("pay")),
      brokenOnce: w.atMost(1, w.called("pay")),
      order: w.precedes(w.called("look"), w.called("pay")),
      sameTool: w.precedes(w.called("pay", of(900)), w.called("pay", of(100))),
      brokenOrder: w.precedes(w.called("file"), w.called("pay")),
      ownApproval: w.precedes(w.approved("pay/review", of(900)), w.called("pay", of(900))),
      brokenByAnothersApproval: w.precedes(w.approved("pay/review"), w.called("pay")),
    }));
  });

  test("a call that is denied is not called", async () => {
    const judge = await talk(
      [calls(["file", { amount: 2 }], ["pay", { amount: 9 }])],
      async (runtime, { id, waiting }) => {
        for (const review of waiting) await runtime.deny(review.id);
        return runtime.resume(id);
      },
    );
    await judge((w) => ({
      workflow: w.never(w.called("file")),
      effect: w.never(w.called("pay")),
      denied: w.always(w.denied("file/review")),
    }));
  });
});

describe("what can never come is refused", () => {
  const jumping = workflow("jumping")
    .route("r", () => "on", { on: goto("done") })
    .done(() => 1);

  test.each([
    [payment, (w) => w.never(w.sent("payed")), /sent\("payed"\) can never happen. It may name: paid\./],
    [payment, (w) => w.never(w.sent("bill")), /can never happen/],
    [payment, (w) => w.never(w.approved("small")), /It may name: boss\./],
    [payment, (w) => w.never(w.passed("paid")), /It may name: small, boss\./],
    [payment, (w) => w.never(w.entered("input")), /can never happen/],
    [payment, (w) => w.never(w.entered("other/bill")), /can never happen/],
    [payment, (w) => w.never(w.called("pay")), /nothing in this workflow/],
    [payment, (w) => w.never(w.ended("waiting")), /It may name: done, failed/],
    [payment, (w) => w.never(w.routed("bill")), /"bill" has no route at all/],
    [payment, (w) => w.never(w.routed("small", "invalid")), /It has: on invalid\./],
    [jumping, (w) => w.never(w.finished("r")), /can never happen/],
    [jumping, (w) => w.never(w.ended("unknown")), /can never happen/],
    [payment, (w) => w.never(w.sent("paid", true)), /a condition must be a function/],
    [payment, (w) => w.never("paid"), /needs a moment/],
    [payment, (w) => w.atMost(-1, w.sent("paid")), /whole number/],
    [payment, (w) => w.sent("paid"), /"one" must be made with always/],
    [workflow("unfinished"), () => {}, /ends with .done/],
  ])("case %#", (flow, make, message) => {
    expect(() => invariantsOf(flow, (w) => ({ one: make(w) }))).toThrow(message);
  });
});
