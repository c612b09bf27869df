import { tool as sdkTool } from "ai";
import { agent, generate } from "keelson";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { inTurns, mockModels, PROVIDERS, reading, says } from "../support/mock-models.ts";
import { open } from "../support/scratch.ts";
import { geminiChunk, wireServer } from "../support/wire.ts";

/** The first request that each set of options makes. */
async function requestsOf(modelAt, list) {
  const { url, requests } = await wireServer(({ refuse }) => refuse(400));
  const runtime = await open({ model: modelAt(url) });
  for (const [index, options] of list.entries()) await runtime.run(agent(`a${index}`, options), "go");
  expect(requests).toHaveLength(list.length);
  return requests.map(({ body }) => body);
}

const asOutputs = (...schemas) => schemas.map((output) => ({ output }));
const Tree = z.object({
  name: z.string(),
  get children() {
    return z.array(Tree);
  },
});
const Move = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("walk"), steps: z.number() }),
  z.object({ kind: z.literal("say"), words: z.string() }),
]);
const shut = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});

describe("the schema of an answer", () => {
  test.each([
    ["openai", PROVIDERS.openai, (body) => body.text.format],
    ["openai chat", PROVIDERS["openai chat"], (body) => body.response_format.json_schema],
    ["a compatible server", (url) => `${url}/v1#m`, (body) => body.response_format.json_schema],
  ])("is strict for %s only where its rules allow", async (_, modelAt, formatIn) => {
    const strict = [z.object({ at: z.object({ n: z.number() }) }), z.array(z.string()), Move, Tree];
    const lenient = [
      z.string().optional(),
      z.record(z.string(), z.number()),
      z.unknown(),
      z.string().regex(/^(?!x)/),
      z.url(),
    ];
    const outputs = asOutputs(...strict, ...lenient.map((field) => z.object({ field })));
    const formats = (await requestsOf(modelAt, outputs)).map(formatIn);
    expect(formats.map(({ strict }) => strict)).toEqual([
      ...strict.map(() => true),
      ...lenient.map(() => false),
    ]);
    expect(formats.slice(0, 3).map(({ schema }) => schema)).toMatchObject([
      shut({ at: shut({ n: { type: "number" } }) }),
      shut({ value: { type: "array" } }),
      shut({ value: { anyOf: [shut({ kind: {}, steps: {} }), shut({ kind: {}, words: {} })] } }),
    ]);
  });

  test("is an object for Anthropic, and is not enforced if a part has no type", async () => {
    const outputs = asOutputs(z.array(z.string()), z.object({ any: z.unknown() }));
    const [list, untyped] = await requestsOf(PROVIDERS.anthropic, outputs);
    expect(list.output_config.format.schema).toMatchObject(shut({ value: { type: "array" } }));
    expect(untyped).not.toHaveProperty("output_config");
    expect(untyped.system[0].text).toContain('"any":{}');
  });

  test("is plain JSON for Google if it has a record or refers to itself, and never goes with tools", async () => {
    const output = z.object({ n: z.number() });
    const bodies = await requestsOf(PROVIDERS.google, [
      ...asOutputs(output, z.record(z.string(), z.number()), Tree),
      { output, tools: { find: reading(() => 1) }, lastAnswer: true, maxTurns: 1 },
    ]);
    expect(bodies.map(({ generationConfig: c }) => [c.responseMimeType, c.responseSchema?.required])).toEqual(
      [
        ["application/json", ["n"]],
        ["application/json", undefined],
        ["application/json", undefined],
        [undefined, undefined],
      ],
    );
  });

  const Nest = z.array(z.union([z.number(), z.lazy(() => Nest)]));

  test("that is no object is asked for in a field, and given back without it", async () => {
    const { spec, requests } = await mockModels(inTurns(says({ value: ["x"] }), says({ value: [1, [2]] })));
    expect((await (await open({ model: spec })).run(generate("a", { output: Nest }), "go")).output).toEqual([
      1,
      [2],
    ]);
    const told = z.fromJSONSchema(requests[0].response_format.json_schema.schema);
    expect([[1, [2]], [{ value: [2] }]].map((value) => told.safeParse({ value }).success)).toEqual([
      true,
      false,
    ]);
  });

  test("is also met by a model that leaves that field out", async () => {
    const { url } = await wireServer(({ send }) => send(geminiChunk([{ text: "[1]" }], "STOP")).end());
    const numbers = generate("a", { model: PROVIDERS.google(url), output: Nest });
    expect((await (await open()).run(numbers, "go")).output).toEqual([1]);
  });
});

describe("the schema of a tool", () => {
  test.each([
    ["openai", ({ tools }) => tools.map(({ parameters }) => parameters)],
    ["anthropic", ({ tools }) => tools.map(({ input_schema }) => input_schema)],
    ["google", ({ tools }) => tools[0].functionDeclarations.map(({ parameters }) => parameters)],
  ])("has no union at its root, and no tuple, for %s", async (name, schemasIn) => {
    const tools = {
      move: reading(() => 1, { input: Move }),
      point: reading(() => 1, { input: z.object({ at: z.tuple([z.number(), z.string()]) }) }),
    };
    const [move, point] = schemasIn((await requestsOf(PROVIDERS[name], [{ tools }]))[0]);
    expect(move).toMatchObject({
      type: "object",
      properties: { kind: { anyOf: [{}, {}] }, steps: { type: "number" }, words: { type: "string" } },
      required: ["kind"],
    });
    expect(move.anyOf ?? move.oneOf).toBeUndefined();
    expect(point.properties.at.items).toEqual({ anyOf: [{ type: "number" }, { type: "string" }] });
  });

  test("is strict for OpenAI only if it asks to be and can be", async () => {
    const strictly = (inputSchema) => ({
      ...sdkTool({ inputSchema, strict: true, execute: () => 1 }),
      kind: "read",
    });
    const tools = {
      plain: reading(() => 1),
      can: strictly(z.object({ n: z.number() })),
      cannot: strictly(z.object({ n: z.number().optional() })),
    };
    expect((await requestsOf(PROVIDERS.openai, [{ tools }]))[0].tools).toMatchObject([
      { strict: false },
      { strict: true, parameters: shut({ n: {} }) },
      { strict: false },
    ]);
  });
});
