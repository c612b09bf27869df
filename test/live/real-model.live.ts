// KEELSON_LIVE_MODEL=http://127.0.0.1:8080/v1 npm run test:live
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { agent, generate, thread, tool } from "keelson";
import { expect, test } from "vitest";
import { z } from "zod";
import brief from "../../examples/brief/workflow.ts";
import { resolveModel } from "../../src/agent/models/spec.ts";
import { approveFirst, eventsOf, open, scratch } from "../support/scratch.ts";

const model = process.env.KEELSON_LIVE_MODEL;
if (!model) throw new Error("Set KEELSON_LIVE_MODEL to a model spec, such as http://127.0.0.1:8080/v1.");

function tell(name, { status, error, usage }, detail) {
  console.log(
    `${name}: ${status}, ${usage.calls} calls, ${usage.tokens} tokens. ${error?.message ?? JSON.stringify(detail)}`,
  );
}

/** A small model can repeat itself up to the writer's 16,000 tokens, which takes hours on a CPU. */
async function cutShort(spec, maxOutputTokens) {
  const { model: real } = await resolveModel(spec);
  const { specificationVersion, provider, modelId } = real;
  const doStream = (options) => real.doStream({ ...options, maxOutputTokens });
  return { specificationVersion, provider, modelId, doStream };
}

test("structured output", async () => {
  const extract = generate("extract", {
    instructions: "Extract the order's details.",
    output: z.object({ item: z.string(), quantity: z.int().positive() }),
    maxOutputTokens: 200,
  });
  const runtime = await open({ model });
  const result = await runtime.run(extract, "Please send 12 lanterns.");
  tell("structured output", result, result.output);
  expect(result.output).toEqual({ item: expect.stringMatching(/lantern/i), quantity: 12 });
  expect((await runtime.usage(result.id)).estimated).toBe(0);
});

test("a tool-calling agent, streamed, in a thread", async () => {
  // No model can guess it, so an answer that holds it came through the tool.
  const count = 1000 + Math.floor(Math.random() * 9000);
  const stock = tool({
    kind: "read",
    description: "Gives the number of an item that are in stock.",
    input: z.object({ item: z.string() }),
    execute: ({ item }) => ({ item, inStock: count }),
  });
  const runtime = await open({ model });
  const talk = thread(
    runtime,
    agent("clerk", { tools: { stock }, maxTurns: 4, maxOutputTokens: 200, lastAnswer: true }),
    "live",
  );
  const id = await talk.start("How many lanterns are in stock?");
  let streamed = "";
  for await (const item of runtime.stream(id)) if (item.type === "text") streamed += item.text;
  const result = await runtime.resume(id);
  tell("agent", result, result.output?.output);
  expect(result.output.output.replaceAll(",", "")).toContain(String(count));
  expect(streamed).toContain(result.output.output);
  const next = await talk.send("Say that number again.");
  tell("second turn", next, next.output?.output);
  expect(next.output.output.replaceAll(",", "")).toContain(String(count));
});

test("the brief publishes only checked quotations, or ends exhausted with nothing published", async () => {
  const files = {
    "refunds.md": "# Refunds\n\nRefunds are accepted within 30 days of purchase.\n",
    "shipping.md": "# Shipping\n\nStandard shipping takes five working days.\n",
  };
  const publishTo = join(scratch(), "brief.json");
  const runtime = await open({ model: await cutShort(model, 300) });
  const result = await runtime.run(brief, {
    question: "Within how many days are refunds accepted?",
    folder: scratch(files),
    publishTo,
  });
  tell("brief", result, result.waiting[0]?.preview);
  for (const { fault } of await eventsOf(runtime, result.id, "scope.rewound"))
    console.log(`sent back: ${fault.message}`);
  expect(existsSync(publishTo)).toBe(false);
  expect(["waiting", "exhausted"]).toContain(result.status);
  if (result.status === "exhausted") return;
  expect((await approveFirst(runtime, result)).status).toBe("done");
  const { quotations, contradictions } = JSON.parse(readFileSync(publishTo, "utf8"));
  for (const { file, quote, start, end } of [
    ...quotations,
    ...contradictions.flatMap(({ sides }) => sides),
  ]) {
    expect(files[file].slice(start, end)).toBe(quote);
  }
});
