import { describe, expect, onTestFinished, test } from "vitest";
import { createRuntime, mailbox, workflow } from "../../src/index.ts";
import { SqliteMemory } from "../../src/stores/sqlite/memory.ts";
import { openDatabase } from "../../src/stores/sqlite/open.ts";
import { explore, testRuntime } from "../../src/testing/index.ts";

async function open(options) {
  const runtime = await testRuntime(options);
  onTestFinished(() => runtime.close());
  return runtime;
}

const add = (count = 0) => count + 1;
const counting = workflow("counting")
  .step("count", (_, context) => context.memory("counts").update("runs", add))
  .done(({ count }) => count);
const failingOnce = (work) =>
  workflow("flaky")
    .step(
      "work",
      async (_, context) => {
        const result = await work(context.memory("m"), context.attempt);
        if (context.attempt === 1) throw new Error("once");
        return result;
      },
      { retry: { attempts: 2, delay: 0 } },
    )
    .done(({ work }) => work);

describe("memory", () => {
  test("keeps any value that the codec can, and gives copies", async () => {
    const memory = (await open()).memory("m");
    const value = { at: new Date(5), ids: new Set([1n]), nothing: null, text: "a\0\ud800" };
    await memory.put("__proto__", value);
    (await memory.get("__proto__")).ids.clear();
    expect(await memory.get("__proto__")).toEqual(value);
    expect([await memory.delete("__proto__"), await memory.delete("__proto__")]).toEqual([true, false]);
    expect(await memory.get("__proto__")).toBeUndefined();
  });

  test("lists by prefix in pages, taking no character for a wildcard", async () => {
    const memory = (await open()).memory("m");
    for (const key of ["a%", "a%1", "a%😀", "a%2", "ab", "A%3", "a"]) await memory.put(key, key);
    const first = await memory.list({ prefix: "a%", limit: 2 });
    const second = await memory.list({ prefix: "a%", limit: 2, after: first.next });
    expect([...first.entries, ...second.entries].map(({ value }) => value)).toEqual([
      "a%",
      "a%1",
      "a%2",
      "a%😀",
    ]);
    expect(second.next).toBeUndefined();
    expect((await memory.list()).entries).toHaveLength(7);
  });

  test("a value expires; an update keeps its expiry and a put replaces it", async () => {
    const runtime = await open();
    const memory = runtime.memory("m");
    for (const key of ["updated", "put"]) await memory.put(key, 1, { expires: "1h" });
    await memory.update("updated", add);
    await memory.put("put", 5);
    await runtime.clock.advance("1h");
    expect(await memory.list()).toEqual({ entries: [{ key: "put", value: 5 }] });
    expect(await memory.update("updated", add)).toBe(1);
  });

  test("an update is made once however often its node is tried, in whatever order", async () => {
    const runtime = await open();
    const flow = failingOnce(async (memory, attempt) => {
      const results = {};
      for (const key of attempt === 1 ? ["a", "a", "b"] : ["b", "a", "a"])
        results[key] = await memory.update(key, add);
      if (attempt === 1) await runtime.memory("m").put("b", 40);
      return results;
    });
    expect((await runtime.run(flow)).output).toEqual({ a: 2, b: 1 });
    expect((await runtime.memory("m").list()).entries.map(({ value }) => value)).toEqual([2, 40]);
  });

  test("an update that follows a put is not lost to the next attempt's put", async () => {
    const runtime = await open();
    await runtime.run(failingOnce((memory) => memory.put("a", 10).then(() => memory.update("a", add))));
    expect(await runtime.memory("m").get("a")).toBe(11);
  });

  test("an update that throws changes nothing, and one may begin another", async () => {
    const memory = (await open()).memory("m");
    await expect(memory.update("a", () => JSON.parse("{"))).rejects.toThrow(SyntaxError);
    let inner = Promise.resolve(0);
    await memory.update("a", (present) => {
      inner = memory.update("a", add);
      return add(present);
    });
    expect(await inner).toBe(2);
  });

  test.each([
    [(memory) => memory.put("", 1), /a key must be text of 1 to 1024 bytes/],
    [(memory) => memory.get("a\0b"), /NUL/],
    [(memory) => memory.put("hunter2!", 1), /must not hold a secret/],
    [(memory) => memory.put("a", { key: "hunter2!" }), /value\.key.*secret "password"/],
    [(memory) => memory.put("a", "x".repeat(2 ** 20)), /may have 1048576/],
    [(memory) => memory.put("a", 1, { ttl: 5 }), /"ttl" is not one of/],
    [(memory) => memory.update("a", async () => 1), /synchronous/],
    [(memory) => memory.list({ limit: 1001 }), /at most 1000/],
  ])("refuses %s", async (use, message) => {
    const memory = (await open({ secrets: { password: "hunter2!" } })).memory("m");
    await expect(use(memory)).rejects.toThrow(message);
    expect((await memory.list()).entries).toEqual([]);
  });

  test("deeds last as long as their run, an ended run cannot write, and what is over is removed", async () => {
    const db = await openDatabase(":memory:");
    onTestFinished(() => db.close());
    let now = 0;
    const store = new SqliteMemory(db, () => now);
    const write = (run, deed, text) =>
      store.change({ tenant: "", name: "m" }, deed, () => ({ text, expiresAt: now + 5 }), { run, deed });
    for (const id of ["long", "short"])
      db.run(
        `INSERT INTO runs (id, workflow, plan, shape, created_at, updated_at, status, seq, head)
         VALUES (?, '', '', '', 0, 0, 'running', 0, '')`,
        id,
      );
    for (const run of ["long", "short", "elsewhere"]) await write(run, run, "1");
    db.run("UPDATE runs SET status = 'done' WHERE id = 'short'");
    await expect(write("short", "late", "1")).rejects.toMatchObject({ code: "cancelled" });
    const deedsAfter = async (days) => {
      now = days * 86_400_000;
      await write("long", `day ${days}`, "1");
      return db.all("SELECT deed FROM memory_deeds WHERE made_at = 0 ORDER BY 1").map(({ deed }) => deed);
    };
    expect(await deedsAfter(1)).toEqual(["elsewhere", "long"]);
    expect(await deedsAfter(8)).toEqual(["long"]);
    expect(await write("long", "long", "2")).toBe("1");
    expect(db.value("SELECT count(*) FROM memories")).toBe(1);
  });

  test("each explored path starts from the seed, and no crash counts twice", async () => {
    const outputs = new Set();
    const report = await explore(counting, {
      remember: ({ memory }) => memory("counts").put("runs", 41),
      check: ({ status, output }) => void (status === "done" && outputs.add(output)),
    });
    expect(report.findings).toEqual([]);
    expect(report.paths).toBeGreaterThan(2);
    expect([...outputs]).toEqual([42]);
  });
});

describe("tenants", () => {
  test("have keys and memory of their own, which survive a restart and which forks inherit", async () => {
    const runtime = await open({ workflows: [counting] });
    const run = (tenant, key) => runtime.run(counting, undefined, { tenant, key });
    const [a, b, none] = [await run("a", "k"), await run("b", "k"), await run(undefined, "k")];
    expect([a, b, none].map(({ output }) => output)).toEqual([1, 1, 1]);
    await runtime.restart();
    expect([(await run("a", "k")).id, (await run(undefined, "k")).id]).toEqual([a.id, none.id]);
    const fork = await runtime.resume(await runtime.fork(a.id, { from: "count" }));
    expect(fork.output).toBe(2);
    expect(await runtime.memory("counts", { tenant: "b" }).get("runs")).toBe(1);
    expect(await runtime.list({ tenant: "a" })).toMatchObject([{ id: fork.id, tenant: "a" }, { id: a.id }]);
    expect(await runtime.list({ tenant: "" })).toMatchObject([{ id: none.id, tenant: undefined }]);
    await expect(run("")).rejects.toThrow(/a tenant must be text/);
  });

  test("a task that is handed on is its giver's tenant's", async () => {
    const whose = workflow("whose")
      .step("tenant", (_, context) => context.tenant)
      .done(({ tenant }) => tenant);
    const giver = workflow("giver")
      .step("task", (_, context) => context.submit("desk", 1, { key: "k" }))
      .done(({ task }) => task.id);
    const runtime = await createRuntime({
      db: ":memory:",
      mailboxes: { desk: mailbox({ workflow: whose }) },
    });
    onTestFinished(() => runtime.close());
    await runtime.work();
    const submitted = await runtime.submit("desk", 1, { key: "k", tenant: "b" });
    const handed = await runtime.run(giver, undefined, { tenant: "a" });
    expect(JSON.stringify((await runtime.resume(handed.output)).output)).toContain('"a"');
    expect(JSON.stringify((await runtime.resume(submitted.id)).output)).toContain('"b"');
  });
});
