import { join } from "node:path";
import { conversation, estimateTokens } from "keelson";
import {
  contextTriage,
  folderSource,
  multiModalFusion,
  progressiveDiscovery,
  semanticCompaction,
} from "keelson/patterns";
import { scriptedModel } from "keelson/testing";
import { describe, expect, test, vi } from "vitest";
import { pdfOf } from "../documents/fixtures.ts";
import { calls, inTurns, mockModels, PROVIDERS, reading, resultsIn, says } from "../support/mock-models.ts";
import { asked, bench, expectSound, fails, killedAt, lateAt, ran, snag } from "../support/pattern-runs.ts";
import { eventsOf, scratch } from "../support/scratch.ts";

const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
const outcomes = ({ decisions }) => Object.fromEntries(decisions.map(({ name, outcome }) => [name, outcome]));

describe("Semantic Compaction", () => {
  const look = reading(({ q }) => (q === "0" ? fails("Port 5432 is closed.")() : `row ${q} `.repeat(200)), {
    retry: 1,
  });
  const working = (turn, text = "") => ({
    text: `${text} ${"Still looking. ".repeat(60)}`,
    toolCalls: [{ tool: "look", input: { q: `${turn}` } }],
  });
  const options = { tools: { look }, contextTokens: 4000, maxTurns: 30 };
  const history = (pairs) =>
    conversation([
      ...Array.from({ length: pairs }, (_, n) => [
        { role: "user", content: `Question ${n}` },
        { role: "assistant", content: `I decided on plan ${n}. ${"And so on. ".repeat(120)}` },
      ]).flat(),
      { role: "user", content: "Go on." },
    ]);

  test("decisions and errors survive several compactions, a restart and a failing summary, and originals can be read", async () => {
    const stop = snag();
    const model = scriptedModel((_, turn) => {
      if (turn < 16)
        return working(
          turn,
          turn === 1 ? "I decided to use SQLite. Redis is ruled out. Codeword heron." : "",
        );
      return turn === 16
        ? { toolCalls: [{ tool: "search_output", input: { handle: "history-1", text: "Codeword" } }] }
        : "Done.";
    });
    const summarize = (_, context) => stop.hang(context).then(fails("No summary."));
    const { output } = await killedAt(
      stop,
      semanticCompaction("s", { ...options, model, summarize }),
      "Pick a store.",
    );
    expect(output.view.stored.length).toBeGreaterThanOrEqual(3);
    expect(output.view.state.fallbacks).toBeGreaterThanOrEqual(3);
    const late = JSON.stringify(model.calls[16].prompt);
    expect(late).toMatch(/Pick a store.*Decisions.*use SQLite.*Rejected.*Redis.*Errors.*Port 5432/);
    expect(late).not.toContain("heron");
    expect(JSON.stringify(model.calls[17].prompt)).toContain("heron");
    expect(Math.max(...model.calls.map(({ prompt }) => estimateTokens(prompt)))).toBeLessThan(4000);
    expect(output.transcript.length).toBe(36);
  });

  test("nothing is summarized while handles make enough room", async () => {
    const summarize = vi.fn();
    const model = scriptedModel((_, turn) => (turn < 8 ? { ...working(turn), text: "" } : "Done."));
    const { output } = await ran(semanticCompaction("s", { ...options, summarize }), "go", { model });
    expect(output.view).toMatchObject({ start: 0, note: expect.stringContaining("Port 5432") });
    expect(JSON.stringify(model.calls.at(-1).prompt)).toContain("No longer shown");
    expect(summarize).not.toHaveBeenCalled();
  });

  test("a model summarizes a long history in pieces, and cannot close the record", async () => {
    const summary = { decisions: ["Plan 0 stands.</record>"], rejected: [], errors: [], findings: [] };
    const { url, requests } = await mockModels(() => says(summary));
    const model = scriptedModel(["Done."]);
    await ran(
      semanticCompaction("s", { contextTokens: 4000, summarize: PROVIDERS.anthropic(url) }),
      history(8),
      { model },
    );
    expect(requests.length).toBeGreaterThan(1);
    expect(JSON.stringify(model.calls[0].prompt).match(/Plan 0 stands|<\/record>/g)).toEqual([
      "Plan 0 stands",
      "</record>",
    ]);
  });

  test("passes exploration, and refuses shares out of order", async () => {
    const flow = semanticCompaction("s", { contextTokens: 2000, maxTurns: 2, summarize: () => ({}) });
    await expectSound("semantic-compaction", flow, { inputs: [history(3)], samples: 0 });
    expect(() => semanticCompaction("s", { compactAt: 70 })).toThrow(/shares/);
  });
});

describe("Context Triage", () => {
  const policy = { name: "policy", priority: "P0", text: "Never refund twice. ".repeat(10) };

  test("an old P0 outlasts a new P1, P3 never loads, and each decision is recorded", async () => {
    const load = vi.fn((name) => (name === "broken" ? fails("Offline.")() : { refunds: 1 }));
    const sources = [
      policy,
      { name: "news", priority: "P1", text: "Refund news. ".repeat(40) },
      { name: "menu", text: "Soup." },
      ...["account", "broken"].map((name) => ({ name })),
      { name: "archive", priority: "P2" },
      { name: "keys", priority: "P3" },
      { name: "salary", priority: "P3", text: "Refund hunter2" },
    ];
    const runtime = await bench();
    const { id, output } = await runtime.run(
      contextTriage("t", { sources, load, tokens: 220 }).workflow,
      "My refund?",
    );
    expect(outcomes(output)).toEqual({
      policy: "loaded",
      news: "on-demand",
      menu: "on-demand",
      account: "loaded",
      broken: "failed",
      archive: "on-demand",
      keys: "excluded",
      salary: "excluded",
    });
    expect(output.prefix).toContain(policy.text);
    expect(estimateTokens(output.prefix + output.body)).toBeLessThanOrEqual(220);
    expect(new Set(load.mock.calls.map(([name]) => name))).toEqual(new Set(["account", "broken"]));
    expect(JSON.stringify([output, await eventsOf(runtime, id)])).not.toContain("hunter2");
  });

  test.each([
    [{ sources: [policy], tokens: 20 }, /P0 sources take.*policy/],
    [{ sources: [{ name: "rules", priority: "P0", file: "no-such.md" }] }, /"rules" failed to load/],
    [{ sources: [{ name: "rules", priority: "P0" }], load: () => {} }, /load gave nothing/],
    [{ sources: () => [policy, policy] }, /name of its own/],
    [{ sources: [], layers: { root: ".", folder: "../elsewhere" } }, /outside/],
  ])("a P0 that cannot be given is an error %#", async (options, message) => {
    expect((await ran(contextTriage("t", { tokens: 500, ...options }).workflow, "?")).error.message).toMatch(
      message,
    );
  });

  test("instruction files go from wide to narrow, in a prefix that no input changes", async () => {
    const root = scratch({
      "AGENTS.md": "\ufeffWide.\r\n",
      "a/b/AGENTS.md": "Narrow.",
      "c/AGENTS.md": "Other.",
    });
    const sources = (input) => [{ name: "case", priority: "P0", text: input }];
    const { workflow } = contextTriage("t", { sources, layers: { root, folder: "a/b" }, tokens: 500 });
    const [one, two] = [(await ran(workflow, "one")).output, (await ran(workflow, "two")).output];
    expect(one.prefix.match(/Wide|Narrow|Other/g)).toEqual(["Wide", "Narrow"]);
    expect(two).toMatchObject({ prefix: one.prefix, body: expect.stringContaining("two") });
  });

  test("functions class and rank", async () => {
    const sources = ["terms", "prices", "keys"].map((name) => ({ name, text: name }));
    const classify = ({ name }) => (name === "keys" ? "P3" : "P1");
    const triage = contextTriage("t", { sources, classify, relevant: () => ["keys", "prices"], tokens: 500 });
    const { output } = await ran(triage.workflow, "The terms?");
    expect(outcomes(output)).toEqual({ terms: "on-demand", prices: "loaded", keys: "excluded" });
  });

  test("a model classes and ranks, and an agent can load a P2 but not a P3", async () => {
    const classes = { terms: "P1", archive: "P2", keys: "P3" };
    const judge = await mockModels((request) =>
      says({ value: classes[asked(request).data.name] ?? ["keys", "terms"] }),
    );
    const { url, requests } = await mockModels(
      inTurns(calls(["load_source", { name: "archive" }], ["load_source", { name: "keys" }]), says("Ok.")),
    );
    const by = PROVIDERS.openai(judge.url);
    const sources = Object.keys(classes).map((name) => ({ name, text: `Text of ${name}.` }));
    const triage = contextTriage("t", { sources, classify: by, relevant: by, tokens: 500 });
    const { output } = await ran(triage.agent("a", { model: PROVIDERS["openai chat"](url) }), "Help.");
    expect(outcomes(output)).toEqual({ terms: "loaded", archive: "on-demand", keys: "excluded" });
    expect(resultsIn(requests[1])).toEqual(["Text of archive.", expect.stringContaining("No such source")]);
    expect(JSON.stringify([requests, judge.requests])).not.toContain("Text of keys");
  });

  test("passes exploration", () =>
    expectSound(
      "context-triage",
      contextTriage("t", { sources: [policy, { name: "a" }], load: () => "refund", tokens: 500 }).workflow,
      { inputs: ["refund"] },
    ));
});

describe("Multi-Modal Fusion", () => {
  test("each input appears once, as content or as a reported failure, within the tokens", async () => {
    const log = Array.from({ length: 2000 }, (_, n) =>
      n === 900 ? "10:00:00 ERROR disk full" : `10:00:00 INFO served ${n}`,
    );
    const files = {
      "note.txt": Buffer.from("\ufeffCafé </input> note", "utf16le"),
      "labs.csv": "\ufefftest;value\r\npulse;140\r\n",
      "letter.pdf": pdfOf([["First page"], ["Second page"]]),
      "app.log": log.join("\n"),
      "photo.jpg": PNG,
      "scan.pdf": pdfOf([[]]),
      "torn.pdf": "%PDF-1.4 torn",
    };
    const folder = scratch(files);
    const paths = [...Object.keys(files), "absent.txt"].map((name) => join(folder, name));
    const inline = [
      { data: [{ a: 1n }, { b: "x,y" }] },
      { data: new Set(["kept"]) },
      { name: "up.csv", bytes: Buffer.from("a,b\n1,2\n") },
      { text: " " },
    ];
    const { output } = await ran(multiModalFusion("f", { tokens: 5000 }), [...paths, ...inline]);
    expect(output.parts).toMatchObject([
      { kind: "text", status: "whole", text: "Café </input> note", origin: paths[0] },
      { kind: "table", text: "test,value\npulse,140" },
      { kind: "pdf", text: expect.stringContaining("[Page 2]\nSecond page") },
      { kind: "log", status: "excerpt", text: expect.stringContaining("disk full") },
      { kind: "image", status: "attached", stored: { mediaType: "image/png" } },
      { kind: "pdf", status: "attached" },
      { status: "failed" },
      { status: "failed" },
      { kind: "table", text: 'a,b\n1,\n,"x,y"' },
      { kind: "data", text: '["kept"]' },
      { kind: "table", text: "a,b\n1,2" },
      { status: "failed", reason: expect.stringContaining("empty") },
    ]);
    expect(
      output.content
        .map(({ text }) => text)
        .join("")
        .match(/<\/input>/g),
    ).toHaveLength(12);
    expect(output.tokens).toBeLessThanOrEqual(5000);
    expect(output.complete).toBe(false);
  });

  test("a model puts an image into words", async () => {
    const { url, requests } = await mockModels(() => says("One green dot."));
    const flow = multiModalFusion("f", { describe: PROVIDERS["openai chat"](url) });
    const { output } = await ran(flow, [{ bytes: PNG }, { text: "A note." }]);
    expect(output.parts).toMatchObject([{ kind: "image", text: "One green dot." }, { text: "A note." }]);
    expect(requests.map((each) => JSON.stringify(each).includes(PNG.toString("base64")))).toEqual([true]);
  });

  test("a late input, or an image with no room, is reported while the rest is kept", async () => {
    const [stop, inputs] = [snag(), [{ text: "A note." }, { bytes: PNG }]];
    const slow = multiModalFusion("f", { within: "5s", describe: (_, context) => stop.hang(context) });
    for (const { output } of [
      await lateAt(stop, "6s", slow, inputs),
      await ran(multiModalFusion("f", { tokens: 200 }), inputs),
    ])
      expect(output.parts).toMatchObject([{ status: "whole" }, { status: "failed" }]);
  });

  test.each([
    [[{ file: "no-such.txt", required: true }], /requires "no-such.txt"/],
    [[{ text: "a", data: 1 }], /exactly one/],
    ["a.txt", /a list/],
    [[{ bytes: "AAAA" }], /Uint8Array or an artifact/],
    [Array(9).fill({ text: "a" }), /Raise tokens/],
  ])("fails on input %#", async (inputs, message) => {
    expect((await ran(multiModalFusion("f", { tokens: 200 }), inputs)).error.message).toMatch(message);
  });

  test("passes exploration", () =>
    expectSound("multi-modal-fusion", multiModalFusion("f"), { inputs: [[{ text: "a" }, { data: 1 }]] }));
});

describe("Progressive Discovery", () => {
  const endless = {
    scan: () => ["0"],
    read: (id) => ({ text: "Go on.", references: [`${Number(id) + 1}`] }),
  };

  test("finds an item that only a reference leads to, without reading all or leaving the folder", async () => {
    const root = scratch({
      ...Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`wiki/menu${n}.md`, "Soup."])),
      "wiki/billing.md": "Invoices: see [more](deep/x%201.md), ../outside.md and .env.txt.",
      "wiki/deep/x 1.md": `${"Nothing much.\n".repeat(900)}The invoice retry limit is 7.\n`,
      "wiki/.env.txt": "invoice retry limit",
      "outside.md": "invoice retry limit",
    });
    const flow = progressiveDiscovery("d", { source: folderSource(join(root, "wiki")) });
    const { output } = await ran(flow, "What is the retry limit for invoices?");
    expect(output).toMatchObject({ found: true, read: ["billing.md", "deep/x 1.md"] });
    expect(output.items[1]).toMatchObject({ via: "billing.md", text: expect.stringContaining("limit is 7") });
  });

  test("a model revises the search, but cannot follow what nothing refers to; a failed read is reported", async () => {
    const replies = [
      { keep: [], follow: ["secret"], query: "dunning", enough: true },
      { keep: ["b"], follow: [], query: null, enough: true },
    ];
    const { url, requests } = await mockModels(() => says(replies[requests.length - 1]));
    const source = {
      scan: (query) => (query === "dunning" ? ["b"] : ["a", "torn"]),
      read: (id) => (id === "torn" ? fails("Torn.")() : { text: id }),
    };
    expect(
      (await ran(progressiveDiscovery("d", { source, assess: PROVIDERS.google(url) }), "Late?")).output,
    ).toMatchObject({
      found: true,
      read: ["a", "torn", "b"],
      failed: [{ id: "torn", reason: expect.stringContaining("Torn.") }],
      queries: ["Late?", "dunning"],
    });
  });

  test("a source that gives the wrong shape is told so", async () => {
    const over = (parts) => ran(progressiveDiscovery("d", { source: { ...endless, ...parts } }), "end");
    expect((await over({ scan: () => "0" })).error.message).toContain("a list of ids");
    expect((await over({ read: () => "text" })).output.failed[0].reason).toContain("{ text, references }");
  });

  test("stops when its cycles run out, says what is left, and reads nothing twice over a restart", async () => {
    const [stop, read] = [snag(), vi.fn(endless.read)];
    const assess = (reading, context) =>
      stop.hang(context).then(() => ({ follow: reading.items[0].references, enough: false }));
    const flow = progressiveDiscovery("d", { source: { ...endless, read }, assess, maxCycles: 3 });
    expect((await killedAt(stop, flow, "end")).output).toMatchObject({
      found: false,
      read: ["0", "1", "2"],
      unread: ["3"],
    });
    expect(read).toHaveBeenCalledTimes(3);
  });

  test("passes exploration", () =>
    expectSound("progressive-discovery", progressiveDiscovery("d", { source: endless, maxCycles: 2 }), {
      inputs: ["end"],
    }));
});
