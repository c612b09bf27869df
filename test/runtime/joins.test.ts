import { quorum, workflow } from "keelson";
import { describe, expect, test, vi } from "vitest";
import { eventsOf, eventually, gate, open, untilAborted } from "../support/scratch.ts";

const hang = (_, { signal }) => untilAborted(signal);
const broken = () => {
  throw new RangeError("broken");
};
const joining = (branches, options?) =>
  workflow("flow")
    .parallel("found", branches, options)
    .done(({ found }) => found);
const statuses = ({ branches }) => Object.fromEntries(branches.map(({ name, status }) => [name, status]));

describe("joins", () => {
  test("unequal branches join once, in declared order, and the quick one does not wait for the slow", async () => {
    const quickEnded = gate();
    const slow = workflow("slow")
      .step("wait", () => quickEnded)
      .done(() => "slow");
    const quick = workflow("quick")
      .step("a", () => 1)
      .step("b", () => 2)
      .step("c", () => quickEnded.open())
      .done(() => "quick");
    const runtime = await open();
    const { id, output } = await runtime.run(joining({ slow, quick }));
    expect(Object.entries(output.results)).toEqual([
      ["slow", "slow"],
      ["quick", "quick"],
    ]);
    expect(output).toMatchObject({
      complete: true,
      missing: [],
      branches: [{ run: `${id}/found.slow` }, { run: `${id}/found.quick` }],
    });
    expect(await eventsOf(runtime, id, "join.closed")).toHaveLength(1);
    expect(await runtime.show(`${id}/found.quick`)).toMatchObject({
      status: "done",
      output: "quick",
      workflow: "quick",
    });
  });

  test("in a loop, a loser of one pass never counts in the next", async () => {
    const secondPass = gate();
    const lateIn = gate();
    const body = workflow("pass")
      .parallel(
        "race",
        {
          a: ({ input }) => (input.length === 0 ? "a1" : secondPass.open() || lateIn.then(() => "a2")),
          b: ({ input }, { signal }) =>
            input.length === 0 ? secondPass.then(() => "b1") : untilAborted(signal),
        },
        { join: quorum(1) },
      )
      .done(({ input, race }) => [...input, race.results]);
    const flow = workflow("flow")
      .loop("passes", () => [], body, { until: (all) => all.length === 2, max: 2 })
      .done(({ passes }) => passes);
    const runtime = await open({ onEvent: ({ type }) => type === "attempt.late" && lateIn.open() });
    expect((await runtime.run(flow)).output).toEqual([{ a: "a1" }, { a: "a2" }]);
  });

  test("a partial join says why each branch is missing", async () => {
    const branches = {
      good: () => ({ sources: [{ uri: "a.txt" }] }),
      broken,
      skipped: (_, { skip }) => skip("no index"),
      hang,
    };
    const { output } = await (await open()).run(joining(branches, { join: "partial", within: 500 }));
    expect(statuses(output)).toEqual({
      good: "done",
      broken: "failed",
      skipped: "skipped",
      hang: "timed_out",
    });
    expect(output.complete).toBe(false);
    expect(output.branches[0].sources).toEqual([{ uri: "a.txt" }]);
    expect(output.missing).toMatchObject([
      { error: { name: "RangeError" } },
      { reason: "no index" },
      { reason: expect.stringMatching(/deadline/) },
    ]);
  });

  test("a branch's own timeout is reported as one", async () => {
    const { output } = await (await open()).run(joining({ hang }, { join: "partial", timeout: 5 }));
    expect(statuses(output)).toEqual({ hang: "timed_out" });
  });

  test("a join of all fails with its first failed branch, without waiting for the rest", async () => {
    expect(await (await open()).run(joining({ hang, broken }))).toMatchObject({
      status: "failed",
      error: { name: "RangeError", node: "found.broken" },
    });
  });

  test("a missed deadline fails a join of all, or takes its route", async () => {
    const runtime = await open();
    expect((await runtime.run(joining({ hang }, { within: 10 }))).error.code).toBe("timeout");
    expect((await runtime.run(joining({ hang }, { within: 10, onTimeout: () => "gave up" }))).output).toBe(
      "gave up",
    );
  });

  test("a branch that blocks the process past the deadline is still late", async () => {
    const blocking = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
    const { output } = await (await open()).run(joining({ blocking }, { join: "partial", within: 30 }));
    expect(statuses(output)).toEqual({ blocking: "timed_out" });
  });

  test("a quorum fires as soon as it exists, and cancels the losers", async () => {
    const loser = gate();
    const branches = {
      slow: (_, { signal }) => loser.open(signal) || untilAborted(signal),
      a: () => 1,
      broken,
      b: () => 2,
    };
    const { output } = await (await open()).run(joining(branches, { join: quorum(2) }));
    expect(output.results).toEqual({ a: 1, b: 2 });
    expect(statuses(output).slow).toBe("cancelled");
    expect((await loser).aborted).toBe(true);
  });

  test("a quorum fails as soon as it cannot exist", async () => {
    const { error } = await (await open()).run(
      joining({ hang, one: broken, two: broken }, { join: quorum(2) }),
    );
    expect(error).toMatchObject({
      code: "quorum_missed",
      message: expect.stringMatching(/one: broken two: broken/),
    });
  });

  test("a kept loser runs on, is recorded as late, and changes nothing", async () => {
    const joined = gate();
    const flow = workflow("flow")
      .parallel(
        "found",
        { quick: () => 1, slow: () => joined.then(() => 2) },
        { join: quorum(1), losers: "keep" },
      )
      .step("next", () => joined.open())
      .done(({ found }) => found);
    const runtime = await open();
    const { id, output } = await runtime.run(flow);
    expect(output.results).toEqual({ quick: 1 });
    expect(statuses(output).slow).toBe("running");
    expect((await eventsOf(runtime, `${id}/found.slow`, "scope.ended"))[0]).toMatchObject({
      late: true,
      ending: { output: { json: 2 } },
    });
  });

  test("a cancelled loser's result is recorded even after the run has ended", async () => {
    const ended = gate();
    const runtime = await open();
    const result = await runtime.run(
      joining({ quick: () => 1, deaf: () => ended.then(() => 2) }, { join: quorum(1) }),
    );
    ended.open();
    await eventually(async () =>
      expect(await eventsOf(runtime, result.id, "attempt.late")).toMatchObject([{ value: { json: 2 } }]),
    );
    expect(await runtime.show(result.id)).toEqual(result);
  });
});

describe("maps", () => {
  const mapping = (each, options?) =>
    workflow("flow")
      .map("all", ({ input }) => input, each, options)
      .done(({ all }) => all);

  test.each(["all", "partial"])("an empty list joins as empty (%s)", async (join) => {
    expect((await (await open()).run(mapping(broken, { join }), [])).output).toEqual({
      complete: true,
      results: [],
      branches: [],
      missing: [],
    });
  });

  test("no more than the limit run at once, and results keep the list's order", async () => {
    let running = 0;
    let most = 0;
    const each = async (n) => {
      most = Math.max(most, ++running);
      await new Promise((resolve) => setTimeout(resolve, 12 - n));
      running--;
      return n;
    };
    const items = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
    expect((await (await open()).run(mapping(each, { concurrency: 3 }), items)).output.results).toEqual(
      items,
    );
    expect(most).toBe(3);
  });

  test("items that a quorum did not need are never started", async () => {
    const each = vi.fn((n) => n);
    const { output } = await (await open()).run(mapping(each, { join: quorum(1), concurrency: 1 }), [1, 2]);
    expect(statuses(output)).toEqual({ 0: "done", 1: "skipped" });
    expect(each).toHaveBeenCalledOnce();
  });

  test("something that is not a list is an error", async () => {
    expect((await (await open()).run(mapping(broken), "abc")).error.message).toMatch(
      /maps over a list, and was given string/,
    );
  });

  test("10,000 branches join", async () => {
    const flow = workflow("wide")
      .map(
        "all",
        () => Array.from({ length: 10_000 }, (_, n) => n),
        (n) => n,
        { concurrency: Infinity },
      )
      .done(({ all }) => all.results.reduce((a, b) => a + b));
    expect((await (await open()).run(flow)).output).toBe(49_995_000);
  });
});

test("conflicting assertions stay side by side, with their origins, until a step settles them", async () => {
  const claims = (uri, values) => () =>
    Object.entries(values).map(([subject, value]) => ({ subject, value, sources: [{ uri }] }));
  const by = vi.fn(({ subject, claims }) =>
    subject === "days" ? { value: claims[0].value, reason: "The policy governs." } : undefined,
  );
  const flow = workflow("flow")
    .parallel("found", {
      policy: claims("policy.md", { days: 30, fee: 5, owner: { team: "ops" } }),
      faq: claims("faq.html", { days: 14, fee: 0, owner: { team: "ops" } }),
    })
    .resolve("settled", { of: "found", by })
    .done(({ settled }) => settled);
  const { id, output } = await (await open()).run(flow);
  expect(by).toHaveBeenCalledTimes(2);
  expect(output.facts).toMatchObject([
    { subject: "days", value: 30, contested: true, claims: [{ value: 30 }, { value: 14 }] },
    { subject: "owner", contested: false },
  ]);
  expect(output.conflicts[0].claims).toEqual([
    {
      subject: "fee",
      value: 5,
      sources: [{ uri: "policy.md" }],
      origin: { branch: "policy", run: `${id}/found.policy` },
    },
    {
      subject: "fee",
      value: 0,
      sources: [{ uri: "faq.html" }],
      origin: { branch: "faq", run: `${id}/found.faq` },
    },
  ]);
});
