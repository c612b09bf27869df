import { planTool, workflow } from "keelson";
import { lawWarnings } from "keelson/advisor";
import { blastRadiusControl, guardrailSandwich } from "keelson/patterns";
import { expect, it } from "vitest";

const accepted = { evidence: () => true };
const send = () => {};
const paying = (options = {}) =>
  workflow("pay")
    .validate("small", { of: "input", check: () => true })
    .review("clerk", { of: "input" })
    .effect("paid", send, { of: "input", ...options })
    .done(() => 1, accepted);
const many = (each) =>
  workflow("many")
    .map("each", ({ input }) => input, each)
    .done(() => 1, accepted);

it("warns of an effect that has no guard and no undo, with its path", () => {
  const outer = (options?) =>
    workflow("outer")
      .child("inner", paying(), options)
      .done(() => 1, accepted);
  expect(lawWarnings(outer())).toEqual([
    { law: 2, path: "inner/paid", message: expect.stringMatching(/no guard and no undo/) },
  ]);
  expect(lawWarnings(outer({ undo: send }))).toEqual([]);
  expect(lawWarnings(paying({ undo: send }))).toEqual([]);
  expect(lawWarnings(paying({ requires: ["small"] }))).toEqual([]);
  expect(
    lawWarnings(guardrailSandwich("safe", { action: send, before: { ok: () => true }, ...accepted })),
  ).toEqual([]);
});

it("warns of sends that repeat with no person and no cap", () => {
  expect(lawWarnings(many(paying({ requires: ["small"] })))).toMatchObject([
    { law: 2, message: expect.stringMatching(/"each" can send "paid"/) },
  ]);
  expect(lawWarnings(many(paying({ requires: ["clerk"] })))).toEqual([]);
  const radius = blastRadiusControl("radius", { limits: { actions: { max: 3, per: "1h" } } });
  expect(lawWarnings(many(radius.guard("capped", { action: send, ...accepted })))).toEqual([]);
});

it("warns of too much for the time", () => {
  const planned = (time) =>
    workflow("planned", { budget: { time } })
      .orchestrate("work", ({ input }) => input, { a: planTool({ run: send }) })
      .done(() => 1);
  expect(lawWarnings(planned("20s"))).toMatchObject([{ law: 1, path: "work" }]);
  expect(lawWarnings(planned("2h"))).toEqual([]);

  const ids = [
    "context-triage",
    "rag-pipeline",
    "react-loop",
    "tool-dispatch",
    "handoff-chain",
    "skill-package",
    "failure-journal",
    "self-heal-loop",
  ];
  const crowded = (count) =>
    ids
      .slice(0, count)
      .reduce(
        (flow, pattern) => flow.child(pattern, workflow(pattern, { pattern }).done(send)),
        workflow("crowded", { budget: { time: "30s" } }).open(),
      )
      .done(send);
  expect([7, 8].map((count) => lawWarnings(crowded(count)).length)).toEqual([0, 1]);
});

it("holds a workflow to its job", () => {
  const job = { time: "8h", volume: 200, authority: "irreversible", missCost: 10 };
  expect(
    lawWarnings(workflow("bare").done(send), job).map(
      ({ law, message }) => `${law} ${message.split(".")[0]}`,
    ),
  ).toEqual([
    "2 It has no Guardrail Sandwich",
    "3 It has no Generator-Critic",
    "4 It has no Fan-Out/Gather",
    "4 It has no Hierarchical Delegation",
  ]);
});
