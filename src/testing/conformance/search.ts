import assert from "node:assert/strict";
import type { Metadata, RankedChunk, Selection, SourceToIndex } from "../../ports/search.ts";
import { AWKWARD, type Checks } from "./fixture.ts";

const INDEX = { tenant: "", name: AWKWARD };
const ALL: Selection = { conditions: [], limit: 100 };
const words = (...terms: string[]): { terms: string[]; prefixes: boolean } => ({ terms, prefixes: false });
const namesOf = (chunks: RankedChunk[]): string => chunks.map(({ source }) => source).join();

function source(name: string, texts: string[], metadata: Metadata = {}): SourceToIndex {
  const chunks = texts.map((text, at) => ({
    text,
    terms: text,
    digest: text,
    start: at,
    end: at + 1,
    line: 1,
    heading: "",
  }));
  return { source: name, version: texts.join(), metadata, chunks };
}

export const SEARCH: Checks = {
  async "a rare term and a short chunk rank first, whatever another index holds"({ store, other }) {
    const texts = {
      long: "cat and so on",
      short: "cat",
      rare: "owl and so on",
      d: "dog",
      e: "eel",
      f: "fox",
    };
    await store.search.put(
      INDEX,
      Object.entries(texts).map(([name, text]) => source(name, [text])),
    );
    const found = await other.search.match(INDEX, words("cat", "owl"), ALL);
    assert.equal(namesOf(found), "rare,short,long");
    await store.search.put({ ...INDEX, tenant: "t" }, [source("x", ["owl", "owl owl"])]);
    assert.deepEqual(await other.search.match(INDEX, words("cat", "owl"), ALL), found);
    const counts = [words("ca"), { terms: ["ca"], prefixes: true }, undefined].map((terms) =>
      other.search.count(INDEX, terms),
    );
    assert.deepEqual(
      (await Promise.all(counts)).map(({ chunks }) => chunks),
      [0, 2, 6],
    );
  },

  async "a selection applies before the limit, and never mixes types"({ store }) {
    await store.search.put(INDEX, [
      source("a", ["cat"], { year: 2020, tags: ["x", "y"] }),
      source("b", ["cat and dog"], { year: 2024, tags: ["y"] }),
      source("c", ["cat and dog too"], { year: "2030" }),
    ]);
    const cases: [Partial<Selection>, string][] = [
      [{ conditions: [{ field: "year", gt: 2020 }] }, "b"],
      [{ conditions: [{ field: "year", anyOf: [2030] }] }, ""],
      [{ conditions: [{ field: "tags", anyOf: ["y"] }], sources: ["b", "c"], limit: 1 }, "b"],
    ];
    for (const [selection, names] of cases)
      assert.equal(namesOf(await store.search.match(INDEX, words("cat"), { ...ALL, ...selection })), names);
  },

  async "a source is replaced whole, and a chunk that stays keeps its vector"({ store, other }) {
    await store.search.put(INDEX, [source("a", ["cat", "dog"]), source("b", ["owl"])]);
    await store.search.useModel(INDEX, "m");
    const chunks = await other.search.unembedded(INDEX, 0, 100);
    await store.search.embed(
      INDEX,
      "m",
      chunks.map(({ id }) => ({ id, vector: Float32Array.of(1, id) })),
    );
    await store.search.put(INDEX, [source("a", ["eel", "cat"])]);
    await store.search.remove(INDEX, ["b"]);
    assert.deepEqual(
      (await other.search.unembedded(INDEX, 0, 100)).map(({ text }) => text),
      ["eel"],
    );
    assert.equal(namesOf(await other.search.match(INDEX, words("dog", "owl"), ALL)), "");
    assert.deepEqual(
      (await other.search.sources(INDEX)).map(({ version }) => version),
      ["eel,cat"],
    );
    await store.search.clear(INDEX);
    assert.deepEqual([await other.search.sources(INDEX), await other.search.model(INDEX)], [[], undefined]);
  },

  async "vectors rank by their cosine, and only under their own model"({ store, other }) {
    const vectors: Record<string, number[]> = { far: [-1, 0], large: [30, 40], near: [0.08, 0.06] };
    await store.search.put(
      INDEX,
      Object.keys(vectors).map((name) => source(name, [name])),
    );
    await store.search.useModel(INDEX, "m");
    const chunks = await store.search.unembedded(INDEX, 0, 100);
    await store.search.embed(
      INDEX,
      "m",
      chunks.map(({ id, text }) => ({ id, vector: Float32Array.from(vectors[text] ?? []) })),
    );
    const nearest = (model: string, ...vector: number[]): Promise<RankedChunk[]> =>
      other.search.nearest(INDEX, model, Float32Array.from(vector), ALL);
    const scores = (await nearest("m", 2, 0)).map(({ source, score }) => `${source} ${score.toFixed(3)}`);
    assert.deepEqual(scores, ["near 0.800", "large 0.600", "far -1.000"]);
    await assert.rejects(nearest("another", 1, 0), { code: "index_mismatch" });
    await assert.rejects(nearest("m", 1, 0, 0), { code: "index_mismatch" });
    await store.search.useModel(INDEX, "another");
    assert.equal((await other.search.unembedded(INDEX, 0, 100)).length, 3);
  },
};
