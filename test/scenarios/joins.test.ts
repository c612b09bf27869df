import { quorum, workflow } from "keelson";
import { expect, test } from "vitest";
import { broken, hang, joining, statuses } from "../support/flows.ts";
import { eventsOf, gate, untilAborted } from "../support/scratch.ts";
import { onEveryHost } from "./hosts.ts";

onEveryHost("joins", ({ open, promptMs }) => {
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
    const { output } = await (await open()).run(joining(branches, { join: "partial", within: promptMs }));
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

  test("a join of all fails with its first failed branch, without waiting for the rest", async () => {
    expect(await (await open()).run(joining({ hang, broken }))).toMatchObject({
      status: "failed",
      error: { name: "RangeError", node: "found.broken" },
    });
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
});
