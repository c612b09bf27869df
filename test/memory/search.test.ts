import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createCohere } from "@ai-sdk/cohere";
import { createOpenAI } from "@ai-sdk/openai";
import { LLMock } from "@copilotkit/aimock";
import fc from "fast-check";
import { createOpenAICompatible } from "openai-compatible-v4";
import { describe, expect, onTestFinished, test } from "vitest";
import { positionAt } from "../../src/documents/index.ts";
import { createRuntime, workflow } from "../../src/index.ts";
import { chunksOf } from "../../src/retrieval/chunks.ts";
import { explore } from "../../src/testing/index.ts";
import { Random } from "../../src/testing/random.ts";
import { scratchDb } from "../support/scratch.ts";
import { onStores, POSTGRES, SQLITE } from "../support/stores.ts";

async function openOn(options?) {
  const runtime = await createRuntime({ db: ":memory:", ...options });
  onTestFinished(() => runtime.close());
  return runtime;
}

const documents = (texts) => Object.entries(texts).map(([source, text]) => ({ source, text }));
const sourcesOf = async (results) => (await results).map(({ source }) => source);
const PETS = documents({ cat: "The cat sleeps.", dog: "Dogs were barking.", tax: "Taxes are due in May." });
/** Knows two meanings, and notes what it is given. */
function meanings(seen = [], order = [/cat|feline/i, /dog|hound/i]) {
  return (texts) => {
    seen.push(...texts);
    return texts.map((text) => [...order.map((meaning) => Number(meaning.test(text))), 0.1]);
  };
}

function prose(sentences) {
  const random = new Random(1);
  const word = () => Math.floor(random.next() * 1e6).toString(36);
  return Array.from({ length: sentences }, () => `${Array.from({ length: 8 }, word).join(" ")}.`).join(" ");
}

describe("chunks", () => {
  test("are exact slices within the size, that leave out only white space and split no character", () => {
    const piece = fc.constantFrom(
      "word",
      " ",
      "\n",
      "\n\n",
      ". ",
      "😀",
      "。",
      "x".repeat(30),
      " ".repeat(40),
    );
    const property = fc.property(
      fc.array(piece, { maxLength: 80, size: "max" }),
      fc.nat(10),
      (pieces, overlap) => {
        const document = { format: "text", text: pieces.join(""), anchors: [], headings: [] };
        let covered = 0;
        for (const { text, start, end, line } of chunksOf(document, "", { size: 20, overlap })) {
          expect(text).toBe(document.text.slice(start, end));
          expect([text.length <= 20, text.isWellFormed(), text.trim() === text && text !== ""]).toEqual([
            true,
            true,
            true,
          ]);
          expect(line).toBe(positionAt(document, start).line);
          expect(document.text.slice(covered, start).trim()).toBe("");
          expect(start).toBeGreaterThanOrEqual(covered - overlap);
          covered = Math.max(covered, end);
        }
        expect(document.text.slice(covered).trim()).toBe("");
      },
    );
    fc.assert(property, { seed: 1, numRuns: 150 });
  });
});

onStores([SQLITE, POSTGRES], "an index", (newDb) => {
  const open = async (options?) => openOn({ db: await newDb(), ...options });

  test("finds words by their stems, in any script, and takes a query as text", async () => {
    const index = (await open()).index("i");
    await index.sync([
      ...PETS,
      ...documents({ zh: "合同适用中国法律。", de: "Größe des Cafés", th: "สัญญาเช่าบ้าน" }),
    ]);
    for (const [query, source] of [
      ["which dog barks?", "dog"],
      ["中国", "zh"],
      ["บ้าน", "th"],
      ["GROSSE cafés", "de"],
      ['terms: NEAR("tax* ^ -', "tax"],
    ])
      expect(await sourcesOf(index.search(query))).toEqual([source]);
    for (const query of ["", '"', "*", "\0", "\ud800 ½"]) expect(await index.search(query)).toEqual([]);
    expect(await sourcesOf(index.search("slee", { prefixes: true }))).toEqual(["cat"]);
    expect(await index.count("cats or dogs")).toEqual({ sources: 2, chunks: 2 });
  });

  test("follows a folder, with headings and lines, and says what it could not read", async () => {
    const folder = join(dirname(scratchDb()), "folder");
    mkdirSync(folder, { recursive: true });
    writeFileSync(
      join(folder, "AcmeLease.md"),
      "\ufeff# Lease\r\n\r\nHello.\r\n\r\n## Rent\r\n\r\nIt is $5.\r\n",
    );
    writeFileSync(join(folder, "b.txt"), "Gone soon.");
    writeFileSync(join(folder, "c.pdf"), "%PDF-1.4 broken");
    const index = (await open()).index("i");
    expect(await index.sync({ folder })).toMatchObject({ added: 2, unread: [{ file: "c.pdf" }] });
    expect(await index.search("acme rent", { limit: 1 })).toMatchObject([
      { source: "AcmeLease.md", heading: "Acme Lease > Lease > Rent", text: "## Rent\n\nIt is $5.", line: 5 },
    ]);
    rmSync(join(folder, "b.txt"));
    expect(await index.sync({ folder })).toMatchObject({ added: 0, unchanged: 1, removed: 1 });
    await expect(index.sync({ folder: join(folder, "typo") })).rejects.toThrow(/does not exist/);
    expect(await index.count()).toEqual({ sources: 1, chunks: 2 });
  });

  test("embeds only the chunks near an edit, and moves the rest", async () => {
    const index = (await open()).index("i", { embedding: meanings(), chunkSize: 400 });
    const text = `${prose(400)} The end.`;
    const first = await index.sync([{ source: "a", text }]);
    const edited = `A new sentence stands first, and shifts all the others. ${text}`;
    const second = await index.sync([{ source: "a", text: edited, metadata: { new: true } }]);
    expect(first.embedded).toBeGreaterThan(40);
    expect(second.changed).toBe(1);
    expect(second.embedded).toBeLessThan(5);
    const all = await index.search("x", { mode: "vector", limit: 1000 });
    expect(all).toHaveLength((await index.count()).chunks);
    for (const { start, end, text } of all) expect(edited.slice(start, end)).toBe(text);
  });

  test("fuses words and meaning, reranks, and notices another model", async () => {
    const runtime = await open();
    const index = runtime.index("i", { embedding: meanings() });
    await index.sync(PETS);
    expect(await sourcesOf(index.search("feline", { mode: "lexical" }))).toEqual([]);
    expect(await sourcesOf(index.search("feline taxes", { limit: 2 }))).toEqual(["tax", "cat"]);
    const reranker = (_, texts) => texts.map((text) => Number(text.includes("Dogs")));
    const reranking = runtime.index("i", { embedding: meanings(), reranker });
    expect(await reranking.search("feline", { limit: 1 })).toMatchObject([{ source: "dog", score: 1 }]);
    expect((await reranking.sync(PETS)).embedded).toBe(0);

    const other = runtime.index("i", { embedding: (texts) => texts.map((text) => [text.length, 1]) });
    await expect(other.search("cat")).rejects.toMatchObject({ code: "index_mismatch" });
    expect(await other.sync(PETS)).toMatchObject({ unchanged: 3, embedded: 3 });
    await other.remove(["dog"]);
    expect((await sourcesOf(other.search("cat"))).sort()).toEqual(["cat", "tax"]);
    await other.clear();
    expect(await index.search("cat")).toEqual([]);
  });

  test.each(["lexical", "vector"])("filters before it limits, in a %s search", async (mode) => {
    const index = (await open()).index("i", { embedding: meanings() });
    await index.sync([
      { source: "a", text: "cat cat", metadata: { year: 2020, tags: ["x", "y"], live: true } },
      { source: "b", text: "cat and dog", metadata: { year: 2024, tags: ["y"], live: 1, "a.'b": "q" } },
      { source: "c", text: "cat and dog too", metadata: { year: "2030" } },
    ]);
    const found = (where, more) => sourcesOf(index.search("cat", { mode, where, ...more }));
    expect(await found({ year: { gt: 2020 } })).toEqual(["b"]);
    expect(await found({ "a.'b": "q" }, { limit: 1 })).toEqual(["b"]);
    expect(await found({ live: true })).toEqual(["a"]);
    expect(await found({ tags: ["x", "z"], year: { gte: 2020, lt: 2021 } })).toEqual(["a"]);
    expect(await found({ tags: "y" }, { sources: ["b", "c"] })).toEqual(["b"]);
    expect([await found({ tags: [] }), await found({}, { sources: [] })]).toEqual([[], []]);
  });

  test("shares neither text nor statistics with another tenant's, and keeps secrets out", async () => {
    const runtime = await open({ secrets: { key: "hunter2!" } });
    const [ours, theirs] = ["a", "b"].map((tenant) => runtime.index("i", { tenant }));
    await ours.sync([...PETS, { source: "key", text: "Use hunter2! to log in." }]);
    const before = await ours.search("cat");
    await theirs.sync(documents({ x: "cat", y: "cat cat", z: "cat and so on" }));
    expect(await ours.search("cat")).toEqual(before);
    expect(await ours.search("log")).toMatchObject([{ text: "Use ******** to log in." }]);
    const flow = workflow("flow").done((_, context) => sourcesOf(context.index("i").search("cat")));
    expect((await runtime.run(flow, undefined, { tenant: "a" })).output).toEqual(["cat"]);
    expect((await runtime.run(flow)).output).toEqual([]);
  });

  test("lets timers run while one long document is indexed, and two syncs of it leave one version", async () => {
    const index = (await open()).index("i", { chunkSize: 100 });
    let ticks = 0;
    const timer = setInterval(() => ticks++, 0);
    onTestFinished(() => clearInterval(timer));
    const versions = [prose(1500), prose(1500).toUpperCase()];
    await Promise.all(versions.map((text) => index.sync([{ source: "a", text }])));
    expect(ticks).toBeGreaterThan(0);
    const expected = [
      ...chunksOf({ text: versions[0], anchors: [], headings: [] }, "", { size: 100, overlap: 0 }),
    ];
    await index.sync([{ source: "a", text: versions[0] }]);
    expect((await index.count()).chunks).toBe(expected.length);
  });

  test("when explored, is searched once for each content, which an attempt that is recalled still leaves", async () => {
    const [synced, seen] = [[], []];
    const flow = workflow("flow")
      .step("pets", async (_, { index }) => void synced.push((await index("i").add(PETS)).added))
      .step("note", () => "cat too", { onError: () => "nothing" })
      .step("noted", ({ note }, { index }) => index("i").add([{ source: "note", text: note }]))
      .done(async (_, { index }) => void seen.push((await index("i").count("cat")).sources));
    const report = await explore(flow);
    expect(report.paths).toBeGreaterThan(10);
    expect([new Set(seen), new Set(synced)]).toEqual([new Set([1, 2]), new Set([0, 3])]);
    expect(synced.length).toBeLessThan(5);
  });

  test.each([
    [{}, (index) => index.sync([PETS[0], PETS[0]]), /two documents have the source "cat"/],
    [{}, (index) => index.sync([{ source: "a", body: "x" }]), /"body" is not one of/],
    [{}, (index) => index.sync("folder"), /list of documents, or \{ folder \}/],
    [{}, (index) => index.sync([{ ...PETS[0], metadata: { a: {} } }]), /the field "a" must be/],
    [{}, (index) => index.search("a", { where: { owner: undefined } }), /the field "owner" must be/],
    [{}, (index) => index.search("a", { mode: "vector" }), /needs the embedding option/],
    [{}, (index) => index.search("a", { limit: 4001 }), /4000 at most/],
    [{ embedding: () => [[1]] }, (index) => index.sync(PETS), /one vector for each of 3/],
    [{ embedding: (texts) => texts.map(() => [Number.NaN]) }, (index) => index.sync(PETS), /finite/],
    [{ embedding: "openai:x" }, () => {}, /V3 or V4 model with doEmbed/],
    [{ chunkSize: 100, chunkOverlap: 51 }, () => {}, /half of it/],
  ])("refuses bad input: %# ", async (options, use, message) => {
    const runtime = await open();
    await expect((async () => use(runtime.index("i", options)))()).rejects.toThrow(message);
  });
});

describe("AI SDK models", () => {
  async function server() {
    const mock = new LLMock({ port: 0, host: "127.0.0.1", logLevel: "silent" });
    await mock.start();
    onTestFinished(() => mock.stop());
    return mock;
  }
  const finding = (options) =>
    workflow("find", { budget: options.budget }).done(async (_, context) => {
      const index = context.index("i", options.index);
      await index.sync(PETS);
      return sourcesOf(index.search("barking dogs", { limit: 1 }));
    });
  const third = (url) =>
    createOpenAI({ baseURL: `${url}/v1`, apiKey: "test" }).embedding("text-embedding-3-small");
  const fourth = (url) =>
    createOpenAICompatible({ name: "local", baseURL: `${url}/v1` }).embeddingModel("small");

  test.each([third, fourth])(
    "embed, are charged to the envelope, and get past a passing failure (%#)",
    async (make) => {
      const [mock, runtime] = [await server(), await openOn()];
      mock.nextRequestError(503);
      const embedding = { model: make(mock.url), price: { input: 1000 } };
      const { id, output, usage } = await runtime.run(finding({ index: { embedding } }));
      expect(output).toEqual(["dog"]);
      expect(usage.calls).toBe(3);
      expect(usage.usd).toBeGreaterThan(0);
      expect(usage.usd).toBeCloseTo(usage.tokens / 1000);
      expect((await runtime.usage(id)).causes).toMatchObject([{ cause: "embedded text" }]);
      expect((await runtime.verify(id)).violations).toEqual([]);
    },
  );

  test("stop at the budget, are not retried when refused, and then cost no vectors", async () => {
    const [mock, runtime] = [await server(), await openOn()];
    const poor = await runtime.run(finding({ index: { embedding: third(mock.url) }, budget: { tokens: 5 } }));
    expect([poor.status, mock.getRequests().length]).toEqual(["exhausted", 0]);
    const good = runtime.index("i", { embedding: third(mock.url) });
    await good.sync(PETS);
    mock.nextRequestError(401);
    await expect(runtime.index("i", { embedding: fourth(mock.url) }).sync(PETS)).rejects.toThrow(
      /refused the key/,
    );
    expect((await good.sync(PETS)).embedded).toBe(0);
  });

  test("rerank, and are stood in for when explored", async () => {
    const mock = await server();
    // The last of the three by words and by meaning.
    mock.onRerank("barking dogs", [{ index: 2, relevance_score: 0.9 }]);
    const reranker = createCohere({ baseURL: `${mock.url}/v2`, apiKey: "test" }).reranking("rerank-v3.5");
    const result = await (await openOn()).run(finding({ index: { embedding: meanings(), reranker } }));
    expect([result.output, result.usage.calls, mock.getRequests().length]).toEqual([["cat"], 1, 1]);
    const report = await explore(finding({ index: { embedding: third("http://127.0.0.1:1"), reranker } }), {
      check: ({ status, output }) => status !== "done" || output[0] === "dog",
    });
    expect([report.findings, mock.getRequests().length, report.endings.done > 0]).toEqual([[], 1, true]);
  });
});
