import { DBOS, DBOSClient } from "@dbos-inc/dbos-sdk";
import { act, arrive, piece, range, sum } from "../deeds.js";

const step = (run) => DBOS.runStep(async () => run(), { name: "step" });
const define = (name, run) => DBOS.registerWorkflow(run, { name });

const adding = define("adding", async (steps, start = 0) => {
  let count = start;
  for (const _ of range(steps)) count = await step(() => count + 1);
  return count;
});
const fan = define("fan", async (branches) =>
  sum(
    (await Promise.allSettled(range(branches).map((item) => step(() => item + 1)))).map(({ value }) => value),
  ),
);
const growth = define("growth", async (steps) => {
  const list = [];
  for (const _ of range(steps)) list.push(await step(piece));
  return list.length;
});
const effect = define("effect", (key) => step(() => act(key)));
const paused = define("paused", async (key) => {
  await DBOS.recv("approval", 600);
  return step(() => act(key));
});
define("probe", (sentAt) => step(() => arrive(sentAt)));

export async function open({ url: systemDatabaseUrl }, { queues, answersOnly }) {
  if (queues || answersOnly) {
    const client = await DBOSClient.create({ systemDatabaseUrl, applicationName: "bench" });
    return {
      submit: (sentAt) =>
        client.enqueue({ workflowName: "probe", queueName: "probes", appVersion: "1" }, sentAt),
      resumer: async (key) => async () => {
        await client.send(key, true, "approval");
        await client.retrieveWorkflow(key).getResult({ pollingIntervalMs: 20 });
      },
      close: () => client.destroy(),
    };
  }
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl,
    applicationVersion: "1",
    logLevel: "error",
    runAdminServer: false,
  });
  await DBOS.launch();
  return {
    chain: (steps) => () => adding(steps),
    five: () => (start) => adding(5, start),
    fanOut: (branches) => () => fan(branches),
    growth: (steps) => () => growth(steps),
    effect: async (key) => (await DBOS.startWorkflow(effect, { workflowID: key })(key)).getResult(),
    pause: (key) => DBOS.startWorkflow(paused, { workflowID: key })(key),
    // Its default is a second.
    serve: () => DBOS.registerQueue("probes", { minPollingIntervalMs: 10 }),
    close: () => DBOS.shutdown(),
  };
}
