import { existsSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Client, Connection } from "@temporalio/client";
import { act, arrive } from "../deeds.js";

async function startWorker({ address, taskQueue, bundle: codePath }) {
  const { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } = await import(
    "@temporalio/worker"
  );
  const logger = new DefaultLogger("ERROR");
  Runtime.install({ logger });
  // Bundled once, ahead of what is measured, as its manual advises.
  if (!existsSync(codePath)) {
    const workflowsPath = fileURLToPath(new URL("temporal-workflows.js", import.meta.url));
    writeFileSync(codePath, (await bundleWorkflowCode({ workflowsPath, logger })).code);
  }
  const activities = Object.fromEntries(
    Object.entries({ act, arrive, increment: (count) => count + 1 }).map(([name, run]) => [
      name,
      async (given) => run(given),
    ]),
  );
  const connection = await NativeConnection.connect({ address });
  const worker = await Worker.create({ connection, taskQueue, workflowBundle: { codePath }, activities });
  const ended = worker.run();
  return async () => {
    worker.shutdown();
    await ended;
  };
}

export async function open(place, { queues, answersOnly }) {
  const stop = queues || answersOnly ? undefined : await startWorker(place);
  const { workflow } = new Client({ connection: await Connection.connect({ address: place.address }) });
  const { taskQueue } = place;
  const start = (name, args, key = crypto.randomUUID()) =>
    workflow.start(name, { taskQueue, workflowId: taskQueue + key, args });
  const run = async (...given) => (await start(...given)).result();
  const handle = (key) => workflow.getHandle(taskQueue + key);
  return {
    chain: (steps) => () => run("adding", [steps]),
    five: () => (first) => run("adding", [5, first]),
    fanOut: (branches) => () => run("fan", [branches]),
    effect: (key, again) => (again ? handle(key).result() : run("effect", [key], key)),
    pause: (key) => start("paused", [key], key),
    resumer: async (key) => async () => {
      await handle(key).signal("approval");
      await handle(key).result();
    },
    submit: (sentAt) => start("probe", [sentAt]),
    serve: () => {},
    close: async () => stop?.(),
  };
}
