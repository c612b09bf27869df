import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createRuntime, fromCsv, schedule, workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { all, doing, submitEach } from "../support/flows.ts";
import { eventually, gate, open, scratch, scratchDb } from "../support/scratch.ts";

test("mailboxes share a busy process by their priorities, none starves, and an urgent task goes first in its own", async () => {
  const order = [];
  const noting = (name) => doing(name, (input) => order.push(name + input));
  const runtime = await open({
    mailboxes: { a: { workflow: noting("a"), priority: 3 }, b: { workflow: noting("b") } },
  });
  const numbers = [1, 2, 3, 4, 5, 6, 7, 8, 9];
  const tasks = [
    ...(await submitEach(runtime, "a", numbers)),
    ...(await submitEach(runtime, "b", numbers, (n) => ({ priority: Number(n === 7) }))),
  ];
  await runtime.work({ slots: 1 });
  await all(runtime, tasks);
  expect(order.slice(0, 12).filter((name) => name.startsWith("b"))).toEqual(["b7", "b1", "b2"]);
});

test("closing lets the tasks in hand end, and takes no more", async () => {
  const [begun, go] = [gate(), gate()];
  const flow = workflow("two")
    .step("a", () => begun.open() ?? go)
    .step("b", () => "b")
    .done(({ b }) => b);
  const options = { db: scratchDb(), mailboxes: { box: { workflow: flow, concurrency: 1 } } };
  const runtime = await createRuntime(options);
  await submitEach(runtime, "box", [1, 2]);
  await runtime.work();
  await begun;
  const closing = runtime.close({ grace: "30s" });
  go.open();
  await closing;
  expect((await (await open(options)).list()).map(({ status }) => status)).toEqual(["queued", "done"]);
});

describe("notes", () => {
  test("stay under their cap by dropping the oldest decisions, and refuse a state that cannot", async () => {
    const runtime = await open();
    for (let n = 0; n < 30; n++)
      await runtime.changeNotes("ops", { decisions: [String(n).padEnd(1000, ".")] });
    const { decisions, ...rest } = await runtime.notes("ops");
    expect([decisions.length, Number.parseInt(decisions.at(-1), 10)]).toEqual([16, 29]);
    await expect(runtime.changeNotes("ops", { state: { big: "x".repeat(17_000) } })).rejects.toThrow(
      "They were not changed.",
    );
    expect(await runtime.notes("ops")).toEqual({ decisions, ...rest });
  });
});

describe("sources", () => {
  test("refuse an option that is misspelled", () => {
    expect(() => schedule("30 2 * * *", { timezone: "Europe/Berlin" })).toThrow('"timezone" is not one of');
    expect(() => fromCsv("a.csv", { idColumn: "x" })).toThrow('"idColumn" is not one of');
  });

  test("a long CSV is read in windows across a restart, and every row gets one result", async () => {
    const rows = Array.from({ length: 260 }, (_, n) => `r${n};${n === 3 ? "three" : n}`);
    const folder = scratch({ "tasks.csv": `id;n\n${rows.join("\n")}\n` });
    const [held, ran, warnings] = [gate(), [], []];
    const count = workflow("count", { input: z.object({ id: z.string(), n: z.number() }) })
      .step("work", async ({ input }) => (await held) ?? ran.push(input.n))
      .done(() => "=1+1");
    const results = join(folder, "results.csv");
    const options = () => ({
      db: join(folder, "runs.db"),
      onError: ({ message }) => warnings.push(message),
      mailboxes: {
        rows: {
          workflow: count,
          concurrency: 16,
          sources: [fromCsv(join(folder, "tasks.csv"), { results })],
        },
      },
    });
    const first = await open(options());
    await first.work();
    await eventually(async () => expect(await first.list({ limit: 1000 })).toHaveLength(199));
    const closing = first.close({ grace: "30s" });
    held.open();
    await closing;
    await (await open(options())).work();
    const lines = () => readFileSync(results, "utf8").trim().split("\n").slice(1);
    await eventually(() => expect(lines()).toHaveLength(260));
    expect([new Set(ran).size, ran.length]).toEqual([259, 259]);
    expect(lines().filter((line) => !line.includes("done"))).toEqual([
      expect.stringMatching(/set aside.*line 5 \(id r3\)/),
    ]);
    expect(warnings).toEqual([expect.stringContaining("an item was set aside: line 5")]);
    expect(lines().at(-1)).toContain("'=1+1");
  });
});

test.each([
  [{ command: ["true"] }, "a command needs evidence"],
  [{ command: "make all", evidence: () => true }, "a list of a program and its arguments"],
  [{ command: ["true"], evidence: { path: "x" } }, "evidence is a schema, a function"],
  [{ command: ["true"], evidence: () => true, work: "readonly" }, 'work must be "read"'],
  [{ command: ["true"], evidence: () => true, handsTo: ["nowhere"] }, "no such mailbox"],
  [{ command: ["true"], evidence: () => true, concurency: 2 }, '"concurency" is not one of'],
  [{ command: ["true"], evidence: () => true, rateLimit: { tasks: 1 } }, "rateLimit.per"],
  [{ command: ["true"], evidence: { url: "example" } }, "must start with http"],
  [{ command: ["true"], evidence: z.any(), env: { TOKEN: undefined } }, "env.TOKEN is not set"],
  [
    { command: ["true"], evidence: z.any(), budget: { tokens: 1 }, reserve: { tokens: 2 } },
    "more tokens for one attempt",
  ],
  [{}, "needs a command or a workflow"],
])("the mailbox %j is refused", (box, message) =>
  expect(open({ mailboxes: { box } })).rejects.toThrow(message),
);
