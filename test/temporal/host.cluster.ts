import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { signal, workflow } from "keelson";
import { temporal } from "keelson/temporal";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { wide } from "../fixtures/temporal-config.js";
import { doing, publishing } from "../support/flows.ts";
import { needs } from "../support/needs.ts";
import { approveFirst, eventsOf, eventually, gate, open, scratch, untilAborted } from "../support/scratch.ts";
import { historiesOf, measure, noTemporal, sharedTemporal, withClient } from "../support/temporal.ts";

describe("on Temporal", () => {
  needs(noTemporal);
  let address = "";
  beforeEach(async () => {
    ({ address } = await sharedTemporal());
  });
  const openThere = ({ maxHistory = undefined, ...options } = {}) =>
    open({ ...options, host: temporal({ address, maxHistory }) });
  const historyOf = async (id) => measure(await historiesOf(address, id));

  test("the core retries a step, and Temporal gives each activity one attempt", async () => {
    const step = vi.fn((_, { attempt }) => (attempt < 3 ? Promise.reject(new Error("Not yet.")) : attempt));
    const flow = workflow("flaky")
      .step("work", step, { retry: { attempts: 3, delay: 1 } })
      .done(({ work }) => work);
    const { id, output } = await (await openThere()).run(flow);
    const { errands } = await historyOf(id);
    expect([output, step.mock.calls.length]).toEqual([3, 3]);
    expect(new Set(errands.map(({ retryPolicy }) => retryPolicy.maximumAttempts))).toEqual(new Set([1]));
  });

  test("a large value, a token stream and a secret are in no history", async () => {
    const [large, token, secret] = [randomUUID(), randomUUID(), randomUUID()];
    const flow = workflow("flow")
      .step("spoken", ({ input }, { emit }) => {
        for (let count = 0; count < 300; count++) emit({ type: "text", text: token });
        return input + input;
      })
      .step("leaky", (_, context) => Promise.reject(new Error(`Refused: ${context.secret("key")}`)), {
        onError: () => "small value",
      })
      .done(({ spoken }) => spoken.length);
    const runtime = await openThere({ secrets: { key: secret } });
    const { id, output } = await runtime.run(flow, large.repeat(100_000));
    let streamed = "";
    for await (const item of runtime.stream(id)) if (item.type === "text") streamed += item.text;
    expect([output, streamed]).toEqual([7_200_000, token.repeat(300)]);

    const { payloads } = await historyOf(id);
    const all = String(Buffer.concat(payloads));
    expect([large, token, secret, "small value"].map((text) => all.includes(text))).toEqual([
      false,
      false,
      false,
      true,
    ]);
    expect(all.length).toBeLessThan(100_000);
    // One that is too large would have been replaced with a digest, and could hide any of them.
    expect(payloads.filter((payload) => /^[0-9a-f]{64}$/.test(String(payload)))).toEqual([]);
  });

  test("a fan-out wider than the 2,000 activities that may be pending finishes, in small payloads", async () => {
    const { id, output } = await (await openThere()).run(wide, { size: 2100, log: join(scratch(), "log") });
    const { figures } = await historyOf(id);
    expect(output).toBe(2100);
    expect(figures.mostPending).toBeLessThanOrEqual(201);
    expect(figures.largestPayload).toBeLessThanOrEqual(16 * 1024);
  });

  test("a history continues as new while a child's step and a child's effect run on undisturbed", async () => {
    const [looped, signals] = [gate(), []];
    const wait = (_, { signal }) => signals.push(signal) && looped;
    const flow = workflow("flow")
      .parallel("all", {
        stepping: doing("stepping", wait),
        sending: workflow("sending")
          .effect("sent", wait, { of: "input" })
          .done(({ sent }) => sent.source, { evidence: () => true }),
        looping: workflow("looping")
          .loop(
            "n",
            () => 0,
            (n) => n + 1,
            { until: (n) => n === 10, max: 10 },
          )
          .done(({ n }) => looped.open("undisturbed") ?? n),
      })
      .done(({ all }) => all.results, { evidence: () => true });
    const runtime = await openThere({ maxHistory: 30 });
    const { id, output } = await runtime.run(flow, null);
    expect([output, signals.length]).toEqual([
      { stepping: "undisturbed", sending: "response", looping: 10 },
      2,
    ]);
    expect((await historyOf(id)).figures.executions).toBeGreaterThan(2);
    expect([await eventsOf(runtime, id, "attempt.lost"), (await runtime.verify(id)).violations]).toEqual([
      [],
      [],
    ]);
  });

  test("the journal holds the events that the SQL host writes", async () => {
    const journals = [];
    for (const runtime of [await open(), await openThere()]) {
      const { id } = await approveFirst(runtime, await runtime.run(publishing().flow));
      const events = await eventsOf(runtime, id);
      journals.push(events.map(({ type, node, attempt, value }) => ({ type, node, attempt, value })));
    }
    expect(journals[1]).toEqual(journals[0]);
    expect(journals[0].map(({ type }) => type)).toContain("effect.confirmed");
  });

  test("a workflow that is terminated in Temporal starts again from the journal", async () => {
    const first = vi.fn(() => 1);
    const flow = workflow("flow")
      .step("first", first)
      .wait("pause", { go: signal() })
      .done(({ first }) => first);
    const runtime = await openThere();
    const { id } = await runtime.run(flow, null);
    await withClient(address, ({ workflow }) => workflow.getHandle(id).terminate());
    await runtime.signal(id, "go");
    expect([(await runtime.resume(id)).output, first.mock.calls.length]).toEqual([1, 1]);
  });

  test("a workflow that is cancelled in Temporal cancels its run", async () => {
    const started = gate();
    const runtime = await openThere();
    const id = await runtime.start(
      doing("hangs", (_, { signal }) => started.open(signal) || untilAborted(signal)),
      null,
    );
    const signal = await started;
    await withClient(address, ({ workflow }) => workflow.getHandle(id).cancel());
    await eventually(() => expect(signal.aborted).toBe(true));
    expect(await runtime.resume(id)).toMatchObject({
      status: "cancelled",
      error: { message: "Cancelled by Temporal." },
    });
  });

  test("a namespace that is not there is named", async () => {
    await expect(open({ host: temporal(`${address}/absent`) })).rejects.toThrow(
      'does not give access to the namespace "absent"',
    );
  });
});

test.each([
  ["localhost", /must be HOST:PORT/],
  ["http://localhost:7233", /give HOST:PORT/],
  [{ adress: "localhost:7233" }, /"adress" is not one of/],
  [{ maxHistory: 50_000 }, /at most 40000/],
])("temporal(%j) is refused", (given, message) => {
  expect(() => temporal(given)).toThrow(message);
});
