import { agent, workflow } from "keelson";
import { failureJournal } from "keelson/patterns";
import { scriptedModel } from "keelson/testing";
import { expect, test } from "vitest";
import { mockModels, PROVIDERS, reading, says } from "../support/mock-models.ts";
import { asked, bench, expectSound, fails, ran } from "../support/pattern-runs.ts";

async function entriesAfter(messages, options = {}) {
  const journal = failureJournal("ops", options);
  const runtime = await bench();
  for (const message of messages) await runtime.run(journal.record, { task: "deploy", error: { message } });
  return journal.entries(runtime);
}

test("met twice is one entry, classified once, and it reaches the next similar prompt alone", async () => {
  const lesson = "Stop the backup first.";
  const { url, requests } = await mockModels((request) =>
    says(asked(request).data.error ? { kind: "lock", lesson } : "Done."),
  );
  const model = PROVIDERS["openai chat"](url);
  const { run, record, entries } = failureJournal("ops", { attempt: model, classify: model });
  const runtime = await bench();
  for (const pid of [4312, 77])
    await runtime.run(record, {
      task: "Migrate the orders database",
      error: new Error(`Locked by pid ${pid} since 2030-01-0${pid % 9}T10:00:00Z`),
    });
  await runtime.restart();
  expect(await entries(runtime)).toMatchObject([{ kind: "lock", count: 2 }]);
  for (const task of ["migrate the billing database", "Write the newsletter"]) await runtime.run(run, task);
  expect(requests.slice(1).map((request) => asked(request).data.failures)).toMatchObject([
    [{ lesson, count: 2 }],
    [],
  ]);
});

test("an attempt is told how the last one failed, whether it threw or failed its check", async () => {
  const { run } = failureJournal("ops", {
    attempt: ({ failures }) =>
      failures.length === 0 ? fails("Timed out.")() : failures.map(({ kind }) => kind),
    evidence: (kinds) => kinds.length === 2 || ["Too few."],
  });
  expect((await ran(run, { job: "备份数据库" })).output).toEqual(["invalid", "transient"]);
});

test("it stops at its allowance, at a failure that no retry can mend, and after one attempt with an effect", async () => {
  const sending = workflow("send")
    .effect("sent", () => {}, { of: "input" })
    .done(fails("Later."), { evidence: "caller" });
  const messages = [];
  for (const attempt of [fails("Busy."), fails("HTTP 403"), sending]) {
    const { status, error } = await ran(failureJournal("ops", { attempt, evidence: () => true }).run, "x");
    messages.push(`${status} ${error.message.match(/attempt \d/)}`);
  }
  expect(messages).toEqual(["exhausted attempt 3", "exhausted attempt 1", "exhausted attempt 1"]);
});

test("statuses tell failures apart, other numbers do not, and a broken classifier loses nothing", async () => {
  const messages = ["HTTP 404", "HTTP 503", "Order 403 is late", "Order 9 is late"];
  const entries = await entriesAfter(messages, { classify: fails("Down.") });
  expect(entries.map(({ kind, count }) => `${kind} ${count}`)).toEqual([
    "other 2",
    "transient 1",
    "not_found 1",
  ]);
});

test("the entry that was met longest ago makes room", async () => {
  const entries = await entriesAfter(["a", "b", "a", "c"], { capacity: 2 });
  expect(entries.map(({ message }) => message)).toEqual(["c", "a"]);
});

test("an agent's failed call is counted once, and told to the next agent before it acts", async () => {
  const journal = failureJournal("ops", { expires: "1d" });
  const call = { toolCalls: [{ tool: "fetch", input: {} }] };
  const model = scriptedModel([call, new Error("Overloaded"), "No luck.", "I know."]);
  const helper = agent("helper", {
    tools: { fetch: reading(fails("Use the mirror.")) },
    steering: [journal.steering],
  });
  const runtime = await bench({ model });
  for (const request of ["Fetch the sales report", "Fetch the stock report"])
    await runtime.run(helper, request);
  expect(JSON.stringify(model.calls[3])).toMatch(/Use the mirror/);
  expect(await journal.entries(runtime)).toMatchObject([{ count: 1 }]);
  await runtime.clock.advance("1d");
  expect(await journal.entries(runtime)).toEqual([]);
});

test("it passes exploration", () => {
  const attempt = ({ failures }) => failures.length || fails("Busy.")();
  return expectSound("failure-journal", failureJournal("ops", { attempt, maxAttempts: 2 }).run, {
    inputs: ["x"],
    samples: 0,
  });
});

test("bad options are refused", () => {
  expect(() => failureJournal("ops", { similarity: 40 })).toThrow(/from 0 to 1/);
  expect(() => failureJournal("ops", { retries: 2 })).toThrow(/"retries" is not one of/);
});
