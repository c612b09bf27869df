import { readFileSync } from "node:fs";
import { messageOf } from "../core/error.ts";
import { Settings } from "../graph/settings.ts";

/** Certificates and keys are PEM, as bytes. */
export interface TemporalTls {
  serverRootCACertificate?: Uint8Array;
  clientCertPair?: { crt: Uint8Array; key: Uint8Array };
  serverNameOverride?: string;
}

export interface TemporalOptions {
  /** `HOST:PORT`. Unless set, `TEMPORAL_ADDRESS`, or else where the database's last worker found it. */
  address?: string;
  /** `default` unless set. */
  namespace?: string;
  /** The names of all its task queues start with this; `keelson` unless set. */
  taskQueue?: string;
  /** On with an API key, and otherwise off unless set. */
  tls?: boolean | TemporalTls;
  /** `TEMPORAL_API_KEY` unless set. */
  apiKey?: string;
  /** How many events a history may have before its workflow continues as new; 2,000 unless set. */
  maxHistory?: number;
}

export type CheckedOptions = TemporalOptions &
  Required<Pick<TemporalOptions, "namespace" | "taskQueue" | "maxHistory">>;

const settings: Settings = new Settings("temporal", "invalid_option");

/** `HOST:PORT`, `HOST:PORT/NAMESPACE` or `HOST:PORT/NAMESPACE/QUEUE`. */
function parsed(text: string): TemporalOptions {
  const [address, namespace, taskQueue, ...rest] = text.split("/");
  if (rest.length > 0 || text.includes("://"))
    settings.refuse(`give HOST:PORT[/NAMESPACE[/QUEUE]], not ${JSON.stringify(text)}.`);
  return { address, namespace, taskQueue };
}

export function checked(given: string | TemporalOptions): CheckedOptions {
  const options = typeof given === "string" ? parsed(given) : given;
  settings.only(options, ["address", "namespace", "taskQueue", "tls", "apiKey", "maxHistory"]);
  const { address, namespace = "default", taskQueue = "keelson", tls, apiKey, maxHistory = 2000 } = options;
  if (address !== undefined && !/^[^\s/@]+:\d{1,5}$/.test(address))
    settings.refuse(`the address must be HOST:PORT, as in localhost:7233, not ${JSON.stringify(address)}.`);
  for (const [what, name] of Object.entries({ namespace, taskQueue })) {
    if (typeof name !== "string" || !/^[\w.-]{1,100}$/.test(name))
      settings.refuse(
        `${what} must be 1 to 100 letters, digits, ".", "_" or "-", not ${JSON.stringify(name)}.`,
      );
  }
  if (tls !== undefined && typeof tls !== "boolean")
    settings.only(
      tls,
      ["serverRootCACertificate", "clientCertPair", "serverNameOverride"],
      "the TLS settings",
    );
  if (apiKey !== undefined && typeof apiKey !== "string") settings.refuse("apiKey must be text.");
  if (settings.count(maxHistory, "maxHistory", 30) > 40_000)
    settings.refuse("maxHistory may be at most 40000.");
  return { address, namespace, taskQueue, tls, apiKey, maxHistory };
}

function fileIn(variable: string): Uint8Array | undefined {
  const path = process.env[variable];
  try {
    return path ? readFileSync(path) : undefined;
  } catch (error) {
    return settings.refuse(`${variable} names a file that cannot be read: ${messageOf(error)}`);
  }
}

/** Where to connect, from the options or else the variables that Temporal's own command reads. */
export function accessOf(options: TemporalOptions): Pick<TemporalOptions, "address" | "tls" | "apiKey"> {
  const { env } = process;
  const address = options.address ?? (env.TEMPORAL_ADDRESS || undefined);
  // Credentials go only to an address that their owner gave, never to one that was read from the database.
  if (address === undefined) return {};
  const apiKey = options.apiKey ?? (env.TEMPORAL_API_KEY || undefined);
  if (options.tls !== undefined) return { address, apiKey, tls: options.tls };
  const [crt, key] = [fileIn("TEMPORAL_TLS_CLIENT_CERT_PATH"), fileIn("TEMPORAL_TLS_CLIENT_KEY_PATH")];
  if (!crt !== !key)
    settings.refuse("TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH go together.");
  const serverRootCACertificate = fileIn("TEMPORAL_TLS_SERVER_CA_CERT_PATH");
  const serverNameOverride = env.TEMPORAL_TLS_SERVER_NAME || undefined;
  const secure =
    crt || serverRootCACertificate || serverNameOverride || apiKey || env.TEMPORAL_TLS === "true";
  const clientCertPair = crt && key && { crt, key };
  return {
    address,
    apiKey,
    tls: secure ? { clientCertPair, serverRootCACertificate, serverNameOverride } : false,
  };
}
