import { agent, SpanFold, spansOf, workflow } from "keelson";
import { scriptedModel, testRuntime } from "keelson/testing";
import { expect, test } from "vitest";
import { reading } from "../support/mock-models.ts";
import { approveFirst, eventsOf } from "../support/scratch.ts";

const inner = workflow("inner").child("asked", agent("helper", { tools: { look: reading(() => "seen") } }));
const named = workflow("named", { pattern: "outer-pattern" })
  .child(
    "inner",
    inner.done(({ asked }) => asked.output),
  )
  .child(
    "own",
    workflow("own", { pattern: "inner-pattern" }).done(() => 1),
  )
  .done(({ inner }) => inner);
const whole = workflow("whole")
  .step("shaky", () => Promise.reject(new Error("Down.")), { retry: 2, onError: () => 0 })
  .child("text", named)
  .review("editor", { of: "text" })
  .effect("sent", () => "receipt", { of: "text", requires: ["editor"] })
  .done(() => "over", { evidence: () => true });

async function start() {
  const replies = [{ toolCalls: [{ tool: "look", input: {} }] }, "Hello"];
  const runtime = await testRuntime({ model: scriptedModel(replies) });
  return { runtime, waiting: await runtime.run(whole, "Greet") };
}

test("spans form one tree, with patterns, tools, model calls, reviews and effects", async () => {
  const { runtime, waiting } = await start();
  const { id, usage } = await approveFirst(runtime, waiting);
  const spans = await spansOf(runtime, id);
  const at = (path) => spans.find((span) => span.id === `${id}/${path}`);
  expect(new Set(spans.map((span) => span.id)).size).toBe(spans.length);
  for (const [index, span] of spans.slice(1).entries())
    expect(spans.slice(0, index + 1).map((each) => each.id)).toContain(span.parent);
  expect(at("shaky")).toMatchObject({ status: "failed", failures: 2, error: { message: "Down." } });
  expect(at("text").pattern).toBeUndefined();
  expect(at("text/inner/asked/")).toMatchObject({ pattern: "outer-pattern", agent: "helper" });
  expect(at("text/own/done").pattern).toBe("inner-pattern");
  expect(at("editor").review.outcome).toBe("approved");
  expect(at("sent").effect).toMatchObject({ outcome: "confirmed", sends: 1, guards: ["editor"] });
  expect(spans.flatMap(({ tool }) => tool ?? [])).toEqual(["look"]);
  const calls = spans.flatMap(({ modelCalls }) => modelCalls);
  expect(calls).toHaveLength(2);
  expect(calls.reduce((sum, { use }) => sum + use.input + use.output, 0)).toBe(usage.tokens);
  expect(spans.reduce((sum, span) => sum + span.usage.tokens, 0)).toBe(usage.tokens);
  expect((await spansOf(runtime, `${id}/text/inner`))[0]).toEqual(at("text/inner/"));
  await runtime.close();
});

test("the fold keeps only what is open, and ends each span once", async () => {
  const { runtime, waiting } = await start();
  const fold = new SpanFold(await runtime.plan(waiting.id));
  const first = await eventsOf(runtime, waiting.id);
  const ended = first.flatMap((event) => fold.see(event).ended);
  expect(fold.open.map(({ name }) => name)).toEqual(["whole", "editor"]);
  await runtime.deny(waiting.waiting[0].id, { by: "ada" });
  for (const event of (await eventsOf(runtime, waiting.id)).slice(first.length))
    ended.push(...fold.see(event).ended);
  expect(fold.open).toEqual([]);
  expect(ended).toHaveLength((await spansOf(runtime, waiting.id)).length);
  expect(ended.at(-2)).toMatchObject({ status: "denied", review: { outcome: "denied", by: "ada" } });
  await runtime.close();
});
