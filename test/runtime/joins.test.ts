import { quorum, workflow } from "keelson";
import { describe, expect, test, vi } from "vitest";
import { broken, hang, joining, statuses } from "../support/flows.ts";
import { eventsOf, eventually, gate, open } from "../support/scratch.ts";

describe("joins", () => {
  test("a branch's own timeout is reported as one", async () => {
    const { output } = await (await open()).run(joining({ hang }, { join: "partial", timeout: 5 }));
    expect(statuses(output)).toEqual({ hang: "timed_out" });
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
