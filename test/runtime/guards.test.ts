import { digestOf, goto, quorum, workflow } from "keelson";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { publishing } from "../support/flows.ts";
import { approveFirst, eventually, open, scratchDb, untilAborted } from "../support/scratch.ts";

describe("validation", () => {
  const reworking = (draft, options = {}) =>
    workflow("flow")
      .child(
        "notes",
        workflow("notes").done((_, { rework }) => rework ?? null),
      )
      .step("draft", draft)
      .validate("long", {
        of: "draft",
        check: (text) => text.length > 2 || [{ message: "too short", by: 3 - text.length }],
        rework: { to: "notes", max: 2 },
        ...options,
      })
      .done(({ notes }, { rework }) => ({ notes, after: rework ?? null }));

  test("rework hands the issues to the node that it returns to, and stops there", async () => {
    const { output } = await (await open()).run(
      reworking(({ notes }) => "x".repeat(1 + (notes?.round ?? 0))),
    );
    expect(output).toEqual({
      notes: { from: "long", round: 2, previous: "xx", issues: [{ message: "too short", by: 1 }] },
      after: null,
    });
  });

  test("rework is bounded, and the last issues are kept", async () => {
    const draft = vi.fn(() => "x");
    expect(await (await open()).run(reworking(draft))).toMatchObject({
      status: "exhausted",
      error: { issues: [{ message: "too short" }] },
    });
    expect(draft).toHaveBeenCalledTimes(3);
  });

  test.each([[undefined], [{ ok: false }], ["no"], [1]])(
    "a check that returns %j does not pass",
    async (verdict) => {
      expect((await (await open()).run(reworking(() => "xyz", { check: () => verdict }))).status).toBe(
        "failed",
      );
    },
  );

  test("a schema is a check", async () => {
    const flow = workflow("flow")
      .validate("shape", { of: "input", check: z.object({ n: z.number() }) })
      .done(({ shape }) => shape);
    const runtime = await open();
    expect((await runtime.run(flow, { n: 1 })).output).toEqual({
      guard: "shape",
      of: "input",
      revision: 1,
      digest: digestOf({ n: 1 }),
    });
    expect((await runtime.run(flow, {})).error.issues).toMatchObject([{ path: "n" }]);
  });

  test("rework voids the approval and the kept branch that it crosses", async () => {
    const signals = [];
    const slow = (_, { signal, rework }) => (rework ? 0 : signals.push(signal) && untilAborted(signal));
    const flow = workflow("flow")
      .step("draft", () => "same")
      .parallel("found", { slow, quick: () => 1 }, { join: quorum(1), losers: "keep" })
      .review("editor", { of: "draft" })
      .validate("late", {
        of: "draft",
        check: (_, __, { rework }) => rework !== undefined,
        rework: { to: "draft", max: 1 },
      })
      .done(() => 1);
    const runtime = await open();
    const id = await runtime.start(flow);
    await eventually(async () => expect((await runtime.show(id)).waiting).toHaveLength(1));
    const again = await approveFirst(runtime, await runtime.show(id));
    expect(again.waiting).toMatchObject([{ id: `${id}/editor@2`, revision: 2 }]);
    expect(signals[0].aborted).toBe(true);
  });
});

describe("reviews", () => {
  test("an approval names its digest, revision and reviewer", async () => {
    const { flow, send } = publishing();
    const runtime = await open();
    const { id, waiting } = await runtime.run(flow);
    expect(waiting).toMatchObject([
      { id: `${id}/editor`, kind: "review", digest: digestOf("first"), payload: "first", role: "editor" },
    ]);
    await expect(runtime.approve(waiting[0].id, { digest: digestOf("other") })).rejects.toMatchObject({
      code: "digest_mismatch",
    });
    await expect(runtime.approve(waiting[0].id, {})).rejects.toMatchObject({ code: "invalid_option" });
    expect(send).not.toHaveBeenCalled();
    await runtime.approve(waiting[0].id, { digest: waiting[0].digest, by: "reviewer-1" });
    expect((await runtime.resume(id)).output).toMatchObject({
      by: "reviewer-1",
      revision: 1,
      digest: digestOf("first"),
    });
    expect(send.mock.calls).toEqual([["first"]]);
  });

  test("a second reviewer's edit goes back to the first", async () => {
    const flow = workflow("flow")
      .review("legal", { of: "input" })
      .review("editor", { of: "input", edit: z.string() })
      .done(() => 1);
    const runtime = await open();
    const { id, waiting } = await approveFirst(runtime, await runtime.run(flow, "first"));
    await runtime.revise(waiting[0].id, { value: "second" });
    expect((await runtime.resume(id)).waiting).toMatchObject([{ id: `${id}/legal@2`, payload: "second" }]);
  });

  test("an edit that fails a guard comes back to the reviewer, undone", async () => {
    const runtime = await open();
    const { id, waiting } = await runtime.run(publishing().flow);
    await runtime.revise(waiting[0].id, { value: "bad" });
    expect((await runtime.resume(id)).waiting).toMatchObject([
      { payload: "first", refusedEdit: expect.stringContaining("it says bad") },
    ]);
  });

  test("so does one that makes a check throw", async () => {
    const flow = workflow("flow")
      .validate("parses", { of: "input", check: (text) => !!JSON.parse(text) })
      .review("editor", { of: "input", edit: z.string() })
      .done(() => 1);
    const runtime = await open();
    const { id, waiting } = await runtime.run(flow, "{}");
    await runtime.revise(waiting[0].id, { value: "{oops" });
    expect((await runtime.resume(id)).waiting).toMatchObject([
      { payload: "{}", refusedEdit: expect.stringContaining("JSON") },
    ]);
  });

  test("no edit is taken without a schema, or without the code that holds it", async () => {
    const db = scratchDb();
    const runtime = await open({ db });
    const fixed = await runtime.run(publishing({ edit: undefined }).flow);
    await expect(runtime.revise(fixed.waiting[0].id, { value: "x" })).rejects.toMatchObject({
      code: "not_editable",
    });
    const { waiting } = await runtime.run(publishing().flow);
    await expect((await open({ db })).revise(waiting[0].id, { value: "x" })).rejects.toMatchObject({
      code: "workflow_missing",
    });
  });

  async function denied(onDeny) {
    const { flow, send } = publishing({ onDeny });
    const runtime = await open();
    const {
      id,
      waiting: [review],
    } = await runtime.run(flow);
    await runtime.deny(review.id, { by: "reviewer-1", note: "too long" });
    const result = await runtime.resume(id);
    expect(send).not.toHaveBeenCalled();
    return { runtime, review, result };
  }

  test("a denial ends the run", async () => {
    expect((await denied("end")).result).toMatchObject({
      status: "denied",
      error: { message: "Denied by reviewer-1: too long" },
    });
  });

  test("or pauses it, under a new id", async () => {
    const { runtime, review, result } = await denied("pause");
    expect(result).toMatchObject({
      status: "waiting",
      waiting: [{ denial: { by: "reviewer-1", note: "too long" } }],
    });
    await expect(runtime.approve(review.id, review)).rejects.toMatchObject({ code: "already_answered" });
    expect((await approveFirst(runtime, result)).status).toBe("done");
  });

  test("or sends it back with the reviewer's note", async () => {
    expect((await denied(goto("draft", { max: 1 }))).result.waiting[0].payload).toBe(
      "redone: Denied by reviewer-1: too long",
    );
  });

  test("an expired review cannot be approved, even if no worker saw it expire", async () => {
    const { flow, send } = publishing({ expires: "1h" });
    const runtime = await open({ adopt: false });
    const { id, waiting } = await runtime.run(flow);
    vi.spyOn(Date, "now").mockReturnValueOnce(waiting[0].expiresAt);
    await expect(runtime.approve(waiting[0].id, waiting[0])).rejects.toMatchObject({
      code: "not_open",
      message: expect.stringMatching(/expired/),
    });
    vi.restoreAllMocks();
    expect(await runtime.resume(id)).toMatchObject({ status: "denied", error: { code: "review_expired" } });
    expect(send).not.toHaveBeenCalled();
  });

  test("a worker wakes a waiting run when its review expires", async () => {
    const runtime = await open();
    const id = await runtime.start(
      workflow("flow")
        .review("ok", { of: "input", expires: 50, onTimeout: () => "lapsed" })
        .done(({ ok }) => ok),
    );
    await eventually(async () => expect((await runtime.show(id)).output).toBe("lapsed"));
  });
});
