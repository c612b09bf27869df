import { createOpenAICompatible as createV3 } from "@ai-sdk/openai-compatible";
import { generateText, streamText } from "ai";
import { agent, createRuntime, generate, workflow } from "keelson";
import { createOpenAICompatible as createV4 } from "openai-compatible-v4";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { mockModels, PROVIDERS, reading, says, writing } from "../support/mock-models.ts";
import { eventsOf, eventually, gate, open, scratchDb } from "../support/scratch.ts";
import { anthropicEvents, chat, geminiChunk, wireServer } from "../support/wire.ts";

const quickly = { attempts: 3, delay: 1 };
const answer = ({ send }) => send(chat.text("whole"), chat.finish()).end();
const ask = async (model, options = {}) =>
  (await open()).run(agent("a", { model, retry: quickly, ...options }), "hello");

describe("a stream that goes wrong", () => {
  const wires = {
    "openai chat": {
      cut: [chat.text("frag"), chat.call("find", "{}")],
      whole: [chat.text("whole"), chat.finish()],
    },
    anthropic: {
      cut: anthropicEvents([
        { type: "text", text: "frag" },
        { type: "tool_use", id: "t", name: "find", input: {} },
      ]).slice(0, -2),
      whole: anthropicEvents([{ type: "text", text: "whole" }]),
    },
    google: {
      cut: [geminiChunk([{ text: "frag" }, { functionCall: { name: "find", args: {} } }])],
      whole: [geminiChunk([{ text: "whole" }], "STOP")],
    },
  };

  test.each(Object.entries(wires))(
    "from %s with no finish reason is retried: no tool runs, and the fragment is not kept",
    async (name, { cut, whole }) => {
      const { url, requests } = await wireServer(({ send, response, count }) => {
        send(count < 3 ? cut : whole);
        if (count === 2) setTimeout(() => response.destroy(), 20);
        else response.end();
      });
      const find = vi.fn();
      const { output } = await ask(PROVIDERS[name](url), { tools: { find: reading(find) } });
      expect(output.output).toBe("whole");
      expect(find).not.toHaveBeenCalled();
      expect(requests).toHaveLength(3);
      expect(JSON.stringify([output.transcript, requests])).not.toContain("frag");
    },
  );

  test("at the output limit is another outcome, and is not retried", async () => {
    const { spec, requests } = await wireServer(({ send }) =>
      send(chat.text("so far"), chat.finish("length")).end(),
    );
    expect(await ask(spec)).toMatchObject({
      status: "exhausted",
      error: { code: "output_limit", text: "so far" },
    });
    expect(requests).toHaveLength(1);
  });

  test("with keep-alives alone hits the idle deadline, and with slow tokens does not", async () => {
    const dripping = (drip) =>
      wireServer((wire) => {
        let drips = 0;
        const timer = setInterval(
          () => (++drips < 40 ? drip(wire) : clearInterval(timer) || answer(wire)),
          50,
        );
        wire.response.on("close", () => clearInterval(timer));
      });
    const alive = await dripping(({ write, send }) => write(": ping\n\n") + send(chat.text("")));
    const slow = await dripping(({ send }) => send(chat.text(".")));
    const [idle, patient] = await Promise.all(
      [alive, slow].map(({ spec }) => ask(spec, { idleTimeout: "1s", retry: 1 })),
    );
    expect(idle.error).toMatchObject({ code: "timeout", message: expect.stringContaining("no progress") });
    expect(patient.status).toBe("done");
  });

  test("with cut-off arguments runs no tool, tells the model, and stops at a limit", async () => {
    const { spec, requests } = await wireServer(({ send }) =>
      send(chat.call("find", '{"q": "unfini'), chat.finish("length")).end(),
    );
    const find = vi.fn();
    expect(await ask(spec, { tools: { find: reading(find) } })).toMatchObject({
      status: "exhausted",
      error: { code: "repairs_exhausted" },
    });
    expect(find).not.toHaveBeenCalled();
    expect(requests).toHaveLength(4);
    expect(requests[1].body.messages.at(-1)).toMatchObject({
      role: "tool",
      content: expect.stringContaining("not whole, valid JSON"),
    });
  });
});

describe("a provider's metadata comes back on the same parts, in order, whatever became of the calls and across a restart", () => {
  const tools = {
    good: reading(() => "fine"),
    throws: reading(() => Promise.reject(new Error("no"))),
    gated: writing(() => "sent", { review: true }),
  };
  const asked = [
    ["good", {}],
    ["throws", {}],
    ["good", { q: 5 }],
    ["gated", {}],
  ];

  async function secondRequest(provider, first, last) {
    const { url, requests } = await wireServer(({ send, count }) => send(count === 1 ? first : last).end());
    const thinker = agent("thinker", { model: PROVIDERS[provider](url), tools, evidence: () => true });
    const db = scratchDb();
    const before = await createRuntime({ db });
    const { id, waiting } = await before.run(thinker, "go");
    await before.close();
    const after = await open({ db, workflows: [thinker] });
    await after.deny(waiting[0].id);
    expect((await after.resume(id)).status).toBe("done");
    return requests[1].body;
  }

  test("anthropic", async () => {
    const uses = asked.map(([name, input], n) => ({ type: "tool_use", id: `toolu_${n}`, name, input }));
    const blocks = [
      { type: "thinking", thinking: "First.", signature: "sig-1" },
      { type: "redacted_thinking", data: "opaque" },
      { type: "text", text: "Calling." },
      ...uses,
    ];
    const { messages } = await secondRequest(
      "anthropic",
      anthropicEvents(blocks),
      anthropicEvents([{ type: "text", text: "ok" }]),
    );
    expect(messages[1].content).toEqual(blocks);
    expect(messages[2].content.map((result) => [result.tool_use_id, result.is_error ?? false])).toEqual(
      uses.map(({ id }, n) => [id, n > 0]),
    );
  });

  test("google", async () => {
    const parts = [
      { text: "Hmm.", thought: true, thoughtSignature: "sig-t" },
      ...asked.map(([name, args], n) => ({ functionCall: { name, args }, thoughtSignature: `sig-${n}` })),
    ];
    const { contents } = await secondRequest(
      "google",
      geminiChunk(parts, "STOP"),
      geminiChunk([{ text: "ok" }], "STOP"),
    );
    expect(contents[1].parts).toMatchObject(parts);
  });
});

describe("accounting", () => {
  const response = { id: "r", created_at: 1, model: "gpt-4o" };
  const item = { type: "message", id: "m" };
  // Each says that 1,000 tokens went in, 800 of them from the cache, and 50 came out.
  test.each([
    [
      "openai chat",
      [
        chat.text("ok"),
        chat.finish("stop", {
          prompt_tokens: 1000,
          completion_tokens: 50,
          prompt_tokens_details: { cached_tokens: 800 },
        }),
      ],
      200 * 2.5 + 800 * 1.25 + 50 * 10,
    ],
    [
      "openai",
      [
        { type: "response.created", response },
        { type: "response.output_item.added", output_index: 0, item },
        { type: "response.output_text.delta", item_id: "m", delta: "ok" },
        { type: "response.output_item.done", output_index: 0, item },
        {
          type: "response.completed",
          response: {
            usage: { input_tokens: 1000, output_tokens: 50, input_tokens_details: { cached_tokens: 800 } },
          },
        },
      ],
      200 * 2.5 + 800 * 1.25 + 50 * 10,
    ],
    [
      "anthropic",
      anthropicEvents([{ type: "text", text: "ok" }], {
        input_tokens: 100,
        cache_read_input_tokens: 800,
        cache_creation_input_tokens: 100,
      }),
      100 * 3 + 800 * 0.3 + 100 * 3.75 + 50 * 15,
    ],
    [
      "google",
      geminiChunk([{ text: "ok" }], "STOP", {
        promptTokenCount: 1000,
        cachedContentTokenCount: 800,
        candidatesTokenCount: 30,
        thoughtsTokenCount: 20,
      }),
      200 * 0.3 + 800 * 0.03 + 50 * 2.5,
    ],
  ])(
    "cached tokens count once, at their own price, under the convention of %s",
    async (name, events, microUsd) => {
      const { url } = await wireServer(({ send }) => send(events).end());
      const runtime = await open({ model: PROVIDERS[name](url) });
      const report = await runtime.usage((await runtime.run(generate("a"), "hello")).id);
      expect(report).toMatchObject({ tokens: 1050, input: 1000, cached: 800, output: 50, estimated: 0 });
      expect(report.usd).toBeCloseTo(microUsd / 1e6, 5);
    },
  );

  test("a stream that is cut or cancelled is charged an estimate, marked as one", async () => {
    const closed = gate();
    const { spec } = await wireServer(({ send, count, response }) =>
      count === 1
        ? send(chat.text("x".repeat(300))).end()
        : send(chat.text("y")) && response.on("close", closed.open),
    );
    const runtime = await open({ model: spec });
    const cut = await runtime.run(generate("a", { retry: 1 }), "hello");
    expect(await runtime.usage(cut.id)).toMatchObject({ output: 100, estimated: cut.usage.tokens });

    const id = await runtime.start(generate("b", { maxOutputTokens: 500 }), "hello");
    for await (const item of runtime.stream(id)) if (item.type === "text") await runtime.cancel(id);
    await closed;
    const { tokens } = (await runtime.resume(id)).usage;
    expect(await runtime.usage(id)).toMatchObject({ tokens, output: 500, estimated: tokens });
  });

  test("a money budget on a model with no known price is an error, unless a price is given", async () => {
    const { spec, requests } = await wireServer(answer);
    expect((await ask(spec, { budget: { usd: 1 } })).error.message).toMatch(/price of wired is not known/);
    expect(requests).toHaveLength(0);
    expect(
      (await ask({ model: spec, price: { input: 100, output: 200 } }, { budget: { usd: 1 } })).usage.usd,
    ).toBe(0.002);
  });

  test("a plain step gets a metered model that the AI SDK takes, and no second layer of retries", async () => {
    let status = 200;
    const { spec, requests } = await mockModels(() =>
      status === 200
        ? { ...says("hi"), usage: { prompt_tokens: 30, completion_tokens: 2 } }
        : { error: { message: "down" }, status },
    );
    const step = async (_, { model }) =>
      (await generateText({ model, prompt: "a" })).text + (await streamText({ model, prompt: "b" }).text);
    const flow = (budget) =>
      workflow("flow", { budget })
        .step("said", step, { retry: quickly })
        .done(({ said }) => said);
    const runtime = await open({ model: spec });
    expect(await runtime.run(flow({}))).toMatchObject({ output: "hihi", usage: { tokens: 64, calls: 2 } });
    expect((await runtime.run(flow({ tokens: 10 }))).status).toBe("exhausted");
    status = 500;
    expect((await runtime.run(flow({}))).status).toBe("failed");
    expect(requests).toHaveLength(2 + 3);
  });
});

describe("retries, fallbacks and rate limits", () => {
  test.each([
    ["seconds", () => "3600"],
    ["a date", () => new Date(Date.now() + 3_600_000).toUTCString()],
  ])(
    "a 429 with Retry-After in %s waits that long on a durable timer, holding no worker, and so do other runs",
    async (_, after) => {
      const { spec, requests } = await wireServer(({ refuse }) => refuse(429, { "retry-after": after() }));
      const runtime = await open({ model: spec });
      for (const _ of [1, 2]) {
        const id = await runtime.start(generate("a"), "hello");
        await eventually(async () =>
          expect(await runtime.summary(id)).toMatchObject({ status: "running", attended: false }),
        );
        const [{ notBefore }] = await eventsOf(runtime, id, "task.scheduled");
        expect(Math.abs(notBefore - requests[0].at - 3_600_000)).toBeLessThan(60_000);
      }
      expect(requests).toHaveLength(1);
    },
  );

  test.each([
    [429, 3],
    [503, 3],
    [401, 1],
    [400, 1],
  ])("status %i makes %i requests of three attempts", async (status, count) => {
    for (const modelAt of Object.values(PROVIDERS)) {
      const { url, requests } = await wireServer(({ refuse }) => refuse(status, { "retry-after": "0" }));
      expect((await ask(modelAt(url))).error.statusCode).toBe(status);
      expect(requests).toHaveLength(count);
    }
  });

  test("a failed model falls back to the next at once, whatever the failure", async () => {
    const [refused, busy, good] = await Promise.all(
      [({ refuse }) => refuse(401), ({ refuse }) => refuse(429, { "retry-after": "3600" }), answer].map(
        wireServer,
      ),
    );
    const models = [`${refused.url}/v1#one`, `${busy.url}/v1#two`, `${good.url}/v1#three`];
    expect((await ask(models)).output.output).toBe("whole");
    expect([refused, busy, good].map(({ requests }) => requests.length)).toEqual([1, 1, 1]);
  });

  test("while a model's Retry-After lasts, later turns and steps go straight to its fallback", async () => {
    const busy = await wireServer(({ refuse }) => refuse(429, { "retry-after": "3600" }));
    const good = await wireServer((wire) =>
      wire.count < 3 ? wire.send(chat.call("find", "{}"), chat.finish("tool_calls")).end() : answer(wire),
    );
    const runtime = await open({ model: [busy.spec, good.spec] });
    const finder = agent("a", { tools: { find: reading(() => "found") } });
    expect((await runtime.run(finder, "go")).output.output).toBe("whole");
    const step = workflow("step").done((_, { model }) => streamText({ model, prompt: "go" }).text);
    expect((await runtime.run(step)).output).toBe("whole");
    expect([busy.requests.length, good.requests.length]).toEqual([1, 4]);
  });

  test.each(Object.entries({ ...PROVIDERS, compatible: (url) => `${url}/v1#same` }))(
    "a 429 from one server of %s holds back no other with the same model",
    async (_, modelAt) => {
      const busy = await wireServer(({ refuse }) => refuse(429, { "retry-after": "3600" }));
      const other = await wireServer(({ refuse }) => refuse(400));
      const runtime = await open();
      const statusFrom = async ({ url }) =>
        (await runtime.run(generate(`at${new URL(url).port}`, { model: modelAt(url), retry: 1 }), "go")).error
          .statusCode;
      expect([await statusFrom(busy), await statusFrom(other)]).toEqual([429, 400]);
    },
  );

  test("runtimes that share a database share a rate limit, and waiting for a turn costs no retry", async () => {
    const { spec, requests } = await wireServer(answer);
    const db = scratchDb();
    const paced = generate("paced", {
      model: { model: spec, rateLimit: { requestsPerMinute: 100 } },
      retry: 1,
    });
    const runtimes = [await open({ db }), await open({ db })];
    const start = Date.now();
    const results = await Promise.all([0, 1, 0, 1].map((n) => runtimes[n].run(paced, "hello")));
    expect(results.map(({ output }) => output)).toEqual(Array(4).fill("whole"));
    for (const [turn, { at }] of requests.entries()) expect(at).toBeGreaterThanOrEqual(start + turn * 600);
  });
});

test.each([
  ["V3", createV3],
  ["V4", createV4],
])("an image and a document reach a %s model as media", async (_, create) => {
  const { url, requests } = await wireServer(answer);
  const [image, pdf] = [Buffer.from("\x89PNG picture", "latin1"), Buffer.from("%PDF-1.4 page")];
  const prompt = (stored) => [
    { type: "text", text: "Compare." },
    { type: "file", mediaType: "image/png", data: image },
    { type: "file", mediaType: "application/pdf", data: stored, filename: "a.pdf" },
  ];
  const flow = workflow("flow")
    .step("stored", (_, { store }) => store(pdf))
    .child("said", generate("a", { model: create({ name: "x", baseURL: url })("m"), prompt }), {
      input: ({ stored }) => stored,
    })
    .done(({ said }) => said);
  expect((await (await open()).run(flow)).output).toBe("whole");
  expect(requests[0].body.messages[0].content.slice(1)).toMatchObject([
    { image_url: { url: `data:image/png;base64,${image.toString("base64")}` } },
    { file: { file_data: `data:application/pdf;base64,${pdf.toString("base64")}` } },
  ]);
});

describe("what is wrong with a model says what to set", () => {
  function setting(name, value) {
    vi.stubEnv(name, value);
    onTestFinished(() => vi.unstubAllEnvs());
  }

  test.each([
    ["openai", "OPENAI_API_KEY"],
    ["anthropic", "ANTHROPIC_API_KEY"],
    ["google", "GOOGLE_GENERATIVE_AI_API_KEY"],
  ])("a missing key for %s", async (provider, variable) => {
    setting(variable, "");
    await expect(open({ model: `${provider}:any` })).rejects.toThrow(`Set ${variable}.`);
  });

  test("a key that is refused, which is then in no message", async () => {
    const { url, requests } = await wireServer(({ response }) =>
      response.writeHead(401).end(JSON.stringify({ error: { message: "Bad key sk-test-0123456789" } })),
    );
    setting("OPENAI_API_KEY", "sk-test-0123456789");
    setting("OPENAI_BASE_URL", url);
    expect((await ask("openai:gpt-4o")).error.message).toMatch(
      /Bad key \[secret OPENAI_API_KEY\]\. Set OPENAI_API_KEY to a valid key/,
    );
    expect(requests[0].headers.authorization).toBe("Bearer sk-test-0123456789");
  });

  test("an unknown model", async () => {
    expect((await ask((await wireServer(({ refuse }) => refuse(404))).spec)).error.message).toMatch(
      /has no model "wired".*Set --model/,
    );
  });

  test("an endpoint that has gone away", async () => {
    const { server, spec } = await mockModels(() => says("hi"));
    await server.stop();
    expect(await ask(spec)).toMatchObject({
      error: { message: expect.stringMatching(/Cannot reach http.*Start the server, or set the right URL/) },
      usage: { tokens: 0 },
    });
    await server.start();
  });

  test("a URL that answers with a web page", async () => {
    const { spec, requests } = await wireServer(({ response }) =>
      response.writeHead(200, { "content-type": "text/html; charset=utf-8" }).end("<html>Welcome</html>"),
    );
    const step = workflow("step").done((_, { model }) => generateText({ model, prompt: "go" }));
    for (const { error, usage } of [await ask(spec), await (await open({ model: spec })).run(step)]) {
      expect(error.message).toMatch(/^http\S+ answered with a web page.*Set --model/);
      expect(usage.tokens).toBe(0);
    }
    expect(requests).toHaveLength(2);
  });

  test("no model at all", async () => {
    expect((await ask(undefined)).error.message).toMatch(/has no model. Pass --model/);
  });
});
