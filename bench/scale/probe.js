// One size of one job, in a process of its own: node --expose-gc probe.js JOB SIZE FILE. It prints its figures as JSON.
import { statSync } from "node:fs";
import { z } from "zod";
import { agent, createRuntime, tool, workflow } from "../../dist/index.js";
import { scriptedModel } from "../../dist/testing/index.js";

const [job, given, db] = process.argv.slice(2);
const size = Number(given);
let runtime = await createRuntime({ db });

async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

async function expectStatus(status, running) {
  const result = await running;
  if (result.status !== status) throw new Error(`It ended ${result.status}: ${result.error?.message}`);
  return result;
}

function many(count, each) {
  let next = 0;
  const lane = async () => {
    while (next++ < count) await each();
  };
  return Promise.all(Array.from({ length: 500 }, lane));
}

const counting = (name) =>
  workflow(name).loop(
    "count",
    () => 0,
    (count) => count + 1,
    { until: (count) => count === size, max: size },
  );
const whole = async (flow, input) => ({
  ms: await timed(() => expectStatus("done", runtime.run(flow, input))),
});
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

const JOBS = {
  steps: () => whole(counting("steps").done(({ count }) => count)),
  branches: () =>
    whole(
      workflow("branches")
        .map(
          "all",
          () => Array.from({ length: size }, (_, index) => index),
          (item) => item + 1,
          { concurrency: 1000 },
        )
        .done(({ all }) => all.results.length),
    ),
  turns() {
    const model = scriptedModel((_, turn) => {
      // It would otherwise keep every prompt.
      model.calls.at(-2) && Object.assign(model.calls.at(-2), { prompt: [] });
      return turn < size - 1 ? { toolCalls: [{ tool: "read", input: { turn } }] } : "Done.";
    });
    const read = tool({
      kind: "read",
      description: "Reads.",
      input: z.object({ turn: z.number() }),
      execute: ({ turn }) => `Page ${turn}. `.repeat(100),
    });
    // A turn costs what its prompt holds, so the window is one that both sizes soon fill.
    return whole(agent("turns", { model, tools: { read }, maxTurns: size, contextTokens: 4000 }), "Read on.");
  },
  async stored() {
    const flow = workflow("stored").done(() => 1);
    const ms = await timed(() => many(size, () => expectStatus("done", runtime.run(flow))));
    const lists = [];
    for (let repeat = 0; repeat < 21; repeat++) lists.push(await timed(() => runtime.list()));
    return { ms, listMs: median(lists) };
  },
  async waiting() {
    const flow = workflow("waiting")
      .review("editor", { of: "input" })
      .done(() => 1);
    const heap = () => {
      globalThis.gc();
      return process.memoryUsage().heapUsed;
    };
    const park = (count) => many(count, () => expectStatus("waiting", runtime.run(flow, "A draft.")));
    await park(2000);
    const before = heap();
    const ms = await timed(() => park(size));
    return { ms, heapBytesEach: (heap() - before) / size };
  },
  /** Ages are spread, so that they fall at different distances from a snapshot. */
  async age() {
    const flow = workflow("age")
      .loop(
        "count",
        () => 0,
        (count) => count + 1,
        { until: (count, { input }) => count === input, max: 2 * size },
      )
      .review("editor", { of: "count" })
      .done(() => 1);
    const runs = [];
    for (let run = 0; run < 15; run++)
      runs.push(await expectStatus("waiting", runtime.run(flow, size + 7 * run)));
    await runtime.close();
    runtime = await createRuntime({ db, workflows: [flow] });
    const times = [];
    for (const { id, waiting } of runs)
      times.push(
        await timed(async () => {
          await runtime.approve(waiting[0].id, { digest: waiting[0].digest });
          await expectStatus("done", runtime.resume(id));
        }),
      );
    return { resumeMs: median(times) };
  },
};

const figures = await JOBS[job]();
await runtime.close();
console.log(JSON.stringify({ ...figures, ...(job === "age" ? {} : { bytes: statSync(db).size }) }));
