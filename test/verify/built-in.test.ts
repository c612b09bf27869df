import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { agent, quorum, Rejected, workflow } from "keelson";
import { expect, onTestFinished, test } from "vitest";
import { Audit } from "../../src/verify/audit.ts";
import { ATTEMPT_RULES } from "../../src/verify/rules/attempts.ts";
import { EFFECT_RULES } from "../../src/verify/rules/effects.ts";
import { ENDING_RULES } from "../../src/verify/rules/endings.ts";
import { GUARD_RULES } from "../../src/verify/rules/guards.ts";
import { JOIN_RULES } from "../../src/verify/rules/joins.ts";
import { WORK_RULES } from "../../src/verify/rules/work.ts";
import { calls, inTurns, mockModels, reading, says } from "../support/mock-models.ts";
import { ROOT } from "../support/processes.ts";
import { approveFirst, eventsOf, open, scratchDb, untilAborted } from "../support/scratch.ts";

const accepted = { evidence: () => true };
const soon = { attempts: 2, delay: 0 };
const atSecond =
  (error) =>
  (_, { attempt }) =>
    attempt > 1 ? "ok" : Promise.reject(error);

const payment = workflow("payment", { budget: { tokens: 100 } })
  .step("bill", async (_, { rework, reserve }) => {
    await reserve({ tokens: 50 });
    return { cents: rework ? 1 : 1000, memo: "long ".repeat(2000) };
  })
  .validate("small", { of: "bill", check: ({ cents }) => cents < 500, rework: { to: "bill", max: 1 } })
  .review("boss", { of: "bill" })
  .effect("paid", { send: () => "ok", resource: "account" }, { of: "bill", requires: ["small", "boss"] })
  .effect("mailed", () => "ok", { of: "bill" })
  .done(() => 1, accepted);
const sending = (action) =>
  workflow("sending")
    .effect("sent", action, { of: "input", retry: soon })
    .done(() => 1, accepted);
const resent = sending({ send: atSecond(new Error("reset")), idempotent: true });
const refused = sending(() => Promise.reject(new Rejected("no")));
const flaky = workflow("flaky")
  .step("a", atSecond(new Error("reset")), { retry: soon })
  .route("r", () => "left", { left: () => 1, right: () => 2 })
  .loop(
    "l",
    () => 0,
    (n) => n + 1,
    { until: (n) => n === 2, max: 2 },
  )
  .done(() => 1);
const race = workflow("race")
  .parallel(
    "first",
    { a: () => 1, b: () => 2, c: (_, { signal }) => untilAborted(signal) },
    { join: quorum(2) },
  )
  .done(() => 1);
const reader = agent("reader", {
  tools: { look: reading(() => "text ".repeat(5000)) },
  budget: { tools: ["look"] },
});

/** A real run's journal, to be edited and then given to an audit. */
async function journalOf(flow) {
  const db = scratchDb();
  const model =
    flow === reader ? (await mockModels(inTurns(calls(["look", {}]), says("read")))).spec : undefined;
  const runtime = await open({ db, model });
  let result = await runtime.run(flow, "go");
  if (result.status === "waiting") result = await approveFirst(runtime, result);
  const file = new DatabaseSync(db);
  onTestFinished(() => file.close());
  const [plan, events] = [await runtime.plan(result.id), await eventsOf(runtime, result.id)];
  const values = {
    read: (ref) => runtime.value(result.id, ref),
    blob: async (hash) => {
      const row = file.prepare("SELECT bytes FROM blobs WHERE hash = unhex(?)").get(hash);
      return row?.bytes ?? Promise.reject(new Error(`The blob ${hash} is missing.`));
    },
  };
  const all = (type) => events.filter((event) => event.type === type);
  return {
    plan,
    events,
    values,
    file,
    all,
    first: (type) => all(type)[0],
    node: (name) => plan.flows[0].nodes.find((node) => node.name === name),
    drop: (...dropped) => dropped.map((event) => events.splice(events.indexOf(event), 1)),
    after: (event, ...added) =>
      events.splice(events.indexOf(event) + 1, 0, ...added.map((each) => ({ ...event, ...each }))),
    cutAfter: (event) => events.splice(events.indexOf(event) + 1),
    audit: () => {
      const audit = new Audit(plan);
      for (const event of events) audit.see(event);
      return audit.finish(values);
    },
  };
}

const set = Object.assign;
const OTHER = "f".repeat(64);

/** The invariant, its guarantee, the fault, the workflow, and the edit that makes a real journal show the fault. */
const FAULTS = [
  [
    "finished-once",
    "durable",
    "a finished step runs again",
    flaky,
    (j) => {
      const finished = j.first("attempt.succeeded");
      j.cutAfter(finished);
      j.after(finished, { type: "task.scheduled", role: "run" }, { type: "attempt.started", attempt: 99 });
    },
  ],
  [
    "intent-first",
    "honest effects",
    "two effects share a key",
    payment,
    (j) => {
      set(j.all("effect.intended")[1], { key: j.first("effect.intended").key });
    },
  ],
  [
    "no-blind-resend",
    "honest effects",
    "a send in doubt is repeated",
    resent,
    (j) => {
      set(j.first("effect.intended"), { idempotent: undefined });
    },
  ],
  [
    "outcome-has-grounds",
    "honest effects",
    "a receipt comes from nowhere",
    payment,
    (j) => {
      set(j.first("effect.confirmed"), { source: "lookup" });
    },
  ],
  [
    "outcome-has-grounds",
    "honest effects",
    "a send in doubt is called rejected",
    refused,
    (j) => {
      set(j.first("attempt.failed"), { unsent: undefined });
    },
  ],
  [
    "one-answer",
    "bound approval",
    "an answer names another payload",
    payment,
    (j) => {
      set(j.first("review.answered"), { digest: OTHER });
    },
  ],
  [
    "one-answer",
    "bound approval",
    "a denial passes",
    payment,
    (j) => set(j.first("review.answered"), { answer: "deny" }),
  ],
  [
    "one-answer",
    "bound approval",
    "a review is answered twice",
    payment,
    (j) => j.after(j.first("review.answered"), {}),
  ],
  [
    "approval-spent-once",
    "bound approval",
    "one approval buys two effects",
    payment,
    (j) => {
      set(j.node("mailed"), { requires: ["boss"] });
    },
  ],
  [
    "follows-the-plan",
    "no bypass",
    "a node is skipped",
    flaky,
    (j) => {
      j.plan.flows[0].nodes.splice(2, 0, { kind: "validate", name: "skipped", of: "a" });
    },
  ],
  [
    "follows-the-plan",
    "no bypass",
    "a router is overruled",
    flaky,
    (j) => set(j.first("node.routed"), { label: "right" }),
  ],
  [
    "sent-what-passed",
    "no bypass",
    "a guard passed something else",
    payment,
    (j) => {
      const { digest } = j.first("guard.passed").pass;
      const check = j.all("attempt.succeeded").find((event) => event.digest === digest);
      for (const each of [check, j.first("guard.passed").pass, j.first("effect.intended").passes[0]])
        each.digest = OTHER;
    },
  ],
  [
    "sent-what-passed",
    "no bypass",
    "the stored payload is not the one sent",
    resent,
    (j) => {
      set(j.first("run.started"), { input: { json: "another" } });
    },
  ],
  [
    "done-is-earned",
    "earned endings",
    "the acceptance check never ran",
    flaky,
    (j) => set(j.node("done"), { evidence: "own" }),
  ],
  [
    "done-is-earned",
    "earned endings",
    "a failure is called done",
    refused,
    (j) => {
      set(j.events.at(-1), { ending: { status: "done", output: { json: 1 } } });
    },
  ],
  [
    "nothing-left-open",
    "earned endings",
    "a run ends over its effect",
    refused,
    (j) => j.drop(j.first("effect.rejected")),
  ],
  [
    "never-just-stops",
    "earned endings",
    "nothing follows a step",
    flaky,
    (j) => j.cutAfter(j.first("attempt.succeeded")),
  ],
  ["endings-are-final", "earned endings", "a run ends twice", refused, (j) => j.after(j.events.at(-1), {})],
  [
    "returns-cost-allowance",
    "bounded work",
    "rework passes its allowance",
    payment,
    (j) => set(j.node("small").on.invalid, { max: 0 }),
  ],
  [
    "returns-cost-allowance",
    "bounded work",
    "rework is free",
    payment,
    (j) => set(j.first("scope.rewound"), { allowance: undefined }),
  ],
  [
    "returns-cost-allowance",
    "bounded work",
    "a loop passes its allowance",
    flaky,
    (j) => set(j.node("l"), { max: 1 }),
  ],
  [
    "returns-cost-allowance",
    "bounded work",
    "a step has a retry too many",
    flaky,
    (j) => set(j.node("a").retry, { attempts: 1 }),
  ],
  [
    "within-the-envelope",
    "bounded work",
    "a budget is overdrawn",
    payment,
    (j) => set(j.first("run.started").limit, { tokens: 99 }),
  ],
  [
    "join-fires-once",
    "explicit joins",
    "a join fires twice",
    race,
    (j) => j.after(j.first("join.closed"), {}),
  ],
  [
    "join-keeps-its-policy",
    "explicit joins",
    "a join fires early",
    race,
    (j) => set(j.node("first"), { join: { kind: "all" } }),
  ],
  [
    "join-keeps-its-policy",
    "explicit joins",
    "too many branches run",
    race,
    (j) => set(j.node("first"), { concurrency: 2 }),
  ],
  [
    "values-kept",
    "evidence kept, context bounded",
    "a value is gone",
    payment,
    (j) => {
      j.file.exec("DELETE FROM blobs WHERE length(bytes) > 9000");
    },
  ],
  [
    "values-kept",
    "evidence kept, context bounded",
    "a tool's output is gone",
    reader,
    (j) => {
      j.file.exec("DELETE FROM blobs WHERE length(bytes) = 25000");
    },
  ],
  [
    "context-bounded",
    "evidence kept, context bounded",
    "a model is shown too much",
    reader,
    (j) => {
      const call = j.all("scope.ended").find(({ scope }) => scope.endsWith("calls.0"));
      call.ending.output = { json: { shown: "x".repeat(4097) } };
    },
  ],
  [
    "one-attempt-at-a-time",
    "one owner",
    "a stale attempt moves the run",
    flaky,
    (j) => {
      set(j.first("attempt.succeeded"), { attempt: j.first("attempt.failed").attempt });
    },
  ],
  [
    "one-holder",
    "one owner",
    "an effect is sent without its resource",
    payment,
    (j) => j.drop(j.first("effect.acquired")),
  ],
  [
    "passes-are-earned",
    "agents hold no authority",
    "an effect cites a pass that no guard gave",
    payment,
    (j) => {
      j.all("effect.intended")[1].passes = [{ guard: "agent", of: "bill", digest: OTHER, revision: 1 }];
    },
  ],
  [
    "tools-granted",
    "agents hold no authority",
    "a tool runs outside its envelope",
    reader,
    (j) => {
      j.plan.flows[0].budget.tools = [];
    },
  ],
];

test.each(FAULTS)("%s (%s) is broken, alone, when %s", async (invariant, guarantee, _, flow, edit) => {
  const journal = await journalOf(flow);
  expect(await journal.audit()).toEqual([]);
  edit(journal);
  const found = (await journal.audit()).map((violation) => `${violation.invariant}, ${violation.guarantee}`);
  expect([...new Set(found)]).toEqual([`${invariant}, ${guarantee}`]);
});

test("every rule has a fault above, and every guarantee has an invariant, which the docs list under it", () => {
  const rules = [ATTEMPT_RULES, EFFECT_RULES, ENDING_RULES, GUARD_RULES, JOIN_RULES, WORK_RULES].flat();
  expect(FAULTS.map(([name]) => name)).toEqual(expect.arrayContaining(rules.map(({ name }) => name)));
  const page = (name) => readFileSync(join(ROOT, "docs", name), "utf8").toLowerCase();
  const guarantees = [...page("guarantees.md").matchAll(/^## (.+)/gm)].slice(0, 10).map(([, name]) => name);
  expect([...new Set(FAULTS.map(([, guarantee]) => guarantee))]).toEqual(guarantees);
  for (const [name, guarantee] of FAULTS)
    expect(page("verifying.md")).toMatch(new RegExp(`^\\| ${guarantee} +\\| \`${name}\``, "m"));
});

test("a violation names its node and its entry", async () => {
  const journal = await journalOf(payment);
  const answer = set(journal.first("review.answered"), { digest: OTHER });
  expect(await journal.audit()).toMatchObject([{ node: "boss", seq: answer.seq }]);
});

test("an unfinished journal breaks nothing, after whichever entry it stops", async () => {
  for (const flow of [payment, resent, flaky, race, reader]) {
    const { events, audit } = await journalOf(flow);
    for (let seq = events.at(-1).seq; seq > 0; seq--) {
      while (events.at(-1).seq > seq) events.pop();
      expect(await audit(), `${flow.name}, entry ${seq}`).toEqual([]);
    }
  }
});
