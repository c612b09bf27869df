import { createRuntime, signal, workflow } from "keelson";
import pg from "pg";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openStore } from "../../src/stores/open.ts";
import { MIGRATIONS } from "../../src/stores/postgres/migrations.ts";
import { openSchema } from "../../src/stores/postgres/open.ts";
import { creation, DUE, FIRST, Fixture, next } from "../../src/testing/conformance/fixture.ts";
import { doing, sum } from "../support/flows.ts";
import { needs } from "../support/needs.ts";
import { noPostgres, PASSWORD, query, sharedPostgres } from "../support/postgres.ts";
import { keelson } from "../support/processes.ts";
import { relayTo } from "../support/relay.ts";
import { eventually, open } from "../support/scratch.ts";
import { onStores, POOLED, POSTGRES } from "../support/stores.ts";

const schemaOf = (db) => new URL(db).searchParams.get("schema");

async function storeOn(db) {
  const store = await openStore(db);
  onTestFinished(() => store.close());
  return store;
}

onStores([POSTGRES, POOLED], "the store", (newDb) => {
  test("claims past a run that another transaction has locked, without waiting for it", async () => {
    const db = await newDb();
    const store = await storeOn(db);
    const f = new Fixture(store, store);
    await f.commit(["locked", "free"].map((id) => creation(id, {}, DUE)));
    const locker = new pg.Client({ connectionString: db });
    await locker.connect();
    onTestFinished(() => locker.end());
    await locker.query(`BEGIN; SELECT FROM ${schemaOf(db)}.runs WHERE id = 'locked' FOR UPDATE`);
    expect(await f.claim()).toEqual(["free"]);
    await locker.query("COMMIT");
    expect(await f.claim()).toEqual(["locked"]);
  });

  test("commits the steps of many runs together", async () => {
    const db = await newDb();
    const runtime = await open({ db });
    await Promise.all(Array.from({ length: 100 }, (_, n) => runtime.run(sum, n)));
    const sql = `SELECT count(*)::int AS entries, count(DISTINCT xmin::text)::int AS commits FROM ${schemaOf(db)}.entries`;
    const [{ entries, commits }] = await query(db, sql);
    expect(entries).toBeGreaterThanOrEqual(300);
    expect(commits).toBeLessThan(entries / 10);
  });

  test("applies a migration once when many race for it, and an older version then refuses the schema", async () => {
    const db = await newDb();
    await (await openSchema(db)).close();
    const later = [...MIGRATIONS, "SELECT pg_sleep(0.1); CREATE TABLE keelson.added (n int)"];
    const opened = await Promise.all([1, 2, 3, 4].map(() => openSchema(db, later)));
    await Promise.all(opened.map((each) => each.close()));
    expect(await query(db, `SELECT format FROM ${schemaOf(db)}.keelson_format`)).toHaveLength(later.length);
    await expect(createRuntime({ db })).rejects.toMatchObject({ code: "database_newer" });
  });
});

describe("a PostgreSQL database", () => {
  needs(noPostgres);

  test("has all of Keelson in one schema, and another program's is left alone", async () => {
    const server = await sharedPostgres();
    await server.query("CREATE DATABASE shop");
    const db = server.url.replace(/postgres$/, "shop");
    await query(db, "CREATE TABLE runs (distance int)");
    expect((await (await open({ db })).run(sum, 1)).output).toBe(3);
    await expect(createRuntime({ db: `${db}?schema=public` })).rejects.toMatchObject({
      code: "database_foreign",
    });
    const others = `SELECT table_name FROM information_schema.tables
      WHERE table_schema NOT IN ('keelson', 'pg_catalog', 'information_schema')`;
    expect(await query(db, others)).toEqual([{ table_name: "runs" }]);
  });

  test.each([
    [(url) => url.replace("@", "-wrong@"), /password was refused/],
    [(url) => `${url}_none`, /does not exist. Create it/],
    [(url) => `${url}?sslmod=require`, /parameter that is not one of/],
    [(url) => `${url}?schema=My-Schema`, /must name its schema/],
    [(url) => url.replace("@", "/x@"), /write \/ as %2F/],
  ])("that cannot be used says why, and never shows the password (%#)", async (spoil, message) => {
    const { code, stdout, stderr } = await keelson(["list", "--db", spoil((await sharedPostgres()).url)]);
    expect([code === 0, stderr]).toEqual([false, expect.stringMatching(message)]);
    expect(stdout + stderr).not.toContain(PASSWORD);
  });

  test("whose reply to a commit is lost reports the commit as taken, once", async () => {
    const db = await POSTGRES.newDb();
    const direct = await storeOn(db);
    let doomed = null;
    const store = await storeOn(
      await relayTo(db, (text, line) => {
        if (!doomed && text.includes("moved AS")) doomed = Object.assign(line, { silent: true });
      }),
    );
    const first = await new Fixture(store, store).take(creation("a"));
    const taken = store.commit({ ...FIRST, blobs: [], sync: true, changes: [next(first)] });
    await eventually(async () => expect((await direct.run("a")).seq).toBe(2));
    doomed.cut();
    expect([await taken, (await direct.entries("a", 0, 9)).length]).toEqual([[true], 2]);
  });

  test("tells a listener of an answer", async () => {
    const db = await POSTGRES.newDb();
    const [store, listener, heard] = [await storeOn(db), await storeOn(db), vi.fn()];
    listener.watch(heard);
    await eventually(() => expect(heard).toHaveBeenCalledOnce());
    const first = await new Fixture(store, store).take(creation("a"));
    await store.amend("a", 1, [], () => next(first));
    await eventually(() => expect(heard).toHaveBeenCalledTimes(2));
  });

  test("whose listener goes silently dead still has its work picked up by the poll", async () => {
    const db = await POSTGRES.newDb();
    const waits = workflow("waits")
      .wait("pause", { go: signal() })
      .done(() => "woken");
    const options = { workflows: [waits], mailboxes: { box: { workflow: doing("task", () => "taken") } } };
    const client = await open({ db, ...options, adopt: false });
    const { id } = await client.run(waits, null);
    const listeners = [];
    // No listener, neither this one nor any that replaces it, ever hears a word.
    const deaf = await relayTo(db, (text, line) => {
      if (text.includes("LISTEN")) listeners.push(Object.assign(line, { silent: true, replies: 0 }));
    });
    await (await open({ db: deaf, ...options })).work();
    await eventually(() => expect(listeners[0]?.replies).toBeGreaterThan(0));
    await client.signal(id, "go");
    const task = await client.submit("box", 0);
    await eventually(async () =>
      expect([(await client.show(id)).output, (await client.show(task.id)).output]).toEqual([
        "woken",
        "taken",
      ]),
    );
    expect(listeners).toHaveLength(1);
  });
});
