import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { freePort, programsNamed, throwaway } from "./servers.ts";

const program = () => programsNamed("temporal")[0];

export const noTemporal = () =>
  !program() && "Temporal's dev server is not installed: put conda-forge's temporalio-cli on the PATH.";

/** A dev server of its own. A `durable` one keeps its histories on disk, and so can be stopped and started again. */
export async function startTemporal({ durable = false } = {}) {
  if (!program()) throw new Error(noTemporal());
  const server = throwaway();
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const args =
    `server start-dev --headless --ip 127.0.0.1 --port ${port} --log-level error --namespace other`.split(
      " ",
    );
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
