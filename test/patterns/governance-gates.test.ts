import { agent, spansOf, tool, workflow } from "keelson";
import { approvalGate, blastRadiusControl } from "keelson/patterns";
import { scriptedModel, testRuntime } from "keelson/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { bench, expectSound } from "../support/pattern-runs.ts";
import { approveFirst } from "../support/scratch.ts";

const Refund = z.object({ by: z.string(), to: z.string(), usd: z.number() });
const small = { by: "ada", to: "shop", usd: 5 };
const large = { ...small, usd: 500 };

function refunds(more = {}) {
  const sent = [];
  const gate = approvalGate("refund", {
    input: Refund,
    action: (refund) => sent.push(refund),
    evidence: ({ value }) => value === undefined || value <= sent.length,
    deny: { sanctioned: ({ to }) => to === "banned" },
    allow: { small: ({ usd }) => usd < 50 },
    requester: ({ by }) => by,
    ...more,
  });
  return { gate, sent };
}

test.each([
  ["rules", "done", "waiting"],
  ["ask-always", "waiting", "waiting"],
  ["unattended", "done", "denied"],
])("in the mode %s, deny beats allow and an unmatched action never runs unasked", async (mode, ...ends) => {
  const { gate, sent } = refunds({ mode });
  const runtime = await bench();
  expect((await runtime.run(gate, { ...small, to: "banned" })).error.message).toMatch(/rule "sanctioned"/);
  expect([(await runtime.run(gate, small)).status, (await runtime.run(gate, large)).status]).toEqual(ends);
  expect(sent).toEqual(ends[0] === "done" ? [small] : []);
});

test("an ask rule beats allow, and a rule that breaks never lets an action by", async () => {
  const runtime = await bench();
  const broken = { broken: () => Promise.reject(new Error("Down.")) };
  const ends = [];
  for (const more of [
    { ask: { all: () => true } },
    { deny: broken },
    { deny: { mute: () => {} } },
    { allow: broken },
  ])
    ends.push((await runtime.run(refunds(more).gate, small)).status);
  expect(ends).toEqual(["waiting", "denied", "denied", "waiting"]);
});

test("only a listed person other than the requester can approve, even after an edit and a restart", async () => {
  const { gate, sent } = refunds({ approvers: { people: ["ada", "bob"] } });
  const runtime = await bench({ workflows: [gate] });
  let run = await runtime.run(gate, large);
  await runtime.revise(run.waiting[0].id, { by: "ada", value: { ...large, by: "eve" } });
  run = await runtime.resume(run.id);
  for (const by of [" ADA", "mallory"]) run = await approveFirst(runtime, run, by);
  expect([run.status, sent]).toEqual(["waiting", []]);
  await runtime.restart();
  run = await approveFirst(runtime, run, "bob");
  expect(run.output).toMatchObject({ status: "sent", approvedBy: ["bob"], payload: { by: "eve" }, value: 1 });
  const { effect, pattern } = (await spansOf(runtime, run.id)).find(({ kind }) => kind === "effect");
  expect(pattern).toBe("approval-gate");
  expect(effect.guards).toEqual(expect.arrayContaining(["refund-rules", "refund-review", "refund-approver"]));
});

test("expiry denies, and so does a deny rule that comes true during the wait", async () => {
  let frozen = false;
  const { gate, sent } = refunds({ deny: { freeze: () => frozen }, approvers: { expires: "1h" } });
  const runtime = await bench();
  const [first, second] = [await runtime.run(gate, large), await runtime.run(gate, large)];
  frozen = true;
  expect((await approveFirst(runtime, first, "bob")).status).toBe("denied");
  await runtime.clock.advance("1h");
  expect((await runtime.show(second.id)).error.code).toBe("review_expired");
  expect(sent).toEqual([]);
});

test.each(["model", "function"])(
  "a %s's grade lets by only what is reversible and slight, and no grade is the worst",
  async (kind) => {
    const grades = { 60: { reversible: true, impact: "low" }, 70: { reversible: false, impact: "low" } };
    const { url } = await mockModels(({ messages }) =>
      says(grades[JSON.parse(messages.at(-1).content).usd] ?? "?"),
    );
    const grade = kind === "model" ? PROVIDERS["openai chat"](url) : ({ usd }) => grades[usd];
    const { gate } = refunds({ mode: "graded", grade });
    const runtime = await bench();
    const ends = [];
    for (const usd of [60, 70, 80]) ends.push((await runtime.run(gate, { ...small, usd })).status);
    expect(ends).toEqual(["done", "waiting", "waiting"]);
  },
);

test("in nested gates, an edit faces every gate's rules, and each gate's person is asked", async () => {
  const sent = [];
  const radius = blastRadiusControl("till", { limits: { usd: { each: 5000 } } });
  const gate = approvalGate("finance", {
    input: Refund,
    allow: { modest: ({ usd }) => usd < 1000 },
    action: approvalGate("team", {
      deny: { sanctioned: ({ to }) => to === "banned" },
      action: radius.guard("pay", {
        action: (refund) => sent.push(refund),
        impact: ({ usd }) => ({ usd }),
        evidence: () => true,
      }),
    }),
  });
  const runtime = await bench();
  let run = await runtime.run(gate, large);
  for (const [edit, why] of [
    [{ to: "banned" }, /sanctioned/],
    [{ usd: 2000 }, /approval of "finance"/],
  ]) {
    await runtime.revise(run.waiting[0].id, { value: { ...large, ...edit } });
    run = await runtime.resume(run.id);
    expect(run.waiting[0]).toMatchObject({ payload: large, refusedEdit: expect.stringMatching(why) });
  }
  run = await runtime.run(gate, { ...large, usd: 2000 });
  await runtime.revise(run.waiting[0].id, { value: { ...large, usd: 9000 } });
  run = await runtime.resume(run.id);
  expect(run.waiting[0].refusedEdit).toMatch(/allows one action 5000/);
  run = await approveFirst(runtime, await approveFirst(runtime, run, "cfo"), "lead");
  expect([run.output.approvedBy, sent]).toEqual([["cfo", "lead"], [{ ...large, usd: 2000 }]]);
});

test("as an agent's tool, its denial goes back to the model", async () => {
  const { gate, sent } = refunds();
  const call = (input) => ({ toolCalls: [{ tool: "refund", input }] });
  const model = scriptedModel([call({ ...small, to: "banned" }), call(small), "Done."]);
  const clerk = agent("clerk", {
    tools: { refund: tool({ description: "Refunds.", workflow: gate }) },
    evidence: () => true,
  });
  const runtime = await testRuntime({ model });
  expect((await runtime.run(clerk, "Refund them.")).status).toBe("done");
  expect(JSON.stringify(model.calls[1])).toMatch(/sanctioned/);
  expect(sent).toEqual([small]);
  await runtime.close();
});

test("with no action it gives a decision", async () => {
  const runtime = await bench();
  const run = await approveFirst(runtime, await runtime.run(approvalGate("loan", {}), { id: 7 }), "officer");
  expect(run.output).toMatchObject({ status: "cleared", payload: { id: 7 }, approvedBy: ["officer"] });
});

test("it passes exploration", async () => {
  const inputs = [small, large, { ...small, to: "banned" }];
  await expectSound("approval-gate", refunds().gate, { inputs, samples: 0 });
});

test.each([
  [{ denny: {} }, /"denny" is not one of/],
  [{ mode: "yolo" }, /mode must be/],
  [{ deny: { all: true } }, /must be a function/],
  [{ approvers: { people: [] } }, /list of names/],
  [{ action: workflow("other").done(() => 1) }, /no other workflow/],
  [{ action: approvalGate("refund", { action: () => 1 }) }, /named "refund"/],
  [{ action: approvalGate("inner", { action: () => 1, evidence: () => true }) }, /evidence is set already/],
])("bad options are refused: %#", (more, message) => {
  expect(() => refunds(more)).toThrow(message);
});
