import assert from "node:assert/strict";
import type { Admission } from "../../ports/store.ts";
import {
  type Checks,
  creation,
  DUE,
  eventually,
  FIRST,
  next,
  SECOND,
  SHAPE,
  type WholeStore,
} from "./fixture.ts";

const BRIEFLY = { leaseMs: 1 };

function task(id: string, priority = 0, mailbox = "box"): ReturnType<typeof creation> {
  return creation(id, { mailbox, priority }, { status: "queued", ...DUE });
}

/** The tasks that are admitted, or else what holds the next back. */
async function admit(store: WholeStore, more: Partial<Admission> = {}): Promise<unknown> {
  const { tasks, held } = await store.admit({
    ...SECOND,
    dead: [],
    mailbox: "box",
    shape: SHAPE,
    concurrency: 100,
    gapMs: 0,
    limit: 1,
    ...more,
  });
  return tasks.map(({ record, orphaned }) => record.id + (orphaned ? " orphaned" : "")).join(", ") || held;
}

export const LEASES: Checks = {
  async "a claim takes only runs that are due, of its shapes, and no task"(f) {
    await f.commit([
      creation("due", {}, DUE),
      creation("held"),
      creation("later", {}, { release: { dueAt: f.now() + 600_000.5 } }),
      creation("never", {}, { release: {} }),
      creation("strange", { shape: "another" }, DUE),
      task("task"),
    ]);
    assert.deepEqual([await f.claim(), await f.claim()], [["due"], []]);
    assert.deepEqual((await f.store.owners()).sort(), [FIRST.worker, SECOND.worker]);
  },

  async "claims that race share the runs out, each within its limit"(f) {
    const ids = Array.from({ length: 40 }, (_, index) => `r${index}`);
    await f.commit(ids.map((id) => creation(id, {}, DUE)));
    const shares = await f.race(8, (store, index) => f.claim({ worker: `w${index}`, limit: 4 }, store));
    assert.ok(shares.every(({ length }) => length <= 4));
    assert.deepEqual([...shares.flat(), ...(await f.claim())].sort(), ids.sort());
  },

  async "a lease that ends, or whose worker is dead, passes on and fences the old owner"(f) {
    const [a, b] = [await f.take(creation("a"), BRIEFLY), await f.take(creation("b"))];
    await eventually(
      "an ended lease was claimed",
      async () => String(await f.claim({ leaseMs: 500 })) === "a",
    );
    assert.ok((await f.claim({ dead: [FIRST.worker] })).includes("b"));
    assert.deepEqual(await f.commit([next(a), next(b)]), [false, false]);
  },

  async "a lease is renewed by its owner alone, and by a commit that syncs"(f) {
    const [, b] = [await f.take(creation("a"), BRIEFLY), await f.take(creation("b"), BRIEFLY)];
    const isHeld = async (id: string): Promise<boolean> =>
      ((await f.record(id)).dueAt ?? 0) > f.now() + 60_000;
    await f.other.renew(SECOND, ["a", "b"]);
    assert.equal(await isHeld("a"), false);
    await f.store.renew(FIRST, ["a"]);
    assert.deepEqual([await isHeld("a"), await isHeld("b")], [true, false]);
    await f.take(next(b), { sync: true });
    assert.equal(await isHeld("b"), true);
  },

  async "one run is claimed early only if it is free and unfinished"(f) {
    const resting = { status: "waiting", release: {} } as const;
    await f.commit([
      creation("free", {}, resting),
      creation("held"),
      creation("ended", {}, { ...resting, status: "done" }),
    ]);
    const claim = (id: string, early: boolean): Promise<string[]> => f.claim({ run: { id, early } });
    assert.deepEqual(
      [await claim("free", false), await claim("held", true), await claim("ended", true)],
      [[], [], []],
    );
    assert.deepEqual(await claim("free", true), ["free"]);
  },

  async "a change with no entry gives up the lease, and keeps the head"(f) {
    const a = await f.take(creation("a"));
    await f.take({ ...next(a, DUE), entry: undefined });
    assert.deepEqual([(await f.record("a")).head, await f.claim()], [a.entry?.hash, ["a"]]);
  },

  async "tasks are admitted by priority and then by age, for their own mailbox and shape"(f) {
    for (const each of [task("old"), task("urgent", 5), task("new"), task("elsewhere", 9, "far")])
      await f.take(each);
    assert.equal(await admit(f.other, { shape: "another" }), undefined);
    assert.deepEqual([...new Set(await f.other.stirring(["box", "empty"], SECOND.worker))], ["box"]);
    for (const id of ["urgent", "old", "new", undefined]) assert.equal(await admit(f.other), id);
    assert.deepEqual(await f.other.stirring(["box"], SECOND.worker), []);
    const backlog = (await f.other.backlog()).map(({ mailbox, status, shape, count }) => [
      mailbox,
      status,
      shape,
      count,
    ]);
    assert.deepEqual(backlog.sort(), [
      ["box", "queued", SHAPE, 3],
      ["far", "queued", SHAPE, 1],
    ]);
  },

  async "several tasks are admitted at once, up to the limit and the concurrency"(f) {
    for (const id of ["a", "b", "c", "d", "e", "f"]) await f.commit([task(id, Number(id === "c"))]);
    assert.equal(await admit(f.other, { limit: 2 }), "c, a");
    const terms = { ...SECOND, dead: [], mailbox: "box", shape: SHAPE, gapMs: 0, limit: 9 };
    for (const [concurrency, ids, held] of [
      [4, ["b", "d"], {}],
      [9, ["e", "f"], undefined],
    ] as const) {
      const intake = await f.other.admit({ ...terms, concurrency });
      assert.deepEqual([intake.tasks.map(({ record }) => record.id), intake.held], [ids, held]);
    }
  },

  async "admissions that race keep to the concurrency, and an orphan keeps its place"(f) {
    await f.commit(["a", "b", "c", "d", "e"].map((id) => task(id)));
    const answers = await f.race(8, (store) => admit(store, { concurrency: 2 }));
    assert.deepEqual(answers.filter((answer) => typeof answer === "string").sort(), ["a", "b"]);
    assert.deepEqual(await admit(f.store, { concurrency: 2 }), {});
    assert.match(
      String(await admit(f.store, { ...FIRST, concurrency: 2, dead: [SECOND.worker] })),
      /^[ab] orphaned$/,
    );
  },

  async "a mailbox's rate limit holds the next task back, and says until when"(f) {
    await f.commit([task("a"), task("b")]);
    assert.equal(await admit(f.store, { gapMs: 600_000 }), "a");
    const { until } = Object(await admit(f.other, { gapMs: 600_000 }));
    assert.ok(until > f.now() + 500_000 && until < f.now() + 700_000);
  },
};
