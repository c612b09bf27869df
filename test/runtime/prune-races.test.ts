import { agent, thread, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { describe, expect, test } from "vitest";
import { openStore } from "../../src/stores/open.ts";
import { needs } from "../support/needs.ts";
import { noPostgres, sharedPostgres } from "../support/postgres.ts";
import { keelson } from "../support/processes.ts";
import { open, scratchDb } from "../support/scratch.ts";

const LONG = "word ".repeat(2000);
const echo = workflow("echo").done(({ input }) => input);
const reviewing = workflow("reviewing")
  .review("editor", { of: "input" })
  .done(() => 1);

describe.each([
  ["SQLite", () => false, async () => scratchDb()],
  ["PostgreSQL", noPostgres, async () => (await sharedPostgres()).fresh()],
])("on %s", (_, missing, newDb) => {
  needs(missing);

  /** A runtime whose prune has found a blob unused, and does `meanwhile` just before it would delete it. */
  async function interrupted(db, meanwhile) {
    const store = await openStore(db);
    const sweep = store.upkeep.sweep.bind(store.upkeep);
    store.upkeep.sweep = async (dooms) => {
      await meanwhile();
      return sweep(dooms);
    };
    const runtime = await open({ db: store });
    await runtime.run(echo, LONG);
    return runtime;
  }

  test("a blob that a new run brings during a prune is kept, even if another prune dooms it again", async () => {
    const db = await newDb();
    const other = await interrupted(db, () => Promise.reject(new Error("Killed.")));
    let waiting = null;
    const runtime = await interrupted(db, async () => {
      waiting = await other.run(reviewing, LONG);
      await other.run(echo, LONG);
      await expect(other.prune({ olderThan: 0 })).rejects.toThrow("Killed.");
    });
    expect(await runtime.prune({ olderThan: 0 })).toMatchObject({ runs: 2, blobs: 0 });
    expect((await (await open({ db })).show(waiting.id)).waiting[0].payload).toBe(LONG);
  });

  test("a blob that a new run brings during a prune is kept", async () => {
    const db = await newDb();
    const other = await open({ db });
    let waiting = null;
    const runtime = await interrupted(db, async () => {
      waiting = await other.run(reviewing, LONG);
    });
    expect(await runtime.prune({ olderThan: 0 })).toMatchObject({ runs: 1, blobs: 0 });
    expect((await (await open({ db })).show(waiting.id)).waiting[0].payload).toBe(LONG);
  });

  test("the next prune finishes one that was cut short", async () => {
    const db = await newDb();
    const runtime = await interrupted(db, () => Promise.reject(new Error("Killed.")));
    await expect(runtime.prune({ olderThan: 0 })).rejects.toThrow("Killed.");
    const { json } = await keelson(["prune", "--older-than", "30d", "--db", db, "--json"]);
    expect(json).toMatchObject({ runs: 0, blobs: 1, bytes: LONG.length });
  });
});

test("a thread whose turns were pruned starts afresh", async () => {
  const runtime = await open({ model: scriptedModel(["One.", "Two.", "Three."]) });
  const talk = thread(runtime, agent("assistant"), "talk");
  await talk.send("First");
  await talk.send("Second");
  await runtime.prune({ olderThan: 0 });
  expect(await talk.history()).toEqual([]);
  expect((await talk.send("Third")).status).toBe("done");
  expect(await talk.history()).toHaveLength(2);
});
