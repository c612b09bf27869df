import { Rejected } from "keelson";
import { approvalGate, guardrailSandwich } from "keelson/patterns";
import { expect, test } from "vitest";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { asked, bench, expectSound, fails, killedAt, lateAt, ran, snag } from "../support/pattern-runs.ts";
import { approveFirst } from "../support/scratch.ts";

function deploys(more = {}) {
  const log = [];
  const flow = guardrailSandwich("deploy", {
    action: (version) => log.push(`deploy ${version}`),
    before: { tested: (version) => version !== "untested" || ["It has no tests."] },
    after: { healthy: ({ payload }) => payload !== "bad" || ["It is down."] },
    undo: ({ input }) => log.push(`undo ${input}`),
    ...more,
  });
  return { flow, log };
}

test.each([
  ["refuses", () => ["No."], /"deploy-first": No\./],
  ["crashes", fails("Boom."), /did not finish: Boom/],
  ["forgets to answer", () => {}, /must return true, false/],
])("after a check that %s, neither the next check nor the tool is called", async (_, first, message) => {
  const { flow, log } = deploys({ before: { first, second: () => log.push("second") > 0 } });
  const { status, error } = await ran(flow, "v2");
  expect([status, error.message, log]).toEqual(["denied", expect.stringMatching(message), []]);
});

test("a check that hangs is a veto", async () => {
  const place = snag();
  const { flow, log } = deploys({ before: { slow: (_, context) => place.hang(context) } });
  expect([(await lateAt(place, "1m", flow, "v2")).status, log]).toEqual(["denied", []]);
});

test("a check after the action accepts it, or has it undone", async () => {
  const { flow, log } = deploys();
  expect((await ran(flow, "v2")).output).toMatchObject({ status: "sent", value: 1 });
  const { error } = await ran(flow, "bad");
  expect(error).toMatchObject({ message: expect.stringMatching(/It is down/), undo: [{ status: "undone" }] });
  expect(log).toEqual(["deploy v2", "deploy bad", "undo bad"]);
  const stuck = deploys({ undo: () => Promise.reject(new Rejected("Locked.")) });
  expect((await ran(stuck.flow, "bad")).error.code).toBe("undo_failed");
});

test("a crash in a check after the action does not repeat the action", async () => {
  const place = snag();
  const { flow, log } = deploys({
    after: { healthy: (_, context) => place.hang(context).then(() => false) },
  });
  expect([(await killedAt(place, flow, "v2")).status, log]).toEqual(["failed", ["deploy v2", "undo v2"]]);
});

test("inside an approval gate, its checks are made again after the wait", async () => {
  let quiet = true;
  const { flow, log } = deploys({ before: { quiet: () => quiet } });
  const runtime = await bench();
  const waiting = await runtime.run(approvalGate("release", { action: flow }), "v2");
  quiet = false;
  expect([(await approveFirst(runtime, waiting)).status, log]).toEqual(["denied", []]);
});

test("a model holds a payload to a policy", async () => {
  const { url, requests } = await mockModels((request) =>
    says({ complies: asked(request).data.subject !== "friday", reason: "It is Friday." }),
  );
  const { flow, log } = deploys({
    before: { day: { policy: "Never on a Friday.", model: PROVIDERS.anthropic(url) } },
  });
  expect((await ran(flow, "friday")).error.message).toMatch(/It is Friday/);
  await ran(flow, "monday");
  expect([log, asked(requests[0]).told]).toEqual([
    ["deploy monday"],
    expect.stringMatching(/Never on a Friday/),
  ]);
});

test("it passes exploration", () =>
  expectSound("guardrail-sandwich", deploys().flow, { inputs: ["v2", "bad", "untested"], samples: 0 }));

test("bad options are refused", () => {
  expect(() => deploys({ before: undefined, after: undefined })).toThrow(/needs checks/);
  expect(() => deploys({ before: { day: { polcy: "x" } } })).toThrow(/"polcy" is not one of/);
  expect(() => deploys({ action: undefined })).toThrow(/needs an action/);
});
