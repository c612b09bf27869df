import { randomBytes } from "node:crypto";
import { KeelsonError, messageOf } from "../core/error.ts";
import type { Ledger } from "../ports/ledger.ts";
import { accessOf, type CheckedOptions } from "./options.ts";
import { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime } from "./sdk.ts";

/** What the database keeps of a host, so that any process with the database can reach its runs. */
interface Whereabouts {
  address: string;
  tls: boolean;
  /** It ends in a random word, so that the workers of two databases never take each other's tasks. */
  queue: string;
}

export interface Connected extends Whereabouts {
  connection: NativeConnection;
}

/** The SDK's default would log every step, and take over the process's signals. */
export function installRuntime(): void {
  try {
    const filter = makeTelemetryFilterString({ core: "ERROR", other: "ERROR" });
    const logger = new DefaultLogger("ERROR");
    Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging: { filter, forward: {} } } });
  } catch (error) {
    // The program may have installed its own.
    if (Object(error).name !== "IllegalStateError") throw error;
  }
}

async function open(
  address: string,
  options: CheckedOptions,
  tls: CheckedOptions["tls"],
  apiKey?: string,
): Promise<NativeConnection> {
  const { namespace } = options;
  let connection: NativeConnection | undefined;
  try {
    installRuntime();
    connection = await NativeConnection.connect({ address, tls, apiKey });
    await connection.workflowService.describeNamespace({ namespace });
    return connection;
  } catch (cause) {
    const remedy = connection
      ? `Temporal at ${address} does not give access to the namespace "${namespace}"`
      : `Cannot reach Temporal at ${address}. Check that it is running, or give its address with --temporal or TEMPORAL_ADDRESS`;
    await connection?.close();
    throw new KeelsonError("host_unavailable", `${remedy}: ${messageOf(cause)}`, { cause });
  }
}

/** Connects to the host of this name, and records where it was found. */
export async function connect(ledger: Ledger, name: string, options: CheckedOptions): Promise<Connected> {
  const book = `host ${name}`;
  const read = async (): Promise<[number, Whereabouts | undefined]> => {
    const page = await ledger.page(book);
    return [page?.version ?? 0, page && JSON.parse(page.text)];
  };
  const [, last] = await read();
  const { address = last?.address, tls = last?.tls, apiKey } = accessOf(options);
  if (address === undefined)
    throw new KeelsonError(
      "invalid_option",
      "Temporal's address is not known. Give it, or set TEMPORAL_ADDRESS.",
    );
  const connection = await open(address, options, tls, apiKey);
  try {
    for (;;) {
      const [version, known] = await read();
      const queue = known?.queue ?? `${options.taskQueue}.${randomBytes(4).toString("hex")}`;
      const found: Whereabouts = { address, tls: Boolean(tls), queue };
      const page = { version: version + 1, text: JSON.stringify(found) };
      if (page.text === JSON.stringify(known) || (await ledger.turnPage(book, page, { keep: 1, sync: true })))
        return { ...found, connection };
    }
  } catch (error) {
    await connection.close();
    throw error;
  }
}
