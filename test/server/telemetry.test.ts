import { SpanKind, SpanStatusCode } from "@opentelemetry/api";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { agent, runIds, spansOf, workflow } from "keelson";
import { expect, test } from "vitest";
import { calls, inTurns, mockModels, PROVIDERS, reading, says } from "../support/mock-models.ts";
import { launch } from "../support/processes.ts";
import { approveFirst, open, scratchDb } from "../support/scratch.ts";
import { publishing } from "./site.ts";

function collector(config = { idGenerator: runIds }) {
  const exporter = new InMemorySpanExporter();
  const spanProcessors = [new SimpleSpanProcessor(exporter)];
  const spans = () => exporter.getFinishedSpans();
  const named = (name) => spans().filter((span) => span.name === name);
  return { tracerProvider: new BasicTracerProvider({ ...config, spanProcessors }), spans, named };
}

/** One trace, with one root, no span twice and no parent missing. */
function expectOneTree(spans) {
  const ids = new Set(spans.map((span) => span.spanContext().spanId));
  expect(ids.size).toBe(spans.length);
  expect(new Set(spans.map((span) => span.spanContext().traceId)).size).toBe(1);
  expect(spans.filter((span) => !ids.has(span.parentSpanContext?.spanId))).toEqual([spans.at(-1)]);
}

async function traceAgent(content) {
  const { url } = await mockModels(inTurns(calls(["look", { q: "PRIVATE query" }]), says("PRIVATE answer")));
  const flow = workflow("asks")
    .child("helper", agent("helper", { tools: { look: reading(() => "PRIVATE result") } }))
    .done(({ helper }) => helper.output);
  const { tracerProvider, ...found } = collector();
  const model = PROVIDERS["openai chat"](url);
  const runtime = await open({ db: ":memory:", model, telemetry: { tracerProvider, content } });
  const result = await runtime.run(flow, "PRIVATE question");
  await runtime.close();
  return { ...found, result };
}

test("an agent's spans follow the GenAI conventions, count each token once, and hold no content", async () => {
  const { spans, named, result } = await traceAgent(undefined);
  expectOneTree(spans());
  const lineOf = (span) =>
    span
      ? [
          ...lineOf(spans().find((each) => each.spanContext().spanId === span.parentSpanContext?.spanId)),
          span,
        ]
      : [];
  const operations = (span) => lineOf(span).filter(({ attributes }) => attributes["gen_ai.operation.name"]);
  expect(named("execute_tool look").map((span) => operations(span).map(({ name }) => name))).toEqual([
    ["invoke_workflow asks", "invoke_agent helper", "execute_tool look"],
  ]);
  expect(named("chat gpt-4o")).toMatchObject(
    Array(2).fill({
      kind: SpanKind.CLIENT,
      attributes: { "gen_ai.provider.name": "openai", "gen_ai.request.model": "gpt-4o" },
    }),
  );
  const total = (name) => spans().reduce((sum, { attributes }) => sum + (attributes[name] ?? 0), 0);
  expect(total("gen_ai.usage.input_tokens") + total("gen_ai.usage.output_tokens")).toBe(result.usage.tokens);
  expect(
    JSON.stringify(spans().map(({ name, attributes, status }) => [name, attributes, status])),
  ).not.toContain("PRIVATE");
});

test("content is there when it is asked for", async () => {
  const { named } = await traceAgent(true);
  const { attributes } = named("chat gpt-4o")[1];
  expect(JSON.parse(attributes["gen_ai.input.messages"])).toMatchObject([
    { role: "user", parts: [{ type: "text", content: "PRIVATE question" }] },
    { role: "assistant", parts: [{ type: "tool_call", name: "look", arguments: { q: "PRIVATE query" } }] },
    { role: "tool", parts: [{ type: "tool_call_response", response: "PRIVATE result" }] },
  ]);
  expect(attributes["gen_ai.output.messages"]).toContain("PRIVATE answer");
  expect(named("execute_tool look")[0].attributes["gen_ai.tool.call.result"]).toBe('"PRIVATE result"');
});

test("a run is one trace across a restart, and a fork links to it", async () => {
  const [db, post, { tracerProvider, spans }] = [scratchDb(), publishing({ send: () => {} }), collector()];
  const restart = () => open({ db, workflows: [post], telemetry: { tracerProvider } });
  const flow = workflow("outer")
    .step("first", () => 1)
    .child("inner", post)
    .done(() => 1, { evidence: () => true });
  const first = await restart();
  const waiting = await first.run(flow, "text", { key: "k" });
  await first.close();
  expect(spans().map(({ name }) => name)).toContain("step first");
  const second = await restart();
  await second.run(flow, "text", { key: "k" });
  await approveFirst(second, waiting);
  const { length } = await spansOf(second, waiting.id);
  await second.close();
  expectOneTree(spans());
  expect(spans()).toHaveLength(length);

  const root = spans().at(-1).spanContext();
  const third = await open({ db, workflows: [flow], telemetry: { tracerProvider } });
  await third.resume(await third.fork(waiting.id, { from: "done" }));
  await third.close();
  expect(spans().at(-1).links).toMatchObject([{ context: { traceId: root.traceId, spanId: root.spanId } }]);
});

test("the spans of a process that was killed are written by the next", async () => {
  const [db, { tracerProvider, spans, named }] = [scratchDb(), collector()];
  const doomed = `
    import { createRuntime, workflow } from "keelson";
    const flow = workflow("two").step("a", () => 1).step("b", () => process.kill(process.pid, "SIGKILL")).done(() => 1);
    await (await createRuntime({ db: process.argv[1], telemetry: true })).run(flow, 0, { key: "k" });`;
  const { signal } = await launch(process.execPath, ["--input-type=module", "-e", doomed, db]).ended;
  const flow = workflow("two")
    .step("a", () => 1)
    .step("b", () => 2)
    .done(() => 1);
  const runtime = await open({ db, telemetry: { tracerProvider } });
  await runtime.run(flow, 0, { key: "k" });
  await runtime.close();
  expectOneTree(spans());
  expect([signal, named("step a").length, named("step b")[0].attributes["keelson.failed_attempts"]]).toEqual([
    "SIGKILL",
    1,
    1,
  ]);
});

test("a failure has its type and not its message, and a provider without runIds is warned of once", async () => {
  const [errors, { tracerProvider, named }] = [[], collector({})];
  const flow = workflow("fails")
    .step("a", () => Promise.reject(new RangeError("PRIVATE")), { retry: 1 })
    .done(() => 1);
  const runtime = await open({
    db: ":memory:",
    telemetry: { tracerProvider },
    onError: (error) => errors.push(error),
  });
  await Promise.all([runtime.run(flow, 1), runtime.run(flow, 2)]);
  await runtime.close();
  const [{ status, attributes }] = named("step a");
  expect([status, attributes["error.type"]]).toEqual([{ code: SpanStatusCode.ERROR }, "RangeError"]);
  expect(errors).toMatchObject([{ message: expect.stringContaining("runIds") }]);
});
