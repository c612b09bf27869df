import assert from "node:assert/strict";
import type { Change, Entry, RunFilter } from "../../ports/store.ts";
import { blobOf } from "../../values/vault.ts";
import { AWKWARD, type Checks, creation, DUE, FIRST, idsOf, next, SECOND } from "./fixture.ts";

function snapshotAt({ entry }: Change, state: string): Change["snapshot"] {
  return entry && { seq: entry.seq, head: entry.hash, state, checksum: "sum" };
}

export const JOURNAL: Checks = {
  async "a run reads back as it was created, with no field for what was not given"(f) {
    const texts = {
      workflow: AWKWARD,
      tenant: "t",
      key: AWKWARD.repeat(20),
      origin: AWKWARD,
      correlation: AWKWARD,
    };
    const full = creation(
      "full",
      { ...texts, inputDigest: "d", mailbox: "box", priority: -3, parent: "bare" },
      DUE,
    );
    const bare = creation("bare", {}, { release: {} });
    for (const change of [bare, full]) {
      const { create, entry, release } = await f.take(change);
      const moved = { status: "running", seq: 1, head: entry?.hash, updatedAt: entry?.at };
      assert.deepEqual({ ...(await f.record(change.run)) }, { ...create, ...moved, ...release });
    }
    assert.equal(await f.other.run("none"), undefined);
  },

  async "entries read back exactly, in order and by the page"(f) {
    const changes = [await f.take(creation("a"))];
    await f.take(creation("b"));
    for (const events of [JSON.stringify([AWKWARD]), '[{"z":1.0, "a":2}]', `["${"x".repeat(2 ** 20)}"]`])
      changes.push(await f.take(next(changes.at(-1) as Change, {}, events)));
    const read = async (after: number, limit: number): Promise<Entry[]> =>
      (await f.other.entries("a", after, limit)).map((entry) => ({ ...entry }));
    const entries = changes.map(({ entry }) => entry);
    assert.deepEqual(await read(0, 100), entries);
    assert.deepEqual(await read(1, 2), entries.slice(1, 3));
    assert.deepEqual([await read(4, 1), await f.other.entries("none", 0, 1)], [[], []]);
  },

  async "a change to a head that has moved is refused alone, and leaves nothing"(f) {
    const [a, b] = [await f.take(creation("a")), await f.take(creation("b"))];
    const won = await f.take(next(a));
    const stale = next(a, { status: "done", migrate: { shape: "new" } }, "[1]");
    stale.snapshot = snapshotAt(stale, "{}");
    assert.deepEqual(await f.commit([stale, next(b), creation("c")]), [false, true, true]);
    const { head, status, shape } = await f.record("a");
    assert.deepEqual([head, status, shape], [won.entry?.hash, "running", a.create?.shape]);
    assert.deepEqual([await f.other.snapshot("a"), (await f.record("b")).seq], [undefined, 2]);
  },

  async "only the owner may change a run"(f) {
    const a = await f.take(creation("a"));
    assert.deepEqual(await f.commit([next(a)], SECOND), [false]);
    const released = await f.take(next(a, DUE));
    assert.deepEqual(await f.commit([next(released)]), [false]);
  },

  async "of changes that race for one head, one is taken"(f) {
    const a = await f.take(creation("a"));
    const taken = await f.race(8, (store, index) =>
      store.commit({ ...FIRST, blobs: [], sync: false, changes: [next(a, {}, `[${index}]`)] }),
    );
    const winners = taken.flatMap(([won], index) => (won ? `[${index}]` : []));
    assert.deepEqual(
      (await f.store.entries("a", 1, 100)).map(({ events }) => events),
      winners,
    );
    assert.equal(winners.length, 1);
  },

  async "a key is taken once for a workflow and a tenant"(f) {
    const taken = await f.race(6, (store, index) =>
      store.commit({ ...FIRST, blobs: [], sync: true, changes: [creation(`r${index}`, { key: "k" })] }),
    );
    assert.equal(taken.filter(([won]) => won).length, 1);
    const others = [
      { key: "K" },
      { key: "k", tenant: "t" },
      { key: "k", workflow: "w" },
      { key: "K" },
      {},
      {},
    ];
    const created = await f.commit(others.map((identity, index) => creation(`o${index}`, identity)));
    assert.deepEqual(created, [true, true, true, false, true, true]);
  },

  async "no run is created under a parent that has been cancelled"(f) {
    await f.take(creation("parent", {}, { status: "cancelled", release: {} }));
    assert.deepEqual(await f.commit([creation("child", { parent: "parent" })]), [false]);
  },

  async "a snapshot replaces the last"(f) {
    let last = await f.take(creation("a"));
    for (const state of ["{}", JSON.stringify(AWKWARD)]) {
      last = next(last);
      await f.take(Object.assign(last, { snapshot: snapshotAt(last, state) }));
      assert.deepEqual({ ...(await f.other.snapshot("a")) }, last.snapshot);
    }
  },

  async "a blob keeps the bytes that were first committed"(f) {
    const blobs = [Uint8Array.from({ length: 70_000 }, (_, index) => index), new Uint8Array()].map(blobOf);
    await f.commit([], { blobs: [...blobs, ...blobs] });
    await f.commit([], { blobs: blobs.map(({ hash }) => ({ hash, bytes: Uint8Array.of(1) })) });
    for (const { hash, bytes } of blobs)
      assert.deepEqual(Uint8Array.from((await f.other.blob(hash)) ?? [1]), Uint8Array.from(bytes));
    assert.equal(await f.other.blob(blobOf("absent").hash), undefined);
  },

  async "an amendment sees the newer entries, and keeps the lease unless the run ends"(f) {
    const second = await f.take(next(await f.take(creation("a"))));
    const [third, blob] = [next(second, DUE), blobOf("answer")];
    const seen: number[] = [];
    await f.other.amend("a", 1, [blob], (newer) => {
      seen.push(...newer.map(({ seq }) => seq));
      return third;
    });
    await f.other.amend("a", 3, [], () => undefined);
    const { owner, seq, dueAt = 0 } = await f.record("a");
    assert.deepEqual([seen, owner, seq, dueAt > f.now()], [[2], FIRST.worker, 3, true]);
    assert.ok(await f.store.blob(blob.hash));
    await f.other.amend("a", 3, [], () => next(third, { status: "cancelled", release: {} }));
    const ended = await f.record("a");
    assert.deepEqual([ended.status, ended.owner, ended.dueAt], ["cancelled", undefined, undefined]);
  },

  async "amendments that race take turns, and one that throws changes nothing"(f) {
    const a = await f.take(creation("a", {}, { release: {} }));
    await f.race(6, (store) => store.amend("a", 0, [], (newer) => next({ ...a, entry: newer.at(-1) }, DUE)));
    await assert.rejects(
      f.store.amend("a", 0, [], () => assert.fail("mine")),
      /mine/,
    );
    assert.deepEqual([(await f.record("a")).seq, await f.claim()], [7, ["a"]]);
  },

  async "a migration replaces the shape and, if it has one, the origin"(f) {
    const a = await f.take(creation("a", { origin: "old" }));
    const second = await f.take(next(a, { migrate: { shape: "two" }, ...DUE }));
    const first = await f.record("a");
    assert.deepEqual([first.shape, first.origin], ["two", "old"]);
    await f.other.amend("a", 2, [], () =>
      next(second, { migrate: { shape: "three", origin: "new" }, ...DUE }),
    );
    const { shape, origin, plan } = await f.record("a");
    assert.deepEqual([shape, origin, plan], ["three", "new", a.create?.plan]);
    assert.deepEqual([await f.claim({ shapes: ["two"] }), await f.claim({ shapes: ["three"] })], [[], ["a"]]);
  },

  async "runs are listed newest first, by each filter"(f) {
    await f.take(creation("z", { key: AWKWARD, tenant: "t" }));
    await f.take(creation("a", { workflow: "w", correlation: "c" }, { status: "done", release: {} }));
    await f.take(creation("m", { mailbox: "box", parent: "z" }), SECOND);
    const cases: [RunFilter, string][] = [
      [{}, "m,a,z"],
      [{ limit: 1, before: "m" }, "a"],
      [{ tenant: "" }, "m,a"],
      [{ tenant: "t", key: AWKWARD }, "z"],
      [{ key: "%" }, ""],
      [{ workflow: "w" }, "a"],
      [{ correlation: "c" }, "a"],
      [{ status: "running" }, "m,z"],
      [{ mailbox: "box" }, "m"],
      [{ parent: "z" }, "m"],
      [{ owner: FIRST.worker }, "z"],
    ];
    for (const [filter, ids] of cases)
      assert.deepEqual([filter, String(idsOf(await f.other.list(filter)))], [filter, ids]);
  },
};
