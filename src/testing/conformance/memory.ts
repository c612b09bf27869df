import assert from "node:assert/strict";
import type { Kept } from "../../ports/memory.ts";
import { AWKWARD, type Checks, creation, next } from "./fixture.ts";

const SPACE = { tenant: "", name: AWKWARD };
const count = (kept?: Kept): Kept => ({ text: String(Number(kept?.text ?? 0) + 1) });

export const MEMORY: Checks = {
  async "changes that race for one key lose nothing, even if it was absent"(f) {
    await f.race(12, ({ memory }) => memory.change(SPACE, "n", count));
    await assert.rejects(
      f.store.memory.change(SPACE, "n", () => assert.fail("mine")),
      /mine/,
    );
    assert.equal((await f.other.memory.get(SPACE, "n"))?.text, "12");
    assert.equal(await f.other.memory.get({ ...SPACE, tenant: "t" }, "n"), undefined);
  },

  async "keys are listed in the order of their UTF-8, without what has expired or was removed"(f) {
    const keys = ["a%", "a%B", "a%a", "a%\uffff", "a%😀"];
    for (const key of ["ab", "a%gone", ...keys.toReversed()]) await f.store.memory.change(SPACE, key, count);
    await f.store.memory.change(SPACE, "a%gone", () => undefined);
    await f.store.memory.change(SPACE, "a%old", () => ({ text: "1", expiresAt: f.now() - 1000 }));
    const list = async (after: string, limit: number): Promise<string[]> =>
      (await f.other.memory.list(SPACE, { prefix: "a%", after, limit })).map(({ key }) => key);
    assert.deepEqual([await list("", 100), await list("a%B", 2)], [keys, keys.slice(2, 4)]);
    assert.equal(await f.other.memory.get(SPACE, "a%old"), undefined);
  },

  async "a deed is done once, and a run that has ended changes nothing"(f) {
    const a = await f.take(creation("a"));
    const change = (deed: string): Promise<unknown> =>
      f.store.memory.change(SPACE, "n", count, { run: "a", deed });
    assert.deepEqual([await change("x"), await change("y"), await change("x")], ["1", "2", "1"]);
    await f.take(next(a, { status: "done", release: {} }));
    await assert.rejects(change("z"), { code: "cancelled" });
  },
};
