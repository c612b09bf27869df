import fc from "fast-check";
import { agent, toolOutput } from "keelson";
import { describe, expect, test } from "vitest";
import { excerptOf } from "../../src/agent/governor/excerpt.ts";
import { OUTPUT_TOOLS } from "../../src/agent/governor/output-tools.ts";
import { fitWindow, tokensOf } from "../../src/agent/governor/window.ts";
import { calls, inTurns, mockModels, reading, resultsIn, says } from "../support/mock-models.ts";
import { open } from "../support/scratch.ts";

const lines = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join("\n");

async function shownOf(output, asks = [], options = {}) {
  const script = inTurns(
    calls(["get", {}]),
    ...(asks.length > 0
      ? [calls(...asks.map(([name, input]) => [name, { handle: "out-1-1", ...input }]))]
      : []),
    says("ok"),
  );
  const { spec, requests } = await mockModels(script);
  const runtime = await open({ model: spec });
  const result = await runtime.run(
    agent("a", { tools: { get: reading(typeof output === "function" ? output : () => output) }, ...options }),
    "go",
  );
  return { runtime, result, requests, told: resultsIn(requests.at(-1)) };
}

describe("an output is stored whole, and shown by its shape", () => {
  test("a 672,018-byte result shows at most 4,941 bytes, and any line of it is two calls away", async () => {
    const text = lines(20_000, (n) => `entry ${n} of the long list, no. ${n * 7}`).slice(0, 672_018);
    const asks = [
      ["search_output", { text: "ENTRY 9876 " }],
      ["read_output", { line: 9877, lines: 1 }],
      ["read_output", { line: 500 }],
    ];
    const { runtime, result, told, requests } = await shownOf(text, asks);
    expect(told[0]).toMatch(
      /^\[Stored as "out-1-1": 672018 bytes, \d+ lines of text.*\d+ lines are left out/,
    );
    for (const shown of told) expect(Buffer.byteLength(shown)).toBeLessThanOrEqual(4941);
    expect(told[0]).not.toContain("entry 9876 ");
    for (const shown of told.slice(1, 3))
      expect(shown).toMatch(/^9877: entry 9876 of the long list, no. 69132\n\[/);
    expect(String(await runtime.read(result.output.sources[0].artifact))).toBe(text);
    expect(requests.map(({ tools }) => tools.length)).toEqual([1, 4, 4]);
  });

  test("a log shows its rare, grave line from the middle", async () => {
    const line = (n) =>
      `2026-01-02 10:00:${n % 60} ${n === 4321 ? "FATAL disk gone" : n % 9 ? `INFO request ${n}` : `WARN slow request ${n}`}`;
    const [shown] = (await shownOf(lines(9000, line))).told;
    expect(shown).toMatch(/of a log.*\n1: .*\n4322: .*FATAL disk gone\n.*\n9000: /s);
  });

  test("a table shows its header and both ends", async () => {
    const [shown] = (await shownOf(`id;name;seen\n${lines(5000, (n) => `${n};"a;b";10:00:00`)}`)).told;
    expect(shown).toMatch(/5001 lines of a table.*\n1: id;name;seen\n2: 0;.*\n5001: 4999;/s);
  });

  test("prose shows its headings", async () => {
    const [shown] = (
      await shownOf(
        lines(400, (n) => (n === 200 ? "## Termination" : "A plain sentence goes here. ".repeat(5))),
      )
    ).told;
    expect(shown).toContain("\n201: ## Termination\n");
  });

  test("JSON keeps its structure, and a path selects from it", async () => {
    const data = {
      items: Array.from({ length: 5000 }, (_, id) => ({ id, name: `item ${id}` })),
      next: "page-2",
    };
    const paths = ["$.items[?@.id==4242].name", "items[-1]", "$.items[", '$.items[?match(@.name, "(a+)+$")]'];
    const { told } = await shownOf(data, [
      ...paths.map((path) => ["select_output", { path }]),
      ["search_output", { text: "item 4242" }],
    ]);
    const outline = JSON.parse(told[0].split("\n")[1]);
    expect([outline.items[0], outline.items.at(-1), outline.next]).toEqual([
      data.items[0],
      "… 4950 more items",
      "page-2",
    ]);
    expect(told.slice(1)).toEqual(
      [/^"item 4242"/, /^{"id":4999/, /not a JSONPath/, /too involved/, /^1, column \d+: .*item 4242/].map(
        (text) => expect.stringMatching(text),
      ),
    );
  });

  test("numbers are shown as they were written, and a filter tells large ones apart", async () => {
    const row = (n) => `{"id":${9007199254740992n + BigInt(n)},"price":1.10,"n":${n}}`;
    const odd = String.raw`"it's \"\\\n":[1E400,-0,-18446744073709551617,0.12345678901234567890]`;
    const text = `{${odd},"note":"1.10 \\" 1.10","rows":[${lines(200, row).replaceAll("\n", ",")}]}`;
    const selections = [
      ["$.rows[1]", row(1)],
      ["$.rows[?@.n==7].id", "9007199254740999"],
      ["$.rows[?@.id==9007199254740997].n", "5"],
      ["$.rows[?@.id<9007199254740994 && @.price==1.1].price", "[1.10,1.10]"],
      ["$.*[?@<-18446744073709551616]", "-18446744073709551617"],
      [String.raw`$["it's \"\\\n"][0]`, "1E400"],
    ];
    const { told } = await shownOf(
      text,
      selections.map(([path]) => ["select_output", { path }]),
    );
    expect(told[0]).toContain(text.slice(0, text.indexOf(row(3))));
    expect(told.slice(1).map((shown) => shown.split("\n")[0])).toEqual(selections.map(([, found]) => found));
  });

  test.each([
    ["x".repeat(1_800_000), /^[^\n]* 1800000 bytes, one line, of which only the start is shown\. Use/],
    [`short\n${"x".repeat(9000)}`, /^[^\n]* 2 lines of text; [^;]*; 1 line is cut short\. Use/],
  ])("a line that is cut is not counted as shown (%#)", async (text, notice) => {
    expect((await shownOf(text)).told[0]).toMatch(notice);
  });

  test("buffers, blobs and responses are stored by their content, and a file has a handle", async () => {
    const bytes = () => new TextEncoder().encode("hello");
    const outputs = {
      buffer: () => bytes().buffer,
      view: () => new DataView(bytes().buffer, 1, 3),
      blob: () => new Blob(["hello"]),
      response: () => new Response("hello"),
      missing: () => new Response("no such page", { status: 404 }),
      image: () => new Response("GIF89a", { headers: { "content-type": "image/gif" } }),
      inside: () => ({ sheet: new Blob(["a,b"], { type: "text/csv" }), sizes: new Float32Array([1.5]) }),
    };
    const { spec, requests } = await mockModels(
      inTurns(
        calls(...Object.keys(outputs).map((q) => ["get", { q }])),
        calls(["read_output", { handle: "out-1-7.1", line: 1 }]),
        says("ok"),
      ),
    );
    await (await open({ model: spec })).run(
      agent("a", { tools: { get: reading(({ q }) => outputs[q]()) } }),
      "go",
    );
    expect(resultsIn(requests[2])).toEqual([
      "hello",
      "ell",
      "hello",
      "hello",
      "HTTP 404\nno such page",
      '[Files: image/gif, 6 bytes, attached]\n"[file 1]"',
      '[Files: text/csv, 3 bytes, stored as "out-1-7.1"]\n{"sheet":"[file 1]","sizes":[1.5]}',
      "1: a,b\n[The output ends at line 1.]",
    ]);
    expect(requests[1].tools).toHaveLength(4);
  });

  test.each([
    [200_000, /^Error: E{200000}TAIL$/],
    [1_100_000, /E… \[cut here; it had 1100004 characters\]$/],
  ])("an error of %i characters is stored whole, or says where it was cut", async (length, stored) => {
    const { runtime, result } = await shownOf(() => Promise.reject(new Error(`${"E".repeat(length)}TAIL`)));
    expect(stored.test(String(await runtime.read(result.output.sources[0].artifact)))).toBe(true);
  });

  const PNG = Buffer.concat([Buffer.from("\x89PNG", "latin1"), Buffer.alloc(60_000, 7)]);
  const FIVE_MB = "né😀 ".repeat(625_000);

  test.each([
    [
      "text and an image",
      toolOutput([
        { type: "text", text: FIVE_MB },
        { type: "file", mediaType: "image/png", data: PNG },
      ]),
      1,
    ],
    ["structured content with an image in it", { notes: FIVE_MB, screenshot: PNG }, 1],
    ["an error", () => Promise.reject(new Error(FIVE_MB)), 0],
  ])("5 MB of %s under a 16 KB cap", async (_, output, images) => {
    const { told, requests } = await shownOf(output, [], { maxResultBytes: 16_000 });
    expect(Buffer.byteLength(told[0])).toBeLessThanOrEqual(16_000);
    expect(told[0]).toContain('[Stored as "out-1-1"');
    expect(told[0]).not.toMatch(/\ufffd|\\ud83d|BwcH/);
    const media = requests[1].messages
      .flatMap(({ content }) => (Array.isArray(content) ? content : []))
      .filter(({ image_url }) => image_url);
    expect(media.map(({ image_url }) => image_url.url)).toEqual(
      Array(images).fill(`data:image/png;base64,${PNG.toString("base64")}`),
    );
  });

  test("whatever the text and the cap, nothing passes the cap or splits a character", async () => {
    const piece = fc.constantFrom(
      "a",
      "é",
      "😀",
      "\n",
      ",",
      " ",
      "10:00:00 ERROR ",
      "# H\n",
      "語".repeat(700),
      "x".repeat(3000),
    );
    const text = fc
      .tuple(fc.array(piece, { minLength: 1 }), fc.integer({ min: 1, max: 300 }), fc.boolean())
      .map(([pieces, times, asJson]) => {
        const list = Array(times).fill(pieces.join(""));
        return asJson ? JSON.stringify({ list, [list[0]]: 1 }) : list.join("");
      });
    await fc.assert(
      fc.asyncProperty(text, fc.integer({ min: 1024, max: 9000 }), async (content, maxBytes) => {
        const bytes = Buffer.from(content);
        const context = {
          read: async (_, { offset = 0, length = bytes.length } = {}) =>
            bytes.subarray(offset, offset + length),
        };
        const subject = { artifact: { bytes: bytes.length }, maxBytes, context };
        const shown = [
          await excerptOf(subject.artifact, "out-1-1", maxBytes, context),
          await OUTPUT_TOOLS.read_output.run({ line: 1 }, subject),
          await OUTPUT_TOOLS.search_output.run({ text: "é" }, subject),
          await OUTPUT_TOOLS.select_output.run({ path: "$.list" }, subject),
        ];
        for (const each of shown) {
          expect(Buffer.byteLength(each)).toBeLessThanOrEqual(maxBytes);
          expect(each.isWellFormed() && !each.includes("\ufffd")).toBe(true);
        }
      }),
      { seed: 3, numRuns: 100 },
    );
  });
});

describe("the window", () => {
  test("at every size, a call and its result are both sent or both left out", () => {
    const exchange = (n) => [
      {
        role: "assistant",
        parts: [0, 1].map((k) => ({ type: "tool-call", id: `${n}.${k}`, tool: "get", input: { n } })),
      },
      {
        role: "tool",
        results: [0, 1].map((k) => ({
          id: `${n}.${k}`,
          tool: "get",
          failed: false,
          shown: "x".repeat(200 * k + 9 * n),
          stored: { handle: `h${n}`, artifact: { bytes: 9 } },
        })),
      },
    ];
    const history = [
      { role: "user", content: "old" },
      ...[0, 1, 2].flatMap(exchange),
      { role: "user", content: "the task" },
      ...[3, 4, 5, 6, 7].flatMap(exchange),
    ];
    const before = structuredClone(history);
    const lengths = new Set();
    for (let limit = 90; limit < 1500; limit++) {
      const { messages } = fitWindow(history, limit);
      const ids = (role, field) =>
        messages
          .filter((message) => message.role === role)
          .flatMap((message) => message[field].map(({ id }) => id));
      expect(ids("tool", "results")).toEqual(ids("assistant", "parts"));
      expect(messages.reduce((total, message) => total + tokensOf(message), 0)).toBeLessThanOrEqual(limit);
      expect([messages[0].role, messages.some(({ content }) => content === "the task")]).toEqual([
        "user",
        true,
      ]);
      lengths.add(messages.length);
    }
    expect(lengths.size).toBeGreaterThan(2);
    expect(history).toEqual(before);
    expect(() => fitWindow(history, 20)).toThrow(/Raise contextTokens/);
  });

  test.each([
    ["", {}],
    [" before a last answer", { lastAnswer: true, maxTurns: 2 }],
  ])("results that the model has not seen%s are cut to fit, and not hidden", async (_, options) => {
    const { spec, requests } = await mockModels(
      inTurns(calls(...["alpha ", "gamma ", ""].map((q) => ["get", { q }])), says("ok")),
    );
    const tools = { get: reading(({ q }) => q.repeat(660) || "short") };
    await (await open({ model: spec })).run(agent("a", { tools, contextTokens: 2000, ...options }), "go");
    expect(resultsIn(requests[1])).toEqual([
      expect.stringMatching(
        /^(alpha ){250}.*\n\[Cut to fit the context. Stored as "out-1-1": 3960 bytes.\]$/,
      ),
      expect.stringMatching(/^(gamma ){250}.*\n\[Cut to fit the context. Stored as "out-1-2"/),
      "short",
    ]);
  });

  test("an old message that can never fit is left out alone", () => {
    const history = ["first", "x".repeat(9000), "third"].map((content) => ({ role: "user", content }));
    expect(fitWindow(history, 1000).messages.map(({ content }) => content)).toEqual([
      "[Some earlier messages are left out.]",
      "first",
      "third",
    ]);
  });

  test("old results fall back to handles that still work, and the stored history is whole", async () => {
    const script = (_, turn) =>
      turn < 12
        ? calls(["get", { q: `${turn}` }])
        : turn === 12
          ? calls(["read_output", { handle: "out-1-1", line: 1 }])
          : says("ok");
    const { spec, requests } = await mockModels(script);
    const tools = { get: reading(({ q }) => `page ${q} `.repeat(400)) };
    const { output } = await (await open({ model: spec })).run(
      agent("a", { tools, contextTokens: 5000 }),
      "go",
    );
    const told = resultsIn(requests.at(-1));
    expect(told[0]).toBe('[No longer shown. Stored as "out-1-1": 2800 bytes.]');
    expect(told.at(-1)).toMatch(/^1: page 0 page 0/);
    for (const { messages } of requests) expect(JSON.stringify(messages).length).toBeLessThan(5000 * 4);
    expect(output.transcript.at(2).results[0].shown).toBe("page 0 ".repeat(400));
  });
});
