import { resolve } from "node:path";
import { Desk } from "./agent/models/desk.ts";
import { Settings } from "./graph/settings.ts";
import type { Mailbox } from "./mailboxes/mailbox.ts";
import { officeOf } from "./mailboxes/office.ts";
import type { Machine } from "./ports/machine.ts";
import { Catalog } from "./runtime/catalog.ts";
import type { HostOptions, Runtime } from "./runtime/options.ts";
import { SqlHost } from "./runtime/sql-host.ts";
import { THIS_MACHINE } from "./runtime/this-machine.ts";
import { IN_MEMORY } from "./stores/sqlite/open.ts";
import { SqliteStore } from "./stores/sqlite/store.ts";
import { Secrets } from "./values/secrets.ts";

export const DEFAULT_DATABASE = ".keelson/keelson.db";

export interface RuntimeOptions extends HostOptions {
  /** The mailboxes that it can submit to and, after `work()`, serves. */
  mailboxes?: Readonly<Record<string, Mailbox>>;
}

/** Gives the export of `keelson.config.ts` its type. */
export function defineConfig(options: RuntimeOptions): RuntimeOptions {
  return options;
}

/** Opens a database, and carries on the unfinished runs of the workflows given. */
export function createRuntime(options: RuntimeOptions = {}): Promise<Runtime> {
  return openRuntime(options, THIS_MACHINE);
}

export async function openRuntime(options: RuntimeOptions, machine: Machine): Promise<Runtime> {
  const settings = new Settings("createRuntime", "invalid_option");
  settings.only(options, [
    "db",
    "workflows",
    "mailboxes",
    "model",
    "secrets",
    "services",
    "lease",
    "sync",
    "adopt",
    "onEvent",
    "onError",
  ]);
  const { db = DEFAULT_DATABASE, workflows = [], sync = "visible" } = options;
  if (typeof db !== "string" || db === "") settings.refuse("db must be the path of a SQLite file.");
  if (/^[a-z][a-z0-9+]+:\/\//i.test(db))
    settings.refuse("db must be the path of a SQLite file. This version takes no database URLs.");
  if (sync !== "visible" && sync !== "all") settings.refuse('sync must be "visible" or "all".');
  if (!Array.isArray(workflows)) settings.refuse("workflows must be a list.");
  const leaseMs = settings.count(
    settings.duration(options.lease ?? "15s", "lease"),
    "lease, in milliseconds,",
    100,
  );

  const catalog = new Catalog();
  for (const workflow of workflows) catalog.declare(workflow);
  const office = officeOf(options.mailboxes ?? {}, catalog);
  const secrets = new Secrets(options.secrets);
  const models = await Desk.open(options.model, secrets);
  const store = await SqliteStore.open(db === IN_MEMORY ? db : resolve(db), machine.now);
  return SqlHost.open(store, { ...options, machine, catalog, secrets, leaseMs, models, office });
}
