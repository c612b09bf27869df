import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { planQuery } from "../../examples/brief/evidence/index.ts";
import brief from "../../examples/brief/workflow.ts";
import { docxOf, paragraph, pdfOf } from "../documents/fixtures.ts";
import { calls, mockModels, says } from "../support/mock-models.ts";
import { BRIEF, launch, ROOT } from "../support/processes.ts";
import { approveFirst, open, scratch } from "../support/scratch.ts";
import { startTarget } from "../support/target.ts";

const POLICY = "Refunds are accepted within 30 days of purchase.";
const QUESTION = "Within how many days are refunds accepted?";
const FILES = { "policy.md": `# Policy\n\n${POLICY}\n`, "office.txt": "The office opens at nine." };

async function ask({
  files = FILES,
  question = QUESTION,
  publishTo = join(scratch(), "out/brief.md"),
  ...options
} = {}) {
  const runtime = await open(options);
  const folder = scratch(files);
  const result = await runtime.run(brief, { question, folder, publishTo });
  return { runtime, result, folder, publishTo, draft: result.waiting[0]?.payload };
}

describe("with no model", () => {
  test("it quotes every format with its position, shows both sides, names its gaps, and publishes only once approved", async () => {
    const files = {
      ...FILES,
      "faq.html": "<h1>FAQ</h1>\n<p>Refunds are accepted within 14 days of purchase.</p>",
      "terms.pdf": pdfOf([["These are our terms."], ["Refunds are accepted within 30 days."]]),
      "memo.docx": await docxOf(
        paragraph("This is a memo."),
        paragraph("Refunds are accepted within 30 days of delivery."),
      ),
      "torn.pdf": "%PDF-1.4 torn",
    };
    const { runtime, result, publishTo, draft } = await ask({ files });
    expect(existsSync(publishTo)).toBe(false);
    expect(draft.contradictions[0].sides.map(({ quote }) => quote.match(/\d+/)[0]).sort()).toEqual([
      "14",
      "30",
    ]);
    expect((await approveFirst(runtime, result)).output).toMatchObject({
      publishedTo: publishTo,
      digest: result.waiting[0].digest,
    });
    const text = readFileSync(publishTo, "utf8");
    for (const part of [
      "`policy.md`, line 3",
      "`faq.html`, line 2",
      "`terms.pdf`, page 2",
      "`memo.docx`, paragraph 2",
      "Could not read `torn.pdf`",
      "No model was used",
      "Where the sources disagree",
    ]) {
      expect(text).toContain(part);
    }
    for (const { search } of draft.notSearched) expect(text).toContain(`Not searched \`${search}\``);
  });

  test.each([[FILES], [{}]])("it says when the folder holds no answer", async (files) => {
    const { draft } = await ask({ files, question: "Who painted the lighthouse?" });
    expect(draft).toMatchObject({
      answer: "The folder holds no answer that these searches can find.",
      quotations: [],
    });
  });

  test("a source that changes before the check sends it back to gathering", async () => {
    const folder = scratch(FILES);
    let changed = false;
    const onEvent = ({ node }) => {
      if (node !== "cited" || changed) return;
      changed = true;
      writeFileSync(join(folder, "policy.md"), "Refunds are accepted within 7 days.");
    };
    const { waiting } = await (await open({ onEvent })).run(brief, {
      question: QUESTION,
      folder,
      publishTo: join(scratch(), "out.md"),
    });
    expect(waiting).toMatchObject([
      { revision: 2, payload: { quotations: [{ quote: "Refunds are accepted within 7 days." }] } },
    ]);
  });

  test("a reviewer cannot edit in a quotation that the source does not hold", async () => {
    const { runtime, result, draft } = await ask();
    await runtime.revise(result.waiting[0].id, {
      value: { ...draft, quotations: [{ ...draft.quotations[0], quote: POLICY.replace("30", "90") }] },
    });
    expect((await runtime.resume(result.id)).waiting).toMatchObject([
      { payload: draft, refusedEdit: expect.stringContaining("policy.md") },
    ]);
  });

  test("it warns when a question asks for an absence, which matching words cannot show", async () => {
    const { draft } = await ask({ question: "Which documents do not mention refunds?" });
    expect(draft.answer.split("\n\n")).toEqual([planQuery(draft.question).caveat, expect.any(String)]);
  });

  test("it will not replace one of the documents", async () => {
    const folder = scratch(FILES);
    const run = (await open()).run(brief, {
      question: QUESTION,
      folder,
      publishTo: join(folder, "policy.md"),
    });
    await expect(run).rejects.toThrow(/publishTo: is one of the folder's documents/);
  });

  test("a document's markup stays text", async () => {
    const { result } = await ask({
      files: { "a.txt": "Refunds are accepted within 30 days <img src=x> ![see](http://x/y)" },
    });
    expect(result.waiting[0].preview).toContain("\\<img src=x> !\\[see](http://x/y)");
  });
});

describe("with a model", () => {
  const scripted = (write) => (request, turn) => {
    if (!request.tools) return says(write(request));
    return turn === 0
      ? calls(["search", { query: "refunds" }], ["read", { file: "../secret.txt" }])
      : says({ terms: ["refund"], leads: [] });
  };
  const citing = (quote, answer = "Thirty days.") => ({ answer, quotations: [{ file: "policy.md", quote }] });

  test("an agent gathers and writes, and an invented quotation goes back to gathering with the reason", async () => {
    const told = (request) => JSON.stringify(request.messages).includes("turned down");
    const { spec, requests } = await mockModels(
      scripted((request) => citing(told(request) ? "accepted within 30 days" : "Refunds take 90 days.")),
    );
    const { draft, result } = await ask({ model: spec });
    expect(result.waiting[0].revision).toBe(2);
    expect(draft).toMatchObject({
      model: "scripted",
      answer: "Thirty days.",
      quotations: [{ file: "policy.md", quote: "accepted within 30 days", line: 3 }],
    });
    expect(requests[1].messages.at(-2).content).toContain(POLICY);
    expect(requests[3].messages.at(-1).content).toMatch(/turned down[\s\S]*policy\.md/);
  });

  test.each([[citing("Refunds take 90 days.")], [citing(POLICY, 'It says "refunds are always free".')]])(
    "a model that keeps inventing is stopped after two returns",
    async (writing) => {
      const { spec, requests } = await mockModels(scripted(() => writing));
      const { result, publishTo } = await ask({ model: spec });
      expect([result.status, existsSync(publishTo)]).toEqual(["exhausted", false]);
      expect(requests.filter(({ tools }) => !tools)).toHaveLength(3);
    },
  );
});

describe("publishing to a URL", () => {
  test.each([
    ["stores it and answers", {}, "done"],
    ["stores it and drops the response", { onPost: ({ store, drop }) => drop(store()) }, "done"],
    ["stores it and answers 500", { onPost: ({ store, reply }) => reply(500, store()) }, "done"],
    ["drops it", { onPost: ({ drop }) => drop() }, "waiting"],
    ["redirects it", { onPost: ({ reply }) => reply(307) }, "waiting"],
    [
      "drops it, and shows something else there",
      { onPost: ({ drop }) => drop(), onGet: ({ reply }) => reply(200, "{}") },
      "waiting",
    ],
    ["refuses it", { onPost: ({ reply }) => reply(403) }, "failed"],
    ["says that it stored it, and did not", { onPost: ({ reply }) => reply(201) }, "failed"],
  ])("a target that %s gets one POST", async (_, behaviour, status) => {
    const target = await startTarget(behaviour);
    onTestFinished(target.close);
    const { runtime, result } = await ask({ publishTo: target.url });
    expect((await approveFirst(runtime, result)).status).toBe(status);
    expect(target.posts).toHaveLength(1);
  });
});

test("the workflow's file is at most 120 lines", () => {
  expect(readFileSync(BRIEF, "utf8").split("\n").length).toBeLessThanOrEqual(120);
});

test("npm start's script answers from the project's docs: it leaves the run waiting, or publishes on a yes", async () => {
  const folder = scratch();
  const start = (input) =>
    launch(
      process.execPath,
      [join(ROOT, "scripts/start.js"), "--db", "runs.db", "--publish-to", "brief.md"],
      { input, env: { INIT_CWD: folder } },
    ).ended;
  const silent = await start("");
  expect(silent).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/keelson approve \S+ --digest [0-9a-f]{64}/),
  });
  expect(silent.stdout).toContain("`guarantees.md`, line");
  expect(existsSync(join(folder, "brief.md"))).toBe(false);
  expect((await start("y\n")).code).toBe(0);
  expect(readFileSync(join(folder, "brief.md"), "utf8")).toContain("`guarantees.md`, line");
});
