import assert from "node:assert/strict";
import type { Holder } from "../../ports/ledger.ts";
import type { Change } from "../../ports/store.ts";
import { AWKWARD, type Checks, creation, next, type WholeStore } from "./fixture.ts";

/** A run asks for the one resource, for an effect that has the run's name. */
async function acquire(store: WholeStore, { run, entry }: Change): Promise<Holder["run"] | undefined> {
  return (await store.acquire(AWKWARD, { key: `effect ${run}`, run }, entry?.hash ?? ""))?.run;
}

function news(last: Change, now: Change["effects"][number]["now"]): Change {
  return next(last, { effects: [{ key: `effect ${last.run}`, now }] });
}

export const LEDGER: Checks = {
  async "of effects that race for a resource, one holds it"(f) {
    const runs = Array.from({ length: 8 }, (_, index) => creation(`r${index}`));
    await f.commit(runs);
    const holders = await f.race(8, (store, index) => acquire(store, runs[index] as Change));
    const holder = await f.other.holder(AWKWARD);
    assert.ok(holder);
    assert.deepEqual(holders, Array(8).fill(holder.run));
  },

  async "a run that has moved on acquires nothing"(f) {
    const a = await f.take(creation("a"));
    await f.take(next(a));
    assert.deepEqual([await acquire(f.store, a), await f.other.holder(AWKWARD)], [undefined, undefined]);
  },

  async "an unknown effect keeps its resource, and settling it makes those who asked due"(f) {
    const [a, b] = [await f.take(creation("a")), await f.take(creation("b"))];
    assert.deepEqual(
      [await acquire(f.store, a), await acquire(f.store, a), await acquire(f.other, b)],
      ["a", "a", "a"],
    );
    const waiting = await f.take(next(b, { status: "waiting", release: {} }));
    const unknown = await f.take(news(a, "unknown"));
    assert.deepEqual(await f.commit([{ ...news(next(a, {}, "[1]"), "settled") }]), [false]);
    assert.deepEqual([(await f.other.holder(AWKWARD))?.unknown, await f.claim()], [true, []]);
    await f.take(news(unknown, "settled"));
    assert.deepEqual([await f.claim(), await acquire(f.other, waiting)], [["b"], "b"]);
  },

  async "turns under a rate limit are a gap apart, whoever books them"(f) {
    const turns = (await f.race(6, (store) => store.book(AWKWARD, 600_000))).sort((a, b) => a - b);
    assert.deepEqual(
      turns.map((turn) => (turn - (turns[0] ?? 0)) / 600_000),
      [0, 1, 2, 3, 4, 5],
    );
    const until = Math.ceil(f.now()) + 600_000;
    for (const time of [until, 0]) await f.store.holdOff("another", time);
    assert.equal(await f.other.book("another", 0), until);
  },

  async "of pages that race for one version, one is written"(f) {
    const terms = { keep: 5, sync: false };
    const written = await f.race(6, (store, index) =>
      store.turnPage("book", { version: 1, text: `${index}` }, terms),
    );
    assert.deepEqual(
      written.flatMap((won, index) => (won ? `${index}` : [])),
      [(await f.store.page("book"))?.text],
    );
    assert.equal(await f.store.turnPage("book", { version: 3, text: "" }, terms), false);
  },

  async "a book keeps its latest pages, and remembers a key for longer"(f) {
    const turn = (version: number, key?: string): Promise<boolean> =>
      f.store.turnPage(AWKWARD, { version, text: AWKWARD + version }, { keep: 2, sync: true, key });
    assert.deepEqual(
      [await turn(1, "k"), await turn(2), await turn(3), await turn(4, "k")],
      [true, true, true, true],
    );
    const pages = await Promise.all([undefined, 2, 1].map((version) => f.other.page(AWKWARD, version)));
    assert.deepEqual(
      pages.map((page) => page?.text),
      [`${AWKWARD}3`, `${AWKWARD}2`, undefined],
    );
  },
};
