import { goto, workflow } from "keelson";
import { expect, test, vi } from "vitest";
import { accepted } from "../support/flows.ts";
import { approveFirst } from "../support/scratch.ts";
import { onEveryHost } from "./hosts.ts";

onEveryHost("forks", ({ open, newPlace }) => {
  async function published({ send = vi.fn((text) => `receipt for ${text}`), reviewed = true } = {}) {
    const code = { gather: vi.fn(() => "notes"), draft: vi.fn(() => "first"), polish: vi.fn(() => 1), send };
    const drafted = workflow("flow").parallel("found", { gather: code.gather }).step("draft", code.draft);
    const flow = (reviewed ? drafted.review("editor", { of: "draft" }) : drafted)
      .step("polish", code.polish)
      .effect("sent", send, { of: "draft", requires: reviewed ? ["editor"] : [] })
      .done(({ found, sent }) => ({ found, sent }), accepted);
    const runtime = await open();
    const started = await runtime.run(flow);
    const source = reviewed ? await approveFirst(runtime, started) : started;
    const fork = async (from, options = {}, id = source.id) =>
      runtime.resume(await runtime.fork(id, { from, ...options }));
    return { runtime, source, fork, ...code };
  }

  test("a fork reruns from its node on recorded results, and takes the receipt of the same payload", async () => {
    const { source, fork, gather, draft, send } = await published({ reviewed: false });
    const forked = await fork("draft");
    expect(forked.id).not.toBe(source.id);
    expect(forked.output).toEqual(source.output);
    expect((await fork("draft", {}, forked.id)).output).toEqual(source.output);
    expect([gather, draft, send].map(({ mock }) => mock.calls.length)).toEqual([1, 3, 1]);
  });

  test("an approval does not carry over, even from before the fork's node", async () => {
    const { runtime, fork, polish, send } = await published();
    const forked = await fork("sent");
    expect(forked.waiting).toMatchObject([{ id: `${forked.id}/editor`, payload: "first" }]);
    expect((await approveFirst(runtime, forked)).status).toBe("done");
    expect([polish, send].map(({ mock }) => mock.calls.length)).toEqual([1, 1]);
    expect((await fork("done")).status).toBe("done");
  });

  test("another payload at the same effect is sent only when a person says so, or the fork asks for it", async () => {
    const { runtime, source, fork, draft, send } = await published({ reviewed: false });
    draft.mockReturnValue("second");
    const [denied, approved] = [await fork("draft"), await fork("draft")];
    expect(denied.waiting).toMatchObject([{ kind: "review", payload: "second", mayRepeat: source.id }]);
    await runtime.deny(denied.waiting[0].id);
    expect((await runtime.resume(denied.id)).status).toBe("denied");
    expect(send).toHaveBeenCalledOnce();
    expect((await approveFirst(runtime, approved)).output.sent.value).toBe("receipt for second");
    expect((await fork("sent", { repeatEffects: true })).status).toBe("done");
    expect(send.mock.calls.map(([text]) => text)).toEqual(["first", "second", "first"]);
  });

  test("the question whether a fork may send cannot be revised, and says so", async () => {
    const { runtime, fork, draft } = await published({ reviewed: false });
    draft.mockReturnValue("second");
    const forked = await fork("draft");
    await expect(runtime.revise(forked.waiting[0].id, { value: "third" })).rejects.toMatchObject({
      code: "not_editable",
    });
    expect((await approveFirst(runtime, forked)).output.sent.value).toBe("receipt for second");
  });

  test("an effect whose outcome is unknown is not sent by a fork, nor after it was abandoned", async () => {
    const { runtime, source, fork, send } = await published({
      reviewed: false,
      send: vi.fn(() => Promise.reject(new Error("reset"))),
    });
    expect((await fork("sent")).waiting).toMatchObject([{ mayRepeat: source.id }]);
    await runtime.resolve(source.waiting[0].id, { resolution: "abandon" });
    expect((await fork("sent")).waiting).toMatchObject([{ mayRepeat: source.id }]);
    expect(send).toHaveBeenCalledOnce();
  });

  test("a failed run is forked onto mended code, keeps what it skipped, and sends what it never reached", async () => {
    const sends = [];
    const version = (mend) =>
      mend(
        workflow("flow")
          .effect("first", () => sends.push("first"), { of: "input" })
          .route("pick", () => "skip", { skip: goto("broken"), go: () => 1 })
          .step("skipped", () => sends.push("skipped")),
      )
        .effect("second", () => sends.push("second"), { of: "broken" })
        .done(({ added }) => added, accepted);
    const place = newPlace();
    const { id, status } = await (await open(place)).run(
      version((flow) => flow.step("broken", () => JSON.parse("{"))),
      "x",
    );
    expect(status).toBe("failed");
    const runtime = await open({
      ...place,
      workflows: [version((flow) => flow.step("broken", () => "mended").step("added", () => "new"))],
    });
    await expect(runtime.fork(id, { from: "second" })).rejects.toThrow(/reached: first, pick, broken/);
    expect((await runtime.resume(await runtime.fork(id, { from: "broken" }))).output).toBe("new");
    expect(sends).toEqual(["first", "second"]);
  });
});
