import { join } from "node:path";
import { agent, createRuntime, generate, Rejected, workflow } from "keelson";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import {
  calls,
  inTurns,
  mockModels,
  PROVIDERS,
  reading,
  resultsIn,
  says,
  writing,
} from "../support/mock-models.ts";
import { startWorker } from "../support/processes.ts";
import { eventsOf, gate, linesOf, open, scratch, scratchDb, untilAborted } from "../support/scratch.ts";

test.each(Object.entries(PROVIDERS))(
  "an agent on %s calls its tools and answers, as a nested run",
  async (_, modelAt) => {
    const { url, requests } = await mockModels(
      inTurns(calls(["find", { q: "a" }], ["find", { q: "b" }]), says("both found")),
    );
    const finder = agent("finder", {
      model: modelAt(url),
      tools: { find: reading(({ q }) => `found ${q}`) },
    });
    const runtime = await open();
    const { id, output, usage } = await runtime.run(
      workflow("flow")
        .child("notes", finder)
        .done(({ notes }) => notes),
      "look",
    );
    expect(output).toMatchObject({
      output: "both found",
      run: `${id}/notes`,
      sources: [{ tool: "find" }, { tool: "find" }],
    });
    expect(resultsIn(requests[1])).toEqual([
      expect.stringContaining("found a"),
      expect.stringContaining("found b"),
    ]);
    expect(await runtime.show(output.run)).toMatchObject({ status: "done", workflow: "finder", usage });
    expect(usage.calls).toBe(4);
    expect(usage.usd).toBeGreaterThan(0);
  },
);

test("an agent at its cap ends exhausted, with transcript and usage, and a restart does not reset the count", async () => {
  const { spec, requests } = await mockModels(() => ({
    ...calls(["find", {}]),
    usage: { prompt_tokens: 90, completion_tokens: 10 },
  }));
  const interrupted = gate();
  const find = vi.fn((_, { signal }) =>
    find.mock.calls.length === 3 ? interrupted.open() || untilAborted(signal) : "nothing",
  );
  const endless = agent("endless", { tools: { find: reading(find) }, maxTurns: 5 });
  const db = scratchDb();
  const first = await createRuntime({ db, model: spec });
  const id = await first.start(endless, "go");
  await interrupted;
  await first.close({ grace: 0 });
  const { status, error, usage } = await (await open({ db, model: spec, workflows: [endless] })).resume(id);
  expect([status, requests.length, usage.tokens]).toEqual(["exhausted", 5, 500]);
  expect(error.message).toMatch(/^"endless" did not answer within its maxTurns of 5/);
  expect(error.last.transcript).toHaveLength(11);
});

test("an agent stops at its envelope before the call that would pass it", async () => {
  const { spec, requests } = await mockModels(() => ({
    ...calls(["find", {}]),
    usage: { prompt_tokens: 900, completion_tokens: 100 },
  }));
  const spender = agent("spender", { tools: { find: reading(() => "x") }, budget: { tokens: 3200 } });
  expect(await (await open({ model: spec })).run(spender, "go")).toMatchObject({
    status: "exhausted",
    usage: { tokens: 3000 },
  });
  expect(requests).toHaveLength(3);
});

test("a call that is wrong runs nothing, and the model is told what it can correct", async () => {
  const wrong = calls(
    ["find", { q: 5 }],
    ["rm", {}],
    ["read_output", { handle: "out-9-9", line: 1 }],
    ["broken", {}],
    ["find", '{"id":9007199254740993}'],
  );
  const { spec, requests } = await mockModels(inTurns(wrong, says("sorry")));
  const find = vi.fn();
  const tools = { find: reading(find), broken: reading(() => Promise.reject(new RangeError("too far"))) };
  expect((await (await open({ model: spec })).run(agent("a", { tools }), "go")).status).toBe("done");
  expect(resultsIn(requests[1])).toEqual(
    [
      /not valid: q/,
      /no tool "rm"/,
      /No output is stored/,
      /RangeError: too far/,
      /9007199254740993 is too large/,
    ].map((text) => expect.stringMatching(text)),
  );
  expect(find).not.toHaveBeenCalled();
});

test("an answer that does not fit its schema is sent back", async () => {
  const { spec, requests } = await mockModels(
    inTurns(says("three"), says({ n: "3" }), says('```json\n{"n":3}\n```')),
  );
  const { output } = await (await open({ model: spec })).run(
    agent("a", { output: z.object({ n: z.number() }) }),
    "count",
  );
  expect(output.output).toEqual({ n: 3 });
  expect(requests[2].messages.at(-1).content).toMatch(/not valid: n/);
});

test("a tool that does not say what it is, is an effect: a lost response waits for a person, unseen by the model", async () => {
  const { spec, requests } = await mockModels(inTurns(calls(["pay", {}], ["refuse", {}]), says("paid")));
  const pay = vi.fn(() => Promise.reject(new Error("socket hang up")));
  const tools = { pay: writing(pay), refuse: writing(() => Promise.reject(new Rejected("no funds"))) };
  const runtime = await open({ model: spec });
  await expect(runtime.run(agent("payer", { tools }), "pay")).rejects.toThrow(/Give it evidence/);
  const { id, waiting } = await runtime.run(agent("payer", { tools, evidence: () => true }), "pay");
  expect([waiting.length, waiting[0].kind, requests.length]).toEqual([1, "effect", 1]);
  await runtime.resolve(waiting[0].id, { resolution: "happened" });
  expect((await runtime.resume(id)).status).toBe("done");
  expect(resultsIn(requests[1])).toEqual([
    expect.stringContaining("It happened"),
    expect.stringContaining("no funds"),
  ]);
  expect(pay).toHaveBeenCalledOnce();
});

test("no rendered prompt is journaled, even when the provider fails", async () => {
  const { spec } = await mockModels(() => ({ error: { message: "bad request" }, status: 400 }));
  const runtime = await open({ model: spec });
  const result = await runtime.run(agent("a", { instructions: "Speak like a lighthouse." }), "hello");
  expect(result).toMatchObject({
    status: "failed",
    error: { statusCode: 400 },
    usage: { tokens: 0, calls: 1 },
  });
  expect(JSON.stringify([result, await eventsOf(runtime, result.id)])).not.toContain("lighthouse");
});

test("a model that never mends its answer is stopped", async () => {
  const { spec, requests } = await mockModels(() => says("three"));
  const count = generate("count", { output: z.object({ n: z.number() }), maxRepairs: 2 });
  expect(await (await open({ model: spec })).run(count, "count")).toMatchObject({
    status: "exhausted",
    error: { code: "repairs_exhausted" },
  });
  expect(requests).toHaveLength(3);
});

test("a single model call is a node, whose output is the answer", async () => {
  const { spec, requests } = await mockModels(() => says({ n: 3 }));
  const count = generate("count", {
    model: spec,
    prompt: (word) => `Letters in ${word}?`,
    output: z.object({ n: z.number() }),
    settings: { temperature: 0 },
  });
  const flow = workflow("flow")
    .child("letters", count)
    .done(({ letters }) => letters.n);
  expect((await (await open()).run(flow, "oak")).output).toBe(3);
  expect(requests).toMatchObject([
    {
      temperature: 0,
      response_format: { type: "json_schema" },
      messages: [{}, { content: "Letters in oak?" }],
    },
  ]);
});

test("killed at each turn of a ten-turn agent, it repeats no finished model call or tool call", async () => {
  const { spec, requests } = await mockModels((_, turn) =>
    turn < 9 ? calls(["look", { q: `${turn}` }], ["save", { q: `${turn}` }]) : says("finished"),
  );
  const folder = scratch();
  const job = {
    db: join(folder, "runs.db"),
    name: "tenTurns",
    input: { log: join(folder, "log") },
    model: spec,
  };
  // Each process dies once as a reply is stored, and the next as that turn's results are.
  for (let turn = 1; turn <= 10; turn++) {
    for (const killAt of [
      { type: "attempt.succeeded", scope: `/turns.${turn}` },
      { type: "scope.ended", scope: `/turns.${turn}` },
    ]) {
      expect((await startWorker({ ...job, killAt }).ended).signal).toBe("SIGKILL");
    }
  }
  expect((await startWorker(job).ended).json.output.output).toBe("finished");
  expect(requests).toHaveLength(10);
  expect(linesOf(job.input.log).sort()).toEqual(
    ["look", "save"].flatMap((name) => [0, 1, 2, 3, 4, 5, 6, 7, 8].map((turn) => `${name} ${turn}`)),
  );
}, 120_000);
