import { digestOf, quorum, Rejected, workflow } from "keelson";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Catalog } from "../../src/runtime/catalog.ts";
import { SqlHost } from "../../src/runtime/sql-host.ts";
import { THIS_MACHINE } from "../../src/runtime/this-machine.ts";
import { SqliteStore } from "../../src/stores/sqlite/store.ts";
import { Secrets } from "../../src/values/secrets.ts";
import { accepted, lost, quickly, sending } from "../support/flows.ts";
import { approveFirst, eventsOf, eventually, gate, open, scratchDb } from "../support/scratch.ts";

describe("outcomes", () => {
  test("a return confirms it", async () => {
    const send = vi.fn((_, { key }) => `stored ${key}`);
    const { output } = await (await open()).run(sending(send), { n: 1 });
    expect(output).toEqual({
      key: output.key,
      digest: digestOf({ n: 1 }),
      source: "response",
      value: `stored ${output.key}`,
    });
  });

  test("the journal is synced with the intent before the call, and not between plain steps", async () => {
    const store = await SqliteStore.open(scratchDb());
    const commit = store.commit.bind(store);
    const history = [];
    store.commit = async (batch) => {
      const taken = await commit(batch);
      if (batch.sync)
        history.push(
          JSON.parse(batch.changes[0].entry.events)
            .map(({ type }) => type)
            .join(" "),
        );
      return taken;
    };
    const host = await SqlHost.open(store, {
      machine: THIS_MACHINE,
      catalog: new Catalog(),
      secrets: new Secrets(),
      leaseMs: 5000,
      models: {},
    });
    onTestFinished(() => host.close());
    await host.run(
      workflow("flow")
        .step("a", () => 1)
        .step("b", () => 2)
        .effect("sent", () => history.push("CALL"), { of: "b" })
        .done(() => 1, accepted),
    );
    expect(history).toEqual([
      "effect.sending",
      "CALL",
      expect.stringContaining("effect.confirmed"),
      expect.stringContaining("scope.ended"),
    ]);
  });

  test("a rejection fails it or takes the error route, and is retried only if it says so", async () => {
    const runtime = await open();
    const refuse = vi.fn(() => Promise.reject(new Rejected("no funds")));
    expect(await runtime.run(sending(refuse))).toMatchObject({
      status: "failed",
      error: { name: "Rejected" },
    });
    expect((await runtime.run(sending(refuse, { onError: () => "invoice" }))).output).toBe("invoice");
    expect(refuse).toHaveBeenCalledTimes(2);
    const busy = vi.fn().mockRejectedValueOnce(new Rejected("busy", { retryable: true }));
    expect((await runtime.run(sending(busy))).status).toBe("done");
  });

  test("only proof that it cannot land lets it be sent again", async () => {
    const send = vi.fn().mockImplementationOnce(lost);
    expect((await (await open()).run(sending({ send, lookup: () => ({ status: "never" }) }))).status).toBe(
      "done",
    );
    expect(send).toHaveBeenCalledTimes(2);
  });

  test("a receipt that cannot be stored is not mistaken for a failed send", async () => {
    const send = vi.fn(() => new Response("ok"));
    const runtime = await open();
    const { id, error } = await runtime.run(
      sending({ send, idempotent: true }, { onError: () => "as if unsent" }),
    );
    expect(error.message).toMatch(/The effect happened, but its receipt is lost/);
    expect(await eventsOf(runtime, id, "effect.confirmed")).toHaveLength(1);
    expect(send).toHaveBeenCalledOnce();
  });

  test("each pass of a loop is its own effect", async () => {
    const keys = new Set();
    const body = workflow("body")
      .effect("sent", (_, { key }) => void keys.add(key), { of: "input" })
      .done(({ input }) => input + 1, accepted);
    await (await open()).run(
      workflow("flow")
        .loop("n", () => 0, body, { until: (n) => n === 3, max: 3 })
        .done(() => 1),
    );
    expect(keys.size).toBe(3);
  });
});

describe("a person resolves an unknown effect", () => {
  async function unknown(done?) {
    const send = vi.fn(lost);
    const runtime = await open();
    const { id, waiting } = await runtime.run(sending(send, {}, done));
    const resolve = async (resolution, more?) => {
      await runtime.resolve(waiting[0].id, { resolution, by: "ops", ...more });
      return runtime.resume(id);
    };
    return { runtime, id, send, resolve };
  }

  test("as happened, which still has to pass the acceptance check", async () => {
    const { resolve, send } = await unknown();
    expect((await resolve("happened", { receipt: 7 })).output).toMatchObject({
      source: "person",
      by: "ops",
      value: 7,
    });
    expect(send).toHaveBeenCalledOnce();
    const doubted = await unknown({ evidence: () => ["not there"], retry: quickly });
    expect(await doubted.resolve("happened")).toMatchObject({
      status: "failed",
      error: { code: "evidence_failed" },
    });
  });

  test("as absent, which buys one send however often it is said", async () => {
    const { resolve, send } = await unknown();
    await resolve("absent");
    expect((await resolve("absent")).waiting).toMatchObject([{ id: expect.stringMatching(/sent:2$/) }]);
    expect(send).toHaveBeenCalledTimes(2);
    await expect(resolve("happened")).rejects.toMatchObject({ code: "already_answered" });
  });

  test("by giving up, which no join or route above it can hide", async () => {
    const flow = workflow("outer")
      .parallel("all", { inner: sending(lost), other: () => 1 }, { join: "partial", onError: () => 1 })
      .done(() => 1, accepted);
    const runtime = await open();
    const { id, waiting } = await runtime.run(flow);
    await runtime.resolve(waiting[0].id, { resolution: "abandon" });
    expect((await runtime.resume(id)).status).toBe("unknown");
  });

  test.each([
    ["absent", "cancelled"],
    ["happened", "cancelled"],
    ["abandon", "unknown"],
  ])("a cancelled run waits for it; %s then ends it as %s", async (resolution, status) => {
    const { runtime, id, resolve, send } = await unknown();
    await runtime.cancel(id);
    expect((await runtime.resume(id)).status).toBe("waiting");
    expect((await resolve(resolution)).status).toBe(status);
    expect(send).toHaveBeenCalledOnce();
  });
});

describe("endings", () => {
  test("a loser's unknown effect keeps the run from being done", async () => {
    const called = gate();
    const loser = sending(() => called.open() || lost());
    const flow = workflow("outer")
      .parallel("race", { loser, winner: () => called }, { join: quorum(1) })
      .done(() => 1, accepted);
    expect(await (await open()).run(flow)).toMatchObject({
      status: "waiting",
      waiting: [{ kind: "effect" }],
    });
  });

  test.each([[false], [undefined], [{ ok: false }]])("evidence of %j is not done", async (verdict) => {
    expect(
      (await (await open()).run(sending(() => 1, {}, { evidence: () => verdict, retry: quickly }))).status,
    ).toBe("failed");
  });
});

describe("the last checks", () => {
  test("authorize sees the approval, and a permission withdrawn since stops the effect", async () => {
    const send = vi.fn();
    const authorize = vi.fn(() => false);
    const flow = workflow("flow")
      .review("ok", { of: "input", role: "payer" })
      .effect("sent", { send, authorize }, { of: "input", requires: ["ok"] })
      .done(() => 1, accepted);
    const runtime = await open();
    const waiting = await runtime.run(flow, 5);
    expect(authorize).not.toHaveBeenCalled();
    expect(await approveFirst(runtime, waiting)).toMatchObject({
      status: "denied",
      error: { code: "unauthorized" },
    });
    expect(authorize.mock.calls[0][0]).toMatchObject({
      payload: 5,
      passes: [{ guard: "ok", role: "payer", by: expect.any(String) }],
    });
    expect(send).not.toHaveBeenCalled();
  });

  test.each([
    ["throws", { authorize: lost }, {}],
    ["returns something that only looks true", { authorize: () => "yes" }, {}],
    [
      "is slower than sendWithin",
      { authorize: () => new Promise((resolve) => setTimeout(resolve, 30, true)) },
      { sendWithin: 5 },
    ],
    [
      "outlasts the timeout",
      { authorize: () => new Promise((resolve) => setTimeout(resolve, 60, true)) },
      { timeout: 5 },
    ],
    ["changes the payload's bytes", { authorize: ({ payload }) => !!payload.fill(9) }, {}],
  ])("nothing is sent, and nothing is unknown, if authorize %s", async (_, hooks, options) => {
    const send = vi.fn();
    const { status } = await (await open()).run(sending({ send, ...hooks }, options), new Uint8Array(2));
    expect(["failed", "denied"]).toContain(status);
    expect(send).not.toHaveBeenCalled();
  });

  test("a run cancelled while authorize is thinking sends nothing", async () => {
    const [asked, answer] = [gate(), gate()];
    const send = vi.fn();
    const db = scratchDb();
    const runtime = await open({ db });
    const running = runtime.run(sending({ send, authorize: (_, { run }) => asked.open(run) || answer }));
    await (await open({ db })).cancel(await asked);
    answer.open(true);
    expect((await running).status).toBe("cancelled");
    expect(send).not.toHaveBeenCalled();
  });

  test("bytes changed in memory after a guard are not what is sent", async () => {
    const send = vi.fn();
    const flow = workflow("flow")
      .validate("ok", { of: "input", check: () => true })
      .step("meddle", ({ input }) => void input.fill(9))
      .effect("sent", (bytes) => send([...bytes]), { of: "input", requires: ["ok"] })
      .done(() => 1, accepted);
    await (await open()).run(flow, new Uint8Array([1, 2]));
    expect(send).toHaveBeenCalledWith([1, 2]);
  });
});

describe("resources", () => {
  test("a holder that is only resting between attempts needs no person", async () => {
    const busy = Object.assign(new Rejected("busy", { retryable: true }), { retryAfterMs: 5200 });
    const flow = sending({ send: vi.fn().mockRejectedValueOnce(busy), resource: "account" });
    const runtime = await open();
    const first = await runtime.start(flow);
    await eventually(async () => expect((await runtime.summary(first)).attended).toBe(false));
    expect((await runtime.run(flow)).status).toBe("done");
  });

  test("branches of one run queue behind its own unknown effect", async () => {
    const send = vi.fn().mockImplementationOnce(lost);
    const flow = workflow("outer")
      .map("all", () => [1, 2, 3], sending({ send, resource: "account" }))
      .done(() => 1);
    const runtime = await open({ adopt: false });
    const { id, waiting } = await runtime.run(flow);
    expect(waiting.map(({ kind }) => kind)).toEqual(["effect", "resource", "resource"]);
    await runtime.resolve(waiting[0].id, { resolution: "happened" });
    expect((await runtime.resume(id)).status).toBe("done");
    expect(send).toHaveBeenCalledTimes(3);
  });
});
