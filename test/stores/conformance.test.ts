import { storeChecks } from "keelson/testing";
import { describe, expect, test } from "vitest";
import { openStore } from "../../src/stores/open.ts";
import { needs } from "../support/needs.ts";
import { noPgvector, query, startPostgres } from "../support/postgres.ts";
import { scratchDb } from "../support/scratch.ts";
import { onStores, POOLED, POSTGRES, SQLITE } from "../support/stores.ts";

const checks = storeChecks.map(({ name, run }) => [name, run]);

onStores([SQLITE, POSTGRES, POOLED], "a store conforms", (newDatabase) => {
  test.each(checks)("%s", async (_, run) => {
    const db = await newDatabase();
    await run(() => openStore(db));
  });
});

describe("with pgvector", () => {
  needs(noPgvector);
  test("searches conform, and it is what compares the vectors", async ({ onTestFinished }) => {
    const postgres = await startPostgres({ vector: true, settings: { fsync: "off", log_statement: "all" } });
    onTestFinished(postgres.remove);
    await query(postgres.url, 'CREATE SCHEMA "Add-ons"; CREATE EXTENSION vector SCHEMA "Add-ons"');
    for (const { run } of storeChecks.filter(({ name }) => name.startsWith("search"))) {
      const db = postgres.fresh();
      await run(() => openStore(db));
    }
    expect(postgres.log()).toContain('"Add-ons".inner_product(');
  });
});

/** Each fault replaces methods of a sound store. It is given the sound method, the arguments and the store. */
const changing = (edit) => ({
  commit: (commit, [batch]) => commit({ ...batch, changes: batch.changes.map(edit) }),
  amend: (amend, [run, seq, blobs, decide]) =>
    amend(run, seq, blobs, (newer) => [decide(newer)].map((change) => change && edit(change))[0]),
});
const creating = (fields) =>
  changing((change) => ({ ...change, create: change.create && { ...change.create, ...fields } }));
const given = (method, fields, place = 0) => ({
  [method]: (sound, args) => sound(...args.with(place, { ...args[place], ...fields })),
});
const giving = (method, edit) => ({ [method]: async (sound, args) => edit(await sound(...args)) });
const unfenced = (fenceOf) => ({
  async commit(commit, [batch], store) {
    const record = batch.changes[0] && (await store.run(batch.changes[0].run));
    return commit({ ...batch, ...(record && fenceOf(record, batch)) });
  },
});

const FAULTS = {
  "reads back as it was created": giving("run", (record) => record && { key: null, ...record }),
  "entries read back exactly": giving("entries", (entries) =>
    entries.map((entry) => ({ ...entry, events: JSON.stringify(JSON.parse(entry.events)) })),
  ),
  "is refused alone": giving("commit", (taken) => taken.map(() => taken.every(Boolean))),
  "only the owner": unfenced(({ owner }) => ({ worker: owner })),
  "race for one head": giving("commit", (taken) => taken.map(() => true)),
  "a key is taken once": creating({ tenant: undefined }),
  "under a parent": creating({ parent: undefined }),
  "a snapshot replaces": changing((change) =>
    change.entry.seq > 2 ? { ...change, snapshot: undefined } : change,
  ),
  "a blob keeps": giving("blob", (bytes) => (bytes?.length ? bytes : undefined)),
  "an amendment sees": { amend: (amend, args) => amend(...args.with(2, [])) },
  "amendments that race": { amend: (amend, args) => amend(...args).catch(() => {}) },
  "a migration replaces": changing((change) => ({ ...change, migrate: undefined })),
  "listed newest first": given("list", { tenant: undefined }),
  "a claim takes only": given("claim", { shapes: ["shape", "another"] }),
  "claims that race": given("claim", { limit: 100 }),
  "a lease that ends": given("claim", { dead: [] }),
  "a lease is renewed": given("renew", { worker: "first" }),
  "claimed early": { claim: (claim, [asked]) => claim({ ...asked, run: { ...asked.run, early: true } }) },
  "a change with no entry": changing((change) => ({ ...change, release: undefined })),
  "admitted by priority": creating({ priority: 0 }),
  "admitted at once": given("admit", { limit: 1 }),
  "admissions that race": given("admit", { concurrency: 3 }),
  "a mailbox's rate limit": given("admit", { gapMs: 0 }),
  "race for a resource": { acquire: (acquire, args) => acquire(...args).then(() => args[1]) },
  "has moved on": {
    acquire: async (acquire, args, store) => acquire(...args.with(2, (await store.run(args[1].run)).head)),
  },
  "an unknown effect keeps": changing((change) => ({
    ...change,
    effects: change.effects.map(({ key }) => ({ key, now: "settled" })),
  })),
  "turns under a rate limit": { holdOff: async () => {} },
  "race for one version": giving("turnPage", () => true),
  "a book keeps": given("turnPage", { key: undefined }, 2),
  "race for one key": {
    async change(change, [space, key, next], memory) {
      const kept = next(await memory.get(space, key));
      return change(space, key, () => kept);
    },
  },
  "order of their UTF-8": giving("list", (kept) => kept.sort((a, b) => (a.key < b.key ? -1 : 1))),
  "a deed is done once": given("change", { deed: undefined }, 3),
  "a rare term": given("put", { tenant: "" }),
  "a selection applies": given("match", { sources: undefined }, 2),
  "replaced whole": { remove: async () => {} },
  "runs expire": { expired: (expired, [expiry]) => expired(expiry, false) },
  "leaves only its key": { remove: (remove, [runs, ...rest]) => remove(runs.slice(0, 2), ...rest) },
  "the same doom stands": {
    sweep: (sweep, [dooms]) => sweep(dooms.map((doom) => ({ ...doom, spared: false }))),
  },
  "all or nothing": giving("load", () => true),
  "of one moment": {
    async dump(dump, [tables, take]) {
      for (const table of tables) await dump([table], take);
    },
  },
  "by their cosine": giving("nearest", (chunks) =>
    chunks.map((chunk) => ({ ...chunk, score: 1 - chunk.score })),
  ),
};

function withFault(sound, fault) {
  return new Proxy(sound, {
    get(_, name) {
      if (["memory", "search", "upkeep"].includes(name)) return withFault(sound[name], fault);
      const method = sound[name]?.bind(sound);
      return method && fault[name] ? (...args) => fault[name](method, args, sound) : method;
    },
  });
}

test.each(checks)("a faulty store fails the check %s", async (name, run) => {
  const [, fault] = Object.entries(FAULTS).find(([words]) => name.includes(words));
  const db = scratchDb();
  await expect(run(async () => withFault(await openStore(db), fault))).rejects.toMatchObject({
    code: "ERR_ASSERTION",
  });
});
