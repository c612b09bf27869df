import { Mastra } from "@mastra/core";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import { LibSQLStore } from "@mastra/libsql";
import { z } from "zod";
import { act, piece, range, sum } from "../deeds.js";

const schemas = { inputSchema: z.any(), outputSchema: z.any() };
const step = (id, run) =>
  createStep({ id, ...schemas, execute: async (given) => run(given.inputData, given) });
const increment = (id) => step(id, (count) => count + 1);

export async function open({ file }) {
  const storage = new LibSQLStore({ id: "bench", url: `file:${file}` });
  const mastra = new Mastra({ storage, logger: false });
  const define = (id, build) => {
    const flow = build(createWorkflow({ id, ...schemas, options: { validateInputs: false } })).commit();
    mastra.addWorkflow(flow);
    return flow;
  };
  const running = (id, build, first = 0) => {
    const flow = define(id, build);
    return async (inputData = first) => (await (await flow.createRun()).start({ inputData })).result;
  };
  const adding = (steps) =>
    running(`adding${steps}`, (flow) =>
      range(steps).reduce((last, index) => last.then(increment(`n${index}`)), flow),
    );
  let pausing = null;
  const paused = () =>
    (pausing ??= define("paused", (flow) =>
      flow
        .then(step("approved", (key, { resumeData, suspend }) => (resumeData ? key : suspend({}))))
        .then(step("act", act)),
    ));
  return {
    chain: (steps) =>
      running(`chain${steps}`, (flow) =>
        flow.dountil(increment("pass"), async ({ inputData }) => inputData >= steps),
      ),
    distinct: adding,
    five: () => adding(5),
    fanOut: (branches) =>
      running(`fan${branches}`, (flow) =>
        flow
          .then(step("items", () => range(branches)))
          .foreach(increment("branch"), { concurrency: branches })
          .then(step("join", sum)),
      ),
    growth: (steps) =>
      running(
        `growth${steps}`,
        (flow) =>
          flow
            .dountil(
              step("pass", (list) => [...list, piece()]),
              async ({ inputData }) => inputData.length >= steps,
            )
            .then(step("count", (list) => list.length)),
        [],
      ),
    async effect(key, again) {
      const run = await define("effect", (flow) => flow.then(step("act", act))).createRun({ runId: key });
      // The dead process keeps the run until its lease ends.
      for (
        const deadline = Date.now() + 60_000;
        again;
        await new Promise((later) => setTimeout(later, 500))
      ) {
        const failure = await run.restart().then(
          () => {},
          (error) => error,
        );
        if (!failure) return;
        if (Date.now() > deadline) throw failure;
      }
      await run.start({ inputData: key });
    },
    pause: async (key) => (await paused().createRun({ runId: key })).start({ inputData: key }),
    async resumer(key) {
      const run = await paused().createRun({ runId: key });
      return () => run.resume({ step: "approved", resumeData: { yes: true } });
    },
    close: () => storage.close(),
  };
}
