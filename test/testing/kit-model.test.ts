import { generateText } from "ai";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { agent, createRuntime, generate, tool } from "../../src/index.ts";
import { scriptedModel } from "../../src/testing/index.ts";

async function open(model) {
  const runtime = await createRuntime({ db: ":memory:", model });
  onTestFinished(() => runtime.close());
  return runtime;
}

test("a script drives an agent through a tool to a typed answer, under a budget in dollars", async () => {
  const usage = { input: 300, output: 200 };
  const model = scriptedModel([
    { reasoning: "Look it up.", toolCalls: [{ tool: "double", input: { n: 21 } }], usage },
    { json: { answer: 42 }, usage },
  ]);
  const double = tool({
    kind: "read",
    description: "Doubles",
    input: z.object({ n: z.number() }),
    execute: ({ n }) => 2 * n,
  });
  const asker = agent("asker", {
    tools: { double },
    output: z.object({ answer: z.number() }),
    budget: { usd: 1 },
  });
  const result = await (await open(model.priced)).run(asker, "Twice 21?");
  expect(result.output?.output).toEqual({ answer: 42 });
  expect(result.usage).toMatchObject({ tokens: 1000, usd: 0.001 });
  expect(JSON.stringify(model.calls[1]?.prompt.at(-1))).toContain("42");
});

test("a scripted error is retried, and the end of the script is not", async () => {
  const model = scriptedModel([new Error("Overloaded")]);
  const result = await (await open(model)).run(generate("ask", { retry: { attempts: 5, delay: 1 } }), "Hi");
  expect(result.error?.message).toContain("Its script has run out: this is call 2, and the list holds 1.");
  expect(model.calls).toHaveLength(2);
});

test("a function sees each call, and the AI SDK takes the model as it is", async () => {
  const model = scriptedModel(async ({ prompt }, index) => `${index}: ${prompt.length}`);
  expect((await generateText({ model, prompt: "Hi" })).text).toBe("0: 1");
  expect((await generateText({ model, system: "Be brief", prompt: "Hi" })).text).toBe("1: 2");
});

test("a script or reply of the wrong form is named", async () => {
  expect(() => scriptedModel("Hi" as never)).toThrow("a list of replies, or a function");
  const model = scriptedModel([{ answer: 42 }, undefined, { text: "a", json: 1 }] as never);
  for (const message of ['has "answer"', "is undefined", "both text and json"])
    await expect(model.doGenerate({ prompt: [] })).rejects.toThrow(message);
});
