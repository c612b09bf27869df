import { Desk } from "./agent/models/desk.ts";
import { Settings } from "./graph/settings.ts";
import type { Mailbox } from "./mailboxes/mailbox.ts";
import { officeOf } from "./mailboxes/office.ts";
import { Catalog } from "./runtime/catalog.ts";
import type { HostOptions, Runtime } from "./runtime/options.ts";
import type { RemoteHost } from "./runtime/remote.ts";
import { SqlHost } from "./runtime/sql-host.ts";
import { THIS_MACHINE } from "./runtime/this-machine.ts";
import { openStore } from "./stores/open.ts";
import { S3Bucket } from "./stores/s3/bucket.ts";
import type { TelemetryOptions } from "./telemetry/options.ts";
import { Secrets } from "./values/secrets.ts";

export const DEFAULT_DATABASE = ".keelson/keelson.db";
const LEAST_BARE_RETENTION_MS = 3_600_000;

export interface RuntimeOptions extends HostOptions {
  /** The mailboxes that it can submit to and, after `work()`, serves. */
  mailboxes?: Readonly<Record<string, Mailbox>>;
  /** Writes OpenTelemetry spans for the runs that it works on. */
  telemetry?: boolean | TelemetryOptions;
}

/** Gives the export of `keelson.config.ts` its type. */
export function defineConfig(options: RuntimeOptions): RuntimeOptions {
  return options;
}

/** Opens a database, and carries on the unfinished runs of the workflows given. */
export async function createRuntime(options: RuntimeOptions = {}): Promise<Runtime> {
  const settings = new Settings("createRuntime", "invalid_option");
  settings.only(options, [
    "db",
    "artifacts",
    "host",
    "workflows",
    "mailboxes",
    "model",
    "secrets",
    "services",
    "lease",
    "sync",
    "retention",
    "adopt",
    "telemetry",
    "onEvent",
    "onError",
  ]);
  const { db = DEFAULT_DATABASE, workflows = [], sync = "visible" } = options;
  if (sync !== "visible" && sync !== "all") settings.refuse('sync must be "visible" or "all".');
  if (!Array.isArray(workflows)) settings.refuse("workflows must be a list.");
  const leaseMs = settings.count(
    settings.duration(options.lease ?? "15s", "lease"),
    "lease, in milliseconds,",
    100,
  );

  const retentionMs = settings.duration(options.retention, "retention");
  // Days or seconds that are read as milliseconds would remove every finished run.
  if (typeof options.retention === "number" && options.retention < LEAST_BARE_RETENTION_MS)
    settings.refuse(`a retention of ${options.retention} is in milliseconds. Give it a unit, as in "30d".`);
  const { host } = options;
  if (host !== undefined && typeof Object(host).connect !== "function")
    settings.refuse('host must be made by temporal() from "keelson/temporal".');
  const hostFor = async (name: string): Promise<RemoteHost> =>
    host ?? (await import("./temporal/host.ts")).hostNamed(name);

  const catalog = new Catalog(host?.name);
  for (const workflow of workflows) catalog.declare(workflow);
  const office = officeOf(options.mailboxes ?? {}, catalog);
  const secrets = new Secrets(options.secrets);
  const models = await Desk.open(options.model, secrets);
  const bucket = new S3Bucket(options.artifacts);
  await bucket.check();
  const tracing = options.telemetry ? await import("./telemetry/telemetry.ts") : undefined;
  const traced = options.telemetry && tracing?.checkTelemetry(options.telemetry);
  const store = await openStore(db, THIS_MACHINE.now);
  const timed = store.now ? { ...THIS_MACHINE, now: store.now.bind(store) } : THIS_MACHINE;
  return SqlHost.open(store, {
    ...options,
    machine: timed,
    catalog,
    secrets,
    leaseMs,
    models,
    office,
    bucket,
    retentionMs,
    openFile: openStore,
    hostFor,
    observe:
      tracing && traced
        ? (runtime, report) => new tracing.Telemetry(traced, runtime, store.memory, report)
        : undefined,
  });
}
