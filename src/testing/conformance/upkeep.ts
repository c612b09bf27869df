import assert from "node:assert/strict";
import { type Cell, type Rows, TABLES, type Table, type Upkeep } from "../../ports/upkeep.ts";
import { blobOf } from "../../values/vault.ts";
import { AWKWARD, type Checks, creation, idsOf, next } from "./fixture.ts";

const ENDED = { status: "done", release: {} } as const;
const BLOB = blobOf("bytes");

async function dumped(upkeep: Upkeep, tables: readonly Table[]): Promise<Rows[]> {
  const batches: Rows[] = [];
  const plain = (cell: Cell): Cell => (cell instanceof Uint8Array ? Buffer.from(cell) : cell);
  await upkeep.dump(
    tables,
    ({ table, rows }) => void batches.push({ table, rows: rows.map((row) => row.map(plain)) }),
  );
  return batches;
}

async function* inTurn(batches: Rows[], failure?: Error): AsyncGenerator<Rows> {
  yield* batches;
  if (failure) throw failure;
}

export const UPKEEP: Checks = {
  async "runs expire by their ending, their age and their tasks"(f) {
    for (const change of [
      creation("giver", {}, ENDED),
      creation("task", { parent: "giver" }),
      creation("old", { workflow: "other" }, ENDED),
    ])
      await f.take(change);
    const expired = async (leaves: boolean, more = {}): Promise<string[]> =>
      idsOf(await f.other.upkeep.expired({ until: 1000, limit: 10, ...more }, leaves));
    assert.deepEqual(await expired(false), ["giver", "old"]);
    assert.deepEqual(await expired(true), ["old"]);
    assert.deepEqual(await expired(false, { workflow: "flow", status: "done", tenant: "" }), ["giver"]);
    assert.deepEqual(await expired(false, { until: 999 }), []);
  },

  async "a removed run leaves only its key, and one that has moved stays"(f) {
    const changes = [
      creation("plain", {}, ENDED),
      creation("keyed", { key: "k", origin: "o" }, ENDED),
      creation("moved"),
    ];
    await f.commit(changes, { blobs: [BLOB], holds: [{ run: "keyed", hash: BLOB.hash }] });
    const records = await f.other.list({});
    await f.take(next(changes[2] as (typeof changes)[2], ENDED));
    assert.deepEqual(await f.other.upkeep.holds(["keyed", "plain"]), [BLOB.hash]);
    assert.equal(await f.other.upkeep.remove(records, [], "round"), 2);
    assert.deepEqual(idsOf(await f.store.list({})), ["moved"]);
    const [{ seq, origin, status } = assert.fail("The key is gone.")] = await f.store.list({ key: "k" });
    assert.deepEqual([seq, origin, status, await f.store.run("plain")], [0, undefined, "done", undefined]);
    assert.deepEqual([await f.store.entries("keyed", 0, 9), await f.store.upkeep.holds(["keyed"])], [[], []]);
    assert.deepEqual(await f.commit([creation("again", { key: "k" })]), [false]);
  },

  async "a blob is swept only while the same doom stands"(f) {
    const { upkeep } = f.other;
    const sweep = async (round: string, spared = false): Promise<number> =>
      (await upkeep.sweep([{ hash: BLOB.hash, round, spared }])).bytes;
    const doom = (round: string): Promise<number> =>
      upkeep.remove([], [BLOB.hash, blobOf("absent").hash], round);
    await f.commit([], { blobs: [BLOB] });
    await doom("first");
    await f.commit([], { blobs: [BLOB] });
    assert.equal(await sweep("first"), 0);
    await doom("second");
    assert.deepEqual([await sweep("first"), await sweep("second", true), await sweep("second")], [0, 0, 0]);
    await doom("third");
    assert.deepEqual(await dumped(upkeep, ["doomed_blobs"]), [
      { table: "doomed_blobs", rows: [[BLOB.hash, "third"]] },
    ]);
    assert.deepEqual([await sweep("third"), await f.store.blob(BLOB.hash)], [BLOB.bytes.length, undefined]);
  },

  async "a load is all or nothing, and dumps as it was given"(f) {
    const { hash } = BLOB;
    const rows: Record<Table, Cell[]> = {
      runs: [
        "id",
        "flow",
        AWKWARD,
        "d",
        hash,
        "shape",
        null,
        1,
        2,
        "waiting",
        1,
        hash,
        3,
        "box",
        -1,
        "c",
        null,
        "t",
      ],
      entries: ["id", 1, 2, hash, AWKWARD],
      snapshots: ["id", 1, hash, "sum", AWKWARD],
      blobs: [hash, Buffer.from([0, 255])],
      blob_holds: ["id", hash],
      doomed_blobs: [hash, "round"],
      resource_claims: ["effect", AWKWARD, "id", 2, 1],
      rate_limits: ["limit", 5],
      pages: ["book", 1, null, AWKWARD],
      memories: ["t", "space", AWKWARD, null, AWKWARD],
      memory_deeds: ["deed", "id", 1, 2, null],
    };
    const tables = Object.keys(TABLES) as Table[];
    const batches = tables.map((table) => ({ table, rows: [rows[table]] }));
    await assert.rejects(f.store.upkeep.load(inTurn(batches, new Error("Cut short."))), /Cut short/);
    assert.deepEqual(await dumped(f.other.upkeep, tables), []);
    assert.equal(await f.store.upkeep.load(inTurn(batches)), true);
    assert.equal(await f.other.upkeep.load(inTurn(batches)), false);
    assert.deepEqual(await dumped(f.other.upkeep, tables), batches);
  },

  async "a dump is of one moment"(f) {
    const first = await f.take(creation("run"));
    const counts: number[] = [];
    await f.other.upkeep.dump(["runs", "entries"], async ({ table, rows }) => {
      counts.push(rows.length);
      if (table === "runs") await f.take(next(first));
    });
    assert.deepEqual(counts, [1, 1]);
  },
};
