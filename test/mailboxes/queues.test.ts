import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createRuntime, fromCsv, schedule, workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eventsOf, eventually, gate, open, scratch, scratchDb } from "../support/scratch.ts";

const doing = (name, work) =>
  workflow(name)
    .step("work", ({ input }, context) => work(input, context))
    .done(({ work }) => work);
const all = (runtime, tasks) => Promise.all(tasks.map(({ id }) => runtime.resume(id)));

async function submitEach(runtime, mailbox, inputs, options = () => ({})) {
  const tasks = [];
  for (const input of inputs) tasks.push(await runtime.submit(mailbox, input, options(input)));
  return tasks;
}

test("a task waits in its mailbox until something serves it, is one task for one key, and leaves a receipt at each state", async () => {
  const double = workflow("double", { input: z.string().transform(Number) }).done(({ input }) => input * 2);
  const options = { db: scratchDb(), mailboxes: { maths: { workflow: double } } };
  const client = await open(options);
  const { id, created } = await client.submit("maths", "21", { key: "k" });
  expect([created, await client.submit("maths", "21", { key: "k" })]).toEqual([true, { id, created: false }]);
  await expect(client.submit("maths", "22", { key: "k" })).rejects.toMatchObject({ code: "key_conflict" });
  await expect(client.submit("maths", 21)).rejects.toMatchObject({ code: "invalid_input" });
  await expect(client.submit("math", "21")).rejects.toThrow("There are: maths.");
  await new Promise((resolve) => setTimeout(resolve, 300));
  expect(await client.mailboxes()).toEqual([{ mailbox: "maths", queued: 1, running: 0, waiting: 0 }]);

  await (await open(options)).work();
  expect(await client.resume(id)).toMatchObject({ status: "done", output: 42 });
  const [{ receipts }] = (await client.task(id)).attempts;
  expect(receipts.map(({ state }) => state)).toEqual(["queued", "claimed", "reported", "verified"]);
  expect(receipts[1]).toMatchObject({
    worker: expect.stringContaining(`:${process.pid}:`),
    note: "this process had not yet started serving",
  });
  expect(receipts.map(({ at }) => at)).toEqual(receipts.map(({ at }) => at).sort());
});

test("concurrency holds over all processes, a task that waits for a person gives its place up, and a slow claim says why", async () => {
  let [inHand, most] = [0, 0];
  const slow = async () => {
    most = Math.max(most, ++inHand);
    await new Promise((resolve) => setTimeout(resolve, 60));
    inHand--;
  };
  const flow = workflow("slow")
    .step("before", slow)
    .review("person", { of: "input" })
    .step("after", slow)
    .done(() => "ok");
  const options = { db: scratchDb(), mailboxes: { slow: { workflow: flow, concurrency: 2 } } };
  const [first, second] = [await open(options), await open(options)];
  await Promise.all([first.work(), second.work()]);
  const tasks = await submitEach(first, "slow", [1, 2, 3, 4, 5, 6, 7, 8]);
  for (const { waiting } of await all(first, tasks)) await second.approve(waiting[0].id, waiting[0]);
  expect((await all(first, tasks)).map(({ status }) => status)).toEqual(Array(8).fill("done"));
  expect(most).toBe(2);
  const claims = await Promise.all(tasks.map(({ id }) => eventsOf(first, id, "run.claimed")));
  expect(claims.flat().map(({ delay }) => delay)).toContain("its mailbox was at its concurrency of 2");
});

test("a rate limit spaces the claims of all processes", async () => {
  const options = {
    db: scratchDb(),
    mailboxes: { paced: { workflow: doing("w", () => 0), rateLimit: { tasks: 10, per: "1s" } } },
  };
  const [first, second] = [await open(options), await open(options)];
  const tasks = await submitEach(first, "paced", [1, 2, 3, 4, 5]);
  const began = Date.now();
  await Promise.all([first.work(), second.work()]);
  await all(first, tasks);
  const [last] = await eventsOf(first, tasks[4].id, "run.claimed");
  expect([last.at - began >= 400, last.delay]).toEqual([true, "its mailbox was at its rate limit"]);
});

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

test("a task for an earlier shape of its mailbox waits, naming the difference, until that shape is served again", async () => {
  const db = scratchDb();
  const [old, renamed] = ["before", "after"].map((name) => ({
    db,
    mailboxes: {
      box: {
        workflow: workflow("w")
          .step(name, () => name)
          .done(() => name),
      },
    },
  }));
  const { id } = await (await open(old)).submit("box", 0);
  const warnings = [];
  const newer = await open({ ...renamed, onError: ({ message }) => warnings.push(message) });
  await newer.work();
  expect((await newer.show(id)).waiting).toMatchObject([
    { kind: "version", difference: expect.stringContaining('"before" is now "after"') },
  ]);
  expect(warnings).toEqual([expect.stringContaining('1 queued task of "box" will wait')]);
  await (await open(old)).work();
  await eventually(async () => expect((await newer.show(id)).output).toBe("before"));
});

describe("a task that is handed on", () => {
  const spender = doing(
    "spend",
    async (tokens, { reserve, correlation }) => (await reserve({ tokens })) && correlation,
  );

  test("keeps the correlation id, is handed once however often its giver is tried, and spends from its giver's envelope", async () => {
    const giver = workflow("give")
      .step(
        "handed",
        async (_, { submit, attempt, remaining }) => {
          const tasks = [
            await submit("spend", 300, { budget: { tokens: 400 } }),
            await submit("spend", 300, { budget: { tokens: 200 } }),
          ];
          if (attempt === 1) throw new Error("Once more.");
          return { tasks, left: remaining().tokens };
        },
        { retry: { attempts: 2, delay: 1 } },
      )
      .step("more", (_, { submit }) => submit("spend", 1, { budget: { tokens: 401 } }), {
        onExhausted: () => "no room",
      })
      .step("unlimited", (_, { submit }) => submit("spend", 1), { onError: ({ message }) => message })
      .done((scope) => ({ ...scope }));
    const runtime = await open({
      mailboxes: { give: { workflow: giver, budget: { tokens: 1000 } }, spend: { workflow: spender } },
    });
    await runtime.work();
    const { id } = await runtime.submit("give", 0, { correlation: "order-7" });
    const { output } = await runtime.resume(id);
    expect(output).toMatchObject({
      handed: { left: 400 },
      more: "no room",
      unlimited: expect.stringContaining("needs a limit on tokens"),
    });
    expect(await all(runtime, output.handed.tasks)).toMatchObject([
      { output: "order-7" },
      { status: "exhausted" },
    ]);
    expect((await runtime.list({ correlation: "order-7" })).map(({ parent }) => parent)).toEqual([
      id,
      id,
      undefined,
    ]);
  });

  test("is cancelled with its giver, and a chain of them comes to an end", async () => {
    const relay = doing("relay", (n, { submit }) => submit(n < 0 ? "idle" : "relay", n + 1));
    const runtime = await open({ mailboxes: { relay: { workflow: relay }, idle: { workflow: spender } } });
    await runtime.work({ mailboxes: ["relay"] });
    const { id, output } = await runtime.resume((await runtime.submit("relay", -1)).id);
    expect(await runtime.cancel(id)).toEqual({ run: id, recorded: true });
    expect((await runtime.show(output.id)).status).toBe("cancelled");

    const chain = await runtime.submit("relay", 0);
    await eventually(async () =>
      expect(await runtime.list({ correlation: chain.id, status: "exhausted" })).toHaveLength(1),
    );
    expect(await runtime.list({ correlation: chain.id })).toHaveLength(33);
  });
});

describe("notes", () => {
  test("lose no write from several processes at once, keep both sides of a conflict, and keep their versions", async () => {
    const db = scratchDb();
    const runtimes = [await open({ db }), await open({ db, secrets: { token: "hunter2-hunter2" } })];
    await Promise.all(
      Array.from({ length: 20 }, (_, n) =>
        runtimes[n % 2].changeNotes("ops", { state: { [`k${n}`]: "v" }, decisions: [`d${n}`] }),
      ),
    );
    const { version, state, decisions } = await runtimes[0].notes("ops");
    expect([version, Object.keys(state).length, decisions.length]).toEqual([20, 20, 20]);
    await runtimes[0].changeNotes("ops", { state: { k0: "mine" }, version: 20 });
    const merged = await runtimes[1].changeNotes("ops", {
      state: { k0: "theirs hunter2-hunter2", k1: null },
      version: 20,
    });
    expect([merged.state.k0, "k1" in merged.state, merged.decisions.at(-1)]).toEqual([
      "theirs [secret token]",
      false,
      'Two writers changed "k0" at once. The earlier wrote: mine',
    ]);
    expect((await runtimes[0].notes("ops", 20)).state.k0).toBe("v");
  });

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

  test("three processes fire each tick of a schedule once", async () => {
    const ticks = [];
    const options = () => ({
      db,
      mailboxes: {
        tick: {
          workflow: doing("tick", ({ at }) => ticks.push(String(at))),
          sources: [schedule("* * * * * *", { missed: "all" })],
        },
      },
    });
    const db = scratchDb();
    const runtimes = [await open(options()), await open(options()), await open(options())];
    await Promise.all(runtimes.map((runtime) => runtime.work()));
    for (const [index, runtime] of runtimes.entries()) {
      await eventually(() => expect(ticks.length).toBeGreaterThan(index));
      await runtime.close();
    }
    expect([...new Set(ticks)]).toEqual(ticks);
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
