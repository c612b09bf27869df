import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Client, Connection } from "@temporalio/client";
import { freePort, programsNamed, throwaway } from "./servers.ts";

const program = () => programsNamed("temporal")[0];

export const noTemporal = () =>
  !program() && "Temporal's dev server is not installed: put conda-forge's temporalio-cli on the PATH.";

/** A dev server of its own. A `durable` one keeps its histories on disk, and so can be stopped and started again. */
export async function startTemporal({ durable = false, eager = true } = {}) {
  if (!program()) throw new Error(noTemporal());
  const server = throwaway();
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const args = `server start-dev --headless --ip 127.0.0.1 --port ${port} --log-level error`.split(" ");
  // By default a shard looks for new tasks 20 times a second, which makes each activity take a tenth of a second.
  if (eager) args.push("--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000");
  if (durable)
    args.push(
      "--db-filename",
      "temporal.db",
      "--sqlite-pragma",
      "journal_mode=WAL",
      "--sqlite-pragma",
      "synchronous=NORMAL",
    );
  const ask = ["operator", "namespace", "describe", "--namespace", "default", "--address", address];
  const start = () => server.start(program(), args, () => promisify(execFile)(program(), ask));
  await start();
  return { address, start, stop: server.stop, remove: server.remove, log: server.log };
}

let shared = null;

/** One server for all the tests of this process that do not disturb it. */
export function sharedTemporal() {
  shared ??= startTemporal();
  return shared;
}

/** Gives `use` a client of Temporal's own, which sees payloads as the server keeps them. */
export async function withClient(address, use) {
  const connection = await Connection.connect({ address });
  return use(new Client({ connection })).finally(() => connection.close());
}

/** The history of each execution that a run has had, first to last, as far back as they continue one another. */
export function historiesOf(address, run) {
  return withClient(address, async ({ workflow }) => {
    const histories = [];
    for (let execution: string | undefined; execution !== ""; ) {
      histories.unshift(await workflow.getHandle(run, execution).fetchHistory());
      execution =
        histories[0].events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId ?? "";
    }
    return histories;
  });
}

function* payloadsIn(value) {
  if (value?.data instanceof Uint8Array) yield Buffer.from(value.data);
  else if (typeof value === "object" && value && !(value instanceof Uint8Array))
    for (const part of Object.values(value)) yield* payloadsIn(part);
}

/** What histories hold, for holding against Temporal's limits. */
export function measure(histories) {
  const events = histories.flatMap((history) => history.events);
  const payloads = [...payloadsIn(events)];
  const scheduled = events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
  const ends = ["Completed", "Failed", "TimedOut", "Canceled"].map(
    (end) => `activityTask${end}EventAttributes`,
  );
  let [pending, mostPending] = [0, 0];
  for (const event of events) {
    if (event.workflowExecutionStartedEventAttributes) pending = 0;
    if (event.activityTaskScheduledEventAttributes) mostPending = Math.max(mostPending, ++pending);
    if (ends.some((end) => event[end])) pending--;
  }
  return {
    payloads,
    errands: scheduled.filter(({ activityType }) => activityType.name === "attend"),
    figures: {
      executions: histories.length,
      activities: scheduled.length,
      mostPending,
      longestHistory: Math.max(...histories.map((history) => history.events.length)),
      largestPayload: payloads.reduce((most, { length }) => Math.max(most, length), 0),
    },
  };
}
