import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { createRuntime, List, Rejected, workflow } from "keelson";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { MIGRATIONS } from "../../src/stores/sqlite/migrations.ts";
import { openDatabase } from "../../src/stores/sqlite/open.ts";
import { SqliteStore } from "../../src/stores/sqlite/store.ts";
import { approveFirst, eventsOf, open, scratchDb } from "../support/scratch.ts";

const noise = (seed, length) =>
  createHash("shake256", { outputLength: length / 2 })
    .update(String(seed))
    .digest("hex");
const everyByte = (db) =>
  Buffer.concat(readdirSync(dirname(db)).map((name) => readFileSync(join(dirname(db), name))));

function sql(db, statement) {
  const database = new DatabaseSync(db);
  const rows = database.prepare(statement).all();
  database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  database.close();
  return rows;
}

const waiting = workflow("waiting")
  .step("big", () => noise("big", 5000))
  .review("ok", { of: "big" })
  .done(({ big }) => big.length);

async function storedRun() {
  const db = scratchDb();
  const runtime = await createRuntime({ db });
  const { id } = await runtime.run(waiting);
  await runtime.close();
  return { db, id };
}

describe("linear storage", () => {
  const prompt = noise("prompt", 50_000);
  const chat = workflow("chat")
    .loop(
      "turns",
      ({ input }) => ({ prompt: input.prompt, history: List.of() }),
      ({ prompt, history }) => ({ prompt, history: history.append(noise(history.length, 2000)) }),
      { until: ({ history }, { input }) => history.length === input.turns, max: 1000 },
    )
    .review("ok", { of: "input" })
    .done(({ turns }) => turns.history.toArray());

  test("200 turns take at most 2.2 times the bytes of 100, and the prompt is stored once", async () => {
    const sizes = [];
    for (const turns of [100, 200]) {
      const db = scratchDb();
      const runtime = await createRuntime({ db });
      const result = await runtime.run(chat, { prompt, turns });
      await runtime.close();
      sizes.push(statSync(db).size);
      const copies = `SELECT count(*) AS n FROM (SELECT bytes AS text FROM blobs UNION ALL SELECT events FROM entries
        UNION ALL SELECT state FROM snapshots) WHERE instr(CAST(text AS TEXT), '${prompt.slice(0, 100)}')`;
      expect(sql(db, copies)[0].n).toBe(1);

      expect(sql(db, "SELECT count(*) AS n FROM snapshots")[0].n).toBe(1);
      const { output } = await approveFirst(await open({ db, workflows: [chat] }), result);
      expect(output).toEqual(Array.from({ length: turns }, (_, n) => noise(n, 2000)));
    }
    expect(sizes[1] / sizes[0]).toBeLessThanOrEqual(2.2);
  });

  test("each branch of a map reads its own item, not the whole list", async () => {
    const each = workflow("each")
      .review("ok", { of: "input" })
      .done(() => 1);
    const flow = workflow("flow")
      .map("all", () => Array.from({ length: 100 }, (_, n) => noise(n, 1000)), each, {
        concurrency: Infinity,
      })
      .done(() => 1);
    const blob = vi.spyOn(SqliteStore.prototype, "blob");
    onTestFinished(() => blob.mockRestore());
    const runtime = await open();
    await approveFirst(runtime, await runtime.run(flow));
    const read = await Promise.all(blob.mock.results.map(({ value }) => value));
    expect(read.reduce((total, bytes) => total + bytes.length, 0)).toBeLessThan(10 * 100 * 1000);
  });

  test("a stream is stored in chunks, and read back by range", async () => {
    const whole = Buffer.from(noise("stream", 900_000));
    async function* pieces() {
      for (let at = 0; at < whole.length; at += 7001) yield whole.subarray(at, at + 7001);
    }
    const runtime = await open();
    const { output } = await runtime.run(workflow("flow").done((_, { store }) => store(pieces())));
    expect(output).toMatchObject({
      bytes: 900_000,
      truncated: false,
      digest: createHash("sha256").update(whole).digest("hex"),
    });
    expect((await runtime.read(output)).equals(whole)).toBe(true);
    expect(await runtime.read(output, { offset: 262_140, length: 10 })).toEqual(
      whole.subarray(262_140, 262_150),
    );
    expect(await runtime.read(output, { offset: 2e6 })).toHaveLength(0);
  });

  test("a value is the same before and after a restart", async () => {
    const value = () => ({
      z: new Date(5),
      a: new Map([[1n, new Set([undefined])]]),
      text: noise(1, 9000),
      bytes: Buffer.from(noise(2, 9000)),
      list: List.of(1).append(2),
    });
    const seen = [];
    const flow = workflow("flow")
      .step("made", value)
      .step("before", ({ made }) => void seen.push(made))
      .review("ok", { of: "made" })
      .done(({ made }) => void seen.push(made));
    const db = scratchDb();
    const result = await (await open({ db, adopt: false })).run(flow);
    await approveFirst(await open({ db, workflows: [flow] }), result);
    expect(seen).toHaveLength(2);
    for (const made of seen) {
      expect(made).toStrictEqual(value());
      expect(Object.keys(made)).toEqual(Object.keys(value()));
    }
  });
});

test("a credential is in no table, blob, result or trace", async () => {
  const token = 'sk-live/7f3a+"quoted"-9c1e55';
  const db = scratchDb();
  const runtime = await open({ db, secrets: { token }, services: { client: { token } } });
  const secret = (context) => context.secret("token");
  const sending = (send) =>
    workflow("sending")
      .effect("sent", send, { of: "input" })
      .done(({ sent }) => sent, { evidence: () => true });
  const flow = workflow("flow")
    .parallel(
      "leaks",
      {
        used: (_, context) => secret(context) === context.services.client.token,
        returned: (_, context) => ({ header: `Bearer ${secret(context)}` }),
        asKey: (_, context) => ({ [secret(context)]: 1 }),
        asBytes: (_, context) => Buffer.from(secret(context)),
        thrown: (_, context) => {
          const cause = new Error(`?key=${encodeURIComponent(secret(context))}`);
          throw Object.assign(new Error(`bad key ${secret(context)}`, { cause }), {
            headers: { basic: btoa(secret(context)) },
          });
        },
        stored: (_, context) =>
          context.store(`${"x".repeat(256 * 1024 - 5)}${secret(context)}${"x".repeat(300_000)}`),
        echoed: sending((_, context) => ({ echo: secret(context) })),
        rejected: sending((_, context) => Promise.reject(new Rejected(secret(context)))),
        routed: workflow("routed")
          .route("r", (_, context) => secret(context), { a: () => 1 })
          .done(() => 1),
        checked: workflow("checked")
          .validate("v", { of: "input", check: (_, __, context) => [secret(context)] })
          .done(() => 1),
      },
      { join: "partial" },
    )
    .review("ok", { of: "leaks" })
    .done(({ leaks }) => leaks, { evidence: () => true });
  const { id, waiting } = await runtime.run(flow, null, { key: token });
  await runtime.approve(waiting[0].id, { ...waiting[0], note: token });
  const result = await runtime.resume(id);
  await expect(runtime.run(flow, { token })).rejects.toMatchObject({ code: "unstorable" });

  expect(result.output.results).toMatchObject({ used: true, echoed: { value: { echo: "[secret token]" } } });
  expect(result.output.branches[1].reason).toMatch(/output.header: it holds the secret "token"/);
  const everything =
    JSON.stringify([result, await eventsOf(runtime, id)]) +
    (await runtime.read(result.output.results.stored)) +
    everyByte(db);
  for (const part of ["sk-live", btoa(token).slice(0, 20)]) expect(everything).not.toContain(part);
});

describe("damage", () => {
  test.each([
    ["an altered entry", "UPDATE entries SET events = replace(events, 'big', 'bog') WHERE place & 255 = 1"],
    ["a missing entry", "DELETE FROM entries WHERE place & 255 = 2"],
    ["a missing last entry", "DELETE FROM entries WHERE place = (SELECT max(place) FROM entries)"],
    ["an altered value", "UPDATE blobs SET bytes = zeroblob(5000) WHERE length(bytes) = 5000"],
    ["an altered plan", "UPDATE blobs SET bytes = CAST(replace(bytes, 'review', 'step') AS BLOB)"],
  ])("%s is found", async (_, statement) => {
    const { db, id } = await storedRun();
    sql(db, statement);
    await expect((await open({ db })).show(id)).rejects.toMatchObject({ code: "database_corrupt" });
  });

  test("a damaged snapshot is passed over", async () => {
    const db = scratchDb();
    const runtime = await open({ db });
    const flow = workflow("flow")
      .loop(
        "n",
        () => 0,
        (n) => n + 1,
        { until: (n) => n === 100, max: 100 },
      )
      .done(({ n }) => n);
    const { id } = await runtime.run(flow);
    expect(
      sql(db, "UPDATE snapshots SET state = replace(state, '100', '666') RETURNING state")[0].state,
    ).toContain("666");
    expect((await runtime.show(id)).output).toBe(100);
  });

  test.each([
    ["database_newer", (db) => sql(db, "PRAGMA user_version = 99")],
    ["database_foreign", (db) => sql(db, "PRAGMA application_id = 0")],
    ["database_corrupt", (db) => writeFileSync(db, "name,age\n".repeat(200))],
    ["database_corrupt", (db) => writeFileSync(db, readFileSync(db).fill(0xab, 3000, 9000))],
    ["database_corrupt", (db) => writeFileSync(db, readFileSync(db).subarray(0, 5000))],
  ])("%s leaves the file as it was", async (code, spoil) => {
    const { db } = await storedRun();
    spoil(db);
    const before = readFileSync(db);
    await expect(createRuntime({ db })).rejects.toMatchObject({ code, message: expect.stringContaining(db) });
    expect(readFileSync(db).equals(before)).toBe(true);
  });

  test("a full database is named as such by every kind of statement", async () => {
    const connection = await openDatabase(scratchDb());
    connection.value("PRAGMA max_page_count = 40");
    for (const method of ["exec", "run", "all"]) {
      const write = () => connection[method]("INSERT INTO blobs VALUES (x'00', zeroblob(1e6)) RETURNING 1");
      expect(write).toThrow(expect.objectContaining({ code: "disk_full" }));
    }
    connection.close();
  });

  test("migrations run once, in order, and all or nothing", async () => {
    const { db, id } = await storedRun();
    const next = [...MIGRATIONS, "CREATE TABLE extra (n)"];
    await expect(openDatabase(db, [...next, "NOT SQL"])).rejects.toThrow();
    expect((await (await open({ db })).show(id)).status).toBe("waiting");
    for (const _ of [1, 2]) (await openDatabase(db, next)).close();
    expect(
      sql(db, "SELECT user_version AS format, (SELECT count(*) FROM runs) AS runs FROM pragma_user_version"),
    ).toEqual([{ format: next.length, runs: 1 }]);
  });
});
