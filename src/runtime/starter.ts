import { KeelsonError } from "../core/error.ts";
import type { Fork } from "../core/events.ts";
import type { Ref } from "../core/ref.ts";
import { parse } from "../graph/schema.ts";
import { Settings } from "../graph/settings.ts";
import { tenantOf } from "../graph/stored-name.ts";
import type { ForkOptions } from "../ports/host.ts";
import type { RunIdentity, Store } from "../ports/store.ts";
import { digestOf } from "../values/digest.ts";
import type { Secrets } from "../values/secrets.ts";
import type { Blob } from "../values/vault.ts";
import type { Catalog, Served } from "./catalog.ts";
import type { Helm } from "./driver.ts";
import { prepareFork } from "./fork.ts";
import type { RunOptions } from "./options.ts";
import { Replica } from "./replica.ts";
import type { Runs } from "./runs.ts";
import type { Worker } from "./worker.ts";

const MAX_KEY_LENGTH = 1024;

/** A run's id, and its driver if it is new. */
export interface Begun {
  id: string;
  driver?: Helm;
}

/** A key or the like, as it is stored. */
export function keyOf(
  key: string | undefined,
  settings: Settings,
  secrets: Secrets,
  what = "a key",
): string | undefined {
  if (key === undefined) return undefined;
  if (typeof key !== "string" || !key || key.length > MAX_KEY_LENGTH)
    settings.refuse(`${what} is text of 1 to ${MAX_KEY_LENGTH} characters.`);
  return secrets.redact(key);
}

/** The run that a key names. It is an error if that run has another input. */
export async function runWithKey(
  store: Store,
  {
    workflow,
    tenant = "",
    key,
    inputDigest,
  }: Pick<RunIdentity, "workflow" | "tenant" | "key" | "inputDigest">,
): Promise<string | undefined> {
  const [existing] = key === undefined ? [] : await store.list({ workflow, tenant, key });
  if (!existing || existing.inputDigest === inputDigest) return existing?.id;
  const message = `The key ${JSON.stringify(key)} belongs to ${existing.id}, which has another input. Use a new key, or the same input.`;
  throw new KeelsonError("key_conflict", message, { details: { run: existing.id } });
}

/** Creates runs. */
export class Starter {
  readonly #runs: Runs;
  readonly #catalog: Catalog;
  readonly #worker: Worker;

  constructor(runs: Runs, catalog: Catalog, worker: Worker) {
    this.#runs = runs;
    this.#catalog = catalog;
    this.#worker = worker;
  }

  /** Finds the run that a key names, or creates one. With `sync`, it is on disk when this resolves. */
  async begin(served: Served, input: unknown, options: RunOptions, sync: boolean): Promise<Begun> {
    const { vault, store } = this.#runs;
    const settings = new Settings(`The run of "${served.name}"`, "invalid_option");
    settings.only(options, ["key", "origin", "correlation", "tenant"]);
    const tenant = tenantOf(options.tenant, settings, vault.secrets);
    const key = keyOf(options.key, settings, vault.secrets);
    const correlation = keyOf(options.correlation, settings, vault.secrets, "a correlation id");
    const inputDigest = key && digestOf(input, { name: "input" });
    for (;;) {
      this.#worker.assertOpen();
      const id = await runWithKey(store, { workflow: served.name, tenant, key, inputDigest });
      if (id !== undefined) return { id };
      const parsed = await parse(
        served.code[0]?.[0]?.schema,
        input,
        "invalid_input",
        `The input of "${served.name}"`,
      );
      const { ref, blobs } = await vault.packInput(parsed);
      const begun = await this.#create(
        served,
        { tenant, key, inputDigest, correlation, origin: options.origin },
        { input: ref, blobs },
        // Whoever knows the key can be told that the run exists, so it must.
        sync || key !== undefined,
      );
      if (begun) return begun;
    }
  }

  async fork(id: string, options: ForkOptions): Promise<string> {
    new Settings("fork", "invalid_option").only(options, ["from", "repeatEffects", "origin"]);
    if (String(id).includes("/"))
      throw new KeelsonError("invalid_option", `Only a whole run can be forked, and ${id} is a nested one.`);
    const record = await this.#runs.record(id);
    const served = this.#catalog.named(record.workflow);
    if (!served) {
      throw new KeelsonError(
        "workflow_missing",
        `A fork needs the workflow "${record.workflow}". Pass it in createRuntime({ workflows }).`,
      );
    }
    const start = await prepareFork(this.#runs, record, served.plan, options);
    for (;;) {
      const begun = await this.#create(
        served,
        { tenant: record.tenant, origin: options.origin ?? record.origin },
        start,
        true,
      );
      if (begun) return begun.id;
    }
  }

  /** Nothing if another run took the key first. */
  async #create(
    served: Served,
    { origin, ...keyed }: Pick<RunIdentity, "tenant" | "key" | "inputDigest" | "correlation" | "origin">,
    { input, fork, blobs }: { input: Ref; fork?: Fork; blobs: Blob[] },
    sync: boolean,
  ): Promise<Begun | undefined> {
    this.#worker.assertOpen();
    const { name: workflow, shape, planBlob } = served;
    const identity: RunIdentity = {
      id: this.#runs.machine.newRunId(),
      workflow,
      ...keyed,
      plan: planBlob.hash,
      shape,
      createdAt: this.#runs.machine.now(),
    };
    identity.origin = origin && this.#runs.vault.secrets.redact(origin);
    const driver = this.#worker.drive(new Replica(identity, served.plan), served);
    const submission = {
      input: { type: "begin", input, fork },
      blobs: served.planStored ? blobs : [...blobs, planBlob],
      // Later runs will count on the plan being there.
      ahead: !served.planStored,
      sync,
    } as const;
    const refusal = await this.#worker.heeding(
      driver,
      new Promise((settled) => driver.submit({ ...submission, settled })),
    );
    if (!refusal) {
      served.planStored = true;
      return { id: identity.id, driver };
    }
    const parting = await driver.parted;
    if (parting.reason === "failed") throw parting.error;
    return undefined;
  }
}
