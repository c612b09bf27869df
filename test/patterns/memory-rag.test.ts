import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ragPipeline } from "keelson/patterns";
import { expect, test, vi } from "vitest";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { asked, bench, expectSound, killedAt, ran, snag } from "../support/pattern-runs.ts";
import { scratch } from "../support/scratch.ts";

const content = [
  {
    source: "lease",
    text: "The rent is\n“900 a month”, and the rent is due on the first.",
    metadata: { for: "ann" },
  },
  {
    source: "history",
    text: `${"Long ago, things were different. ".repeat(30)}Rent was 5.`,
    metadata: { for: "bob" },
  },
  { source: "pets", text: "No cats [c7].", metadata: { for: "bob" } },
];
const cites = (id, quote, answer = "900.") => ({ answer, citations: [{ id, quote }] });
const rag = (options) => ragPipeline("r", { content, ...options });

test("only kept chunks reach the model, and it may cite no others", async () => {
  const { url, requests } = await mockModels(() =>
    says(
      requests.length === 1 ? cites("c2", "Rent was 5.") : cites("c1", 'rent is "900 a month"', "900 [c1]."),
    ),
  );
  const { output } = await ran(rag({ tokens: 100 }), "What is the rent?", {
    model: PROVIDERS.anthropic(url),
  });
  expect(output).toMatchObject({
    answer: "900 [c1].",
    citations: [{ source: "lease", line: 1 }],
    dropped: 1,
  });
  expect(asked(requests[0]).data).toEqual({
    question: "What is the rent?",
    chunks: [{ id: "c1", source: "lease", heading: "", text: content[0].text }],
  });
  expect(JSON.stringify(requests)).not.toContain("Long ago");
  expect(JSON.stringify(requests[1])).toContain("No chunk that you were given has the id");
});

test.each([
  [cites("c9", "rent"), /No chunk .* "c9"/],
  [cites("c1", "Rent was 5."), /c1 does not hold the words/],
  [cites("c1", " "), /does not hold/],
  [{ answer: "900.", citations: [] }, /Cite a chunk/],
  [cites("c1", "rent", "900 [c1, c2]."), /marks \[c2\]/],
])("an answer that keeps citing wrongly is never returned: %#", async (reply, message) => {
  const answer = vi.fn(() => reply);
  const { status, error } = await ran(rag({ answer, maxRetries: 1 }), "rent");
  expect([status, answer.mock.calls.length]).toEqual(["exhausted", 2]);
  expect(error.message).toMatch(message);
});

test("asks nobody when nothing is found, and with no model quotes the best chunk", async () => {
  const answer = vi.fn();
  expect((await ran(rag({ answer }), "parking")).output).toMatchObject({ answer: null, chunks: [] });
  expect(answer).not.toHaveBeenCalled();
  expect((await ran(rag({}), "cats")).output.answer).toBe("No cats [c7].");
});

test("finds by meaning, reranks, and embeds only what changed in a folder", async () => {
  const folder = scratch({ "a.txt": "No cats.", "b.txt": "No dogs.", "c.pdf": "%PDF-1.4 broken" });
  const seen = [];
  const embedding = (texts) => texts.map((text) => seen.push(text) && [Number(/cat|feline/.test(text)), 0.1]);
  const runtime = await bench();
  const first = await runtime.run(rag({ content: { folder }, embedding }), "felines");
  expect(first.output).toMatchObject({ answer: "No cats.", unread: [{ file: "c.pdf" }] });
  writeFileSync(join(folder, "b.txt"), "One dog.");
  seen.length = 0;
  const reranker = (_, texts) => texts.map((text) => Number(text.includes("dog")));
  const second = await runtime.run(
    ragPipeline("s", { index: "r", content: { folder }, embedding, reranker }),
    "felines",
  );
  expect([second.output.answer, seen]).toEqual(["One dog.", ["b\n\nOne dog.", "felines"]]);
});

test("shows an input only its own sources, from its own index and tenant", async () => {
  const runtime = await bench();
  await runtime.index("north", { tenant: "t" }).sync(content);
  const flow = ragPipeline("r", {
    index: ({ site }) => site,
    question: () => "rent",
    where: ({ where }) => where,
  });
  const found = async (input, tenant = "t") => {
    const { output, error } = await runtime.run(flow, { site: "north", ...input }, { tenant });
    return output?.chunks.map(({ source }) => source) ?? error.message;
  };
  expect(await found({ where: { for: "bob" } })).toEqual(["history"]);
  expect([await found({ where: {}, site: "south" }), await found({ where: {} }, "u")]).toEqual([[], []]);
  expect(await found({})).toMatch(/where must be an object/);
});

test("after a kill, answers from the chunks that it had retrieved", async () => {
  const [stuck, read] = [snag(), vi.fn(() => content)];
  const answer = (_, context) => stuck.hang(context).then(() => cites("c1", "900"));
  const { output } = await killedAt(stuck, rag({ content: read, answer }), "rent");
  expect([output.answer, read.mock.calls.map(([index]) => index)]).toEqual(["900.", ["r"]]);
});

test("passes exploration", () =>
  expectSound("rag-pipeline", rag({ answer: () => cites("c1", "900") }), { inputs: ["rent"] }));

test.each([
  [{ tokens: 5 }, "rent", /fits in 5 tokens/],
  [{}, { text: "rent" }, /set question/],
  [{ content: { folder: "no-such" } }, "rent", /does not exist/],
])("fails with the reason: %#", async (options, input, message) => {
  expect((await ran(rag(options), input)).error.message).toMatch(message);
});

test("refuses content that only one run could read", () => {
  expect(() => rag({ content: content.values() })).toThrow(/a function that gives them/);
});
