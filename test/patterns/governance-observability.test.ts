import { generate, invariantsOf, List, mailbox, Rejected, workflow } from "keelson";
import { approvalGate, observabilityHarness } from "keelson/patterns";
import { scriptedModel } from "keelson/testing";
import { expect, test } from "vitest";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { asked, bench, expectSound, fails } from "../support/pattern-runs.ts";
import { approveFirst, eventually, open, scratchDb } from "../support/scratch.ts";
import { execute, tamper } from "../support/tampering.ts";

const CARD = "4111111111111111";
const pay = workflow("pay")
  .step("amount", () => 100)
  .step("fee", () => 2)
  .done(({ amount, fee }) => amount + fee);
const declined = workflow("declined").done(fails(`Card ${CARD} was declined.`));
const redact = { fields: ["apiKey"], text: [/\d{16}/] };
const raised = ({ events }) => ({ events: events.replace("102", "902") });

test.each([
  ["an altered event", (db, id) => tamper(db, id, raised, false), "hash-chain"],
  ["a missing event", (db) => execute(db, "DELETE FROM entries WHERE place & 255 = 2"), "hash-chain"],
  ["an altered event with forged hashes", (db, id) => tamper(db, id, raised), "seal"],
])("%s is detected", async (_, damage, invariant) => {
  const harness = observabilityHarness("audit", { values: true });
  const db = scratchDb();
  const runtime = await open({ db });
  const { id } = await runtime.run(pay, {});
  const { seal, alerts } = await harness.inspect(runtime, id);
  await runtime.close();
  damage(db, id);
  const report = await harness.inspect(await open({ db }), id, { seal });
  expect([alerts, report.alerts]).toMatchObject([[], [{ run: id, rule: "integrity" }]]);
  expect(report.violations.map((each) => each.invariant)).toContain(invariant);
});

test("totals agree with the run's usage, and a seal holds as the run goes on", async () => {
  const flow = workflow("note")
    .child("text", generate("writer"))
    .child("sent", approvalGate("send", { action: () => {}, evidence: () => true }))
    .done(() => "Sent.");
  const harness = observabilityHarness("audit");
  const runtime = await bench({ model: scriptedModel([new Error("Overloaded"), "Hello"]) });
  const waiting = await runtime.run(flow, "Greet");
  const { seal } = await harness.inspect(runtime, waiting.id);
  const { id, usage } = await approveFirst(runtime, waiting);
  const { totals, violations, spans } = await harness.inspect(runtime, id, { seal });
  expect(violations).toEqual([]);
  expect(totals).toMatchObject({ tokens: usage.tokens, modelCalls: 2, failures: 1, reviews: 1, effects: 1 });
  expect(totals.byPattern).toMatchObject({ "approval-gate": { tokens: 0, reviews: 1, effects: 1 } });
  expect(totals.byNode["note.text"].visits).toBe(1);
  expect(JSON.stringify(spans)).not.toMatch(/Hello|Greet/);
});

test("spans are linked through the tasks that a run hands on", async () => {
  const runtime = await open({ db: ":memory:", mailboxes: { payments: mailbox({ workflow: pay }) } });
  const giver = workflow("giver").done((_, context) => context.submit("payments", {}));
  const { id, output } = await runtime.run(giver, {});
  await runtime.work();
  await eventually(async () => expect((await runtime.show(output.id)).status).toBe("done"));
  const { spans } = await observabilityHarness("audit").inspect(runtime, id);
  expect(spans.map(({ name }) => name)).toContain("fee");
  const orphans = spans.filter(({ parent }, at) => !spans.slice(0, at).some((span) => span.id === parent));
  expect(orphans).toEqual([spans[0]]);
});

test("private text is hidden wherever it stands, and values are bounded", async () => {
  const runtime = await bench();
  const input = {
    deep: new Map([["API_KEY", "hunter2"]]),
    cards: List.of(Number(CARD), { [CARD]: new Error(CARD) }),
    long: `${"x".repeat(1990)} ${CARD} ${"y".repeat(5000)}`,
    many: Array(5000).fill("row"),
  };
  const { id } = await runtime.run(declined, input);
  const alerts = { leaky: () => CARD };
  const report = await observabilityHarness("audit", { redact, values: true, alerts }).inspect(runtime, id);
  expect(report.spans[0].error.message).toBe("Card [redacted] was declined.");
  expect(report.spans[0].input.deep).toEqual({ API_KEY: "[redacted]" });
  expect(JSON.stringify(report)).not.toMatch(/41111111|hunter2/);
  expect(JSON.stringify(report.spans[0].input).length).toBeLessThan(4000);
});

test("each alert is sent once, across a restart, and one that was rejected is sent later", async () => {
  const sent = [];
  let down = true;
  const harness = observabilityHarness("audit", {
    alerts: { failed: ({ status }) => status === "failed", quiet: () => false, broken: fails("Oops.") },
    notify: ({ rule }) =>
      down && rule === "failed" ? Promise.reject(new Rejected("Down.")) : sent.push(rule),
  });
  const runtime = await bench();
  const { id } = await runtime.run(declined, {});
  expect((await harness.observe(runtime, id)).alerting.error.message).toMatch(/not sent: .*Down/);
  down = false;
  await runtime.restart();
  await harness.observe(runtime, id);
  expect((await harness.observe(runtime, id)).alerts).toMatchObject([
    { rule: "failed" },
    { rule: "broken", message: "The rule broke: Oops." },
  ]);
  expect(sent).toEqual(["broken", "failed"]);
});

test("a model judges a rule in words, and sees nothing private", async () => {
  const { url, requests } = await mockModels(() => says({ holds: true, reason: "A card was declined." }));
  const alerts = { payments: { when: "A payment failed.", model: PROVIDERS["openai chat"](url) } };
  const runtime = await bench();
  const { id } = await runtime.run(declined, {});
  const report = await observabilityHarness("audit", { redact, alerts }).observe(runtime, id);
  expect(report.alerts).toEqual([{ run: id, rule: "payments", message: "A card was declined." }]);
  expect(asked(requests[0]).data.latest).toMatchObject([{ error: "Card [redacted] was declined." }]);
});

test("a survey adds up many runs, and holds each to its workflow's invariants", async () => {
  const own = invariantsOf(pay, ({ never, entered }) => ({ free: never(entered("fee")) }));
  const runtime = await bench();
  for (const flow of [pay, declined, pay]) await runtime.run(flow, {});
  const harness = observabilityHarness("audit", { invariants: { pay: own } });
  const { statuses, totals, alerts } = await harness.survey(runtime);
  expect([statuses, totals.byNode["pay.fee"].visits]).toEqual([{ done: 2, failed: 1 }, 2]);
  expect(alerts.map(({ run }) => run)).toEqual(["run_3", "run_1"]);
  expect((await harness.survey(runtime, { limit: 1 })).statuses).toEqual({ done: 1 });
});

test("it passes exploration", () =>
  expectSound("observability-harness", observabilityHarness("audit", { notify: () => {} }).alerting, {
    inputs: [{ run: "run_0", alerts: [{ run: "run_0", rule: "slow", message: "Slow." }] }],
    samples: 0,
  }));

test.each([
  [{ redact: { text: ["secret"] } }, /regular expressions/],
  [{ redact: { field: ["ssn"] } }, /"field" is not one of/],
  [{ alerts: { slow: "if slow" } }, /must be a function, or have a condition/],
  [{ alerts: { integrity: () => false } }, /built in/],
  [
    { invariants: invariantsOf(pay, ({ always, entered }) => ({ a: always(entered("fee")) })) },
    /invariantsOf/,
  ],
])("bad options are refused: %#", (options, message) => {
  expect(() => observabilityHarness("audit", options)).toThrow(message);
});
