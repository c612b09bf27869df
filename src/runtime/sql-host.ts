import { setTimeout as sleep } from "node:timers/promises";
import { KeelsonError, messageOf } from "../core/error.ts";
import type { Event, Resolution } from "../core/events.ts";
import { hasEnded, type Status } from "../core/ref.ts";
import { shapeDifference } from "../core/shape.ts";
import type { Workflow } from "../graph/program.ts";
import { parse } from "../graph/schema.ts";
import { type Duration, Settings } from "../graph/settings.ts";
import type { Answered, RunResult, RunSummary, Signed, TraceEvent } from "../ports/host.ts";
import type { Ledger } from "../ports/ledger.ts";
import type { Model } from "../ports/model.ts";
import type { RunRecord, Store } from "../ports/store.ts";
import { type Artifact, type ByteRange, readArtifact } from "../values/artifact.ts";
import { digestOf } from "../values/digest.ts";
import type { Secrets } from "../values/secrets.ts";
import { Vault } from "../values/vault.ts";
import { Answers } from "./answers.ts";
import type { Catalog, Served } from "./catalog.ts";
import type { Driver } from "./driver.ts";
import { isAttended, newRunId } from "./identity.ts";
import type { RunOptions, Runtime, RuntimeOptions } from "./options.ts";
import { Replica } from "./replica.ts";
import { Runs, splitId } from "./runs.ts";
import { resultOf, show, summaryOf, trace } from "./views.ts";
import { Worker } from "./worker.ts";

/** How often a caller looks at a run that another worker is driving. */
const WAIT_MS = 50;
const MAX_KEY_LENGTH = 1024;

export interface HostSettings
  extends Pick<RuntimeOptions, "services" | "sync" | "adopt" | "onEvent" | "onError"> {
  catalog: Catalog;
  secrets: Secrets;
  leaseMs: number;
  model?: Model;
}

/** The host for SQL stores: any number of these, in any number of processes, may share one database. */
export class SqlHost implements Runtime {
  readonly #store: Store;
  readonly #catalog: Catalog;
  readonly #runs: Runs;
  readonly #answers: Answers;
  readonly #worker: Worker;
  #closing?: Promise<void>;

  private constructor(store: Store & Ledger, settings: HostSettings) {
    const { catalog, secrets, leaseMs, model, services = {}, adopt = true, onEvent } = settings;
    const report =
      settings.onError ?? ((error: unknown): void => process.emitWarning(messageOf(error), "KeelsonWarning"));
    const vault = new Vault((hash) => store.blob(hash), secrets);
    const announce = (run: string, seq: number, at: number, events: Event[]): void => {
      for (const event of onEvent ? events : []) {
        try {
          // A copy, since the state holds parts of the event itself.
          onEvent?.({ run: run + event.scope, seq, at, ...structuredClone(event) });
        } catch (error) {
          report(error);
        }
      }
    };
    this.#store = store;
    this.#catalog = catalog;
    this.#runs = new Runs(store, vault, announce);
    this.#answers = new Answers(this.#runs, catalog);
    const syncAll = settings.sync === "all";
    this.#worker = new Worker(
      store,
      this.#runs,
      catalog,
      { vault, services, model },
      { leaseMs, syncAll, adopt, report },
    );
  }

  /** Resolves once it has taken up the runs that were left unfinished. */
  static async open(store: Store & Ledger, settings: HostSettings): Promise<SqlHost> {
    const host = new SqlHost(store, settings);
    await host.#worker.poll();
    return host;
  }

  async run<Input, Output>(
    workflow: Workflow<Input, Output>,
    input: Input,
    options: RunOptions = {},
  ): Promise<RunResult<Output>> {
    const served = this.#catalog.add(workflow);
    const { id, driver } = await this.#begin(served, input, options, false);
    return (await this.#carryOn(id, served, driver)) as RunResult<Output>;
  }

  async start<Input>(workflow: Workflow<Input>, input: Input, options: RunOptions = {}): Promise<string> {
    return (await this.#begin(this.#catalog.add(workflow), input, options, true)).id;
  }

  async resume(id: string): Promise<RunResult> {
    const { run, path } = splitId(id);
    if (path !== "") await this.show(id);
    const result = await this.#carryOn(run);
    return path === "" ? result : this.show(id);
  }

  show(id: string): Promise<RunResult> {
    return show(this.#runs, id);
  }

  trace(id: string): AsyncIterable<TraceEvent> {
    return trace(this.#runs, id);
  }

  async summary(id: string): Promise<RunSummary> {
    return summaryOf(await this.#runs.record(splitId(id).run));
  }

  async list({
    status,
    workflow,
    limit = 50,
  }: {
    status?: Status;
    workflow?: string;
    limit?: number;
  } = {}): Promise<RunSummary[]> {
    return (await this.#store.list({ status, workflow, limit })).map(summaryOf);
  }

  read(artifact: Artifact, range?: ByteRange): Promise<Buffer> {
    return readArtifact(this.#runs.vault, artifact, range);
  }

  async approve(id: string, answer: Signed & { digest: string }): Promise<Answered> {
    if (typeof answer?.digest !== "string") {
      throw new KeelsonError(
        "invalid_option",
        "An approval must name the digest of the payload that was reviewed.",
      );
    }
    return this.#heard(this.#answers.give(id, { type: "approve", digest: answer.digest }, answer));
  }

  deny(id: string, answer: Signed & { digest?: string } = {}): Promise<Answered> {
    return this.#heard(this.#answers.give(id, { type: "deny", digest: answer.digest }, answer));
  }

  revise(id: string, answer: Signed & { value: unknown; digest?: string }): Promise<Answered> {
    return this.#heard(this.#answers.revise(id, answer));
  }

  async resolve(
    id: string,
    answer: Signed & { resolution: Resolution; receipt?: unknown },
  ): Promise<Answered> {
    const { resolution, receipt } = answer ?? {};
    if (!["happened", "absent", "abandon"].includes(resolution)) {
      throw new KeelsonError("invalid_option", 'A resolution is "happened", "absent" or "abandon".');
    }
    const packed = receipt === undefined ? undefined : this.#runs.vault.pack(receipt, "receipt", "redact");
    return this.#heard(
      this.#answers.give(id, { type: "resolve", resolution, value: packed?.ref }, answer, packed?.blobs),
    );
  }

  cancel(id: string, answer: Signed = {}): Promise<Answered> {
    return this.#heard(this.#answers.give(id, { type: "cancel" }, answer));
  }

  async close({ grace = "5s" }: { grace?: Duration } = {}): Promise<void> {
    const graceMs = new Settings("close", "invalid_option").duration(grace, "grace") ?? 0;
    this.#closing ??= this.#worker.close(graceMs).finally(() => this.#store.close());
    return this.#closing;
  }

  async #heard(answered: Promise<Answered>): Promise<Answered> {
    const answer = await answered;
    await this.#worker.poll();
    return answer;
  }

  /** Finds the run that a key names, or creates one. */
  async #begin(
    served: Served,
    input: unknown,
    options: RunOptions,
    sync: boolean,
  ): Promise<{ id: string; driver?: Driver }> {
    const { vault } = this.#runs;
    const settings = new Settings(`The run of "${served.name}"`, "invalid_option");
    settings.only(options, ["key", "origin"]);
    if (
      options.key !== undefined &&
      (typeof options.key !== "string" || !options.key || options.key.length > MAX_KEY_LENGTH)
    ) {
      settings.refuse(`a key is text of 1 to ${MAX_KEY_LENGTH} characters.`);
    }
    const key = options.key && vault.secrets.redact(options.key);
    const inputDigest = key && digestOf(input, { name: "input" });
    for (;;) {
      this.#worker.assertOpen();
      const [existing] = key === undefined ? [] : await this.#store.list({ workflow: served.name, key });
      if (existing && existing.inputDigest === inputDigest) return { id: existing.id };
      if (existing) {
        const message = `The key ${JSON.stringify(key)} belongs to ${existing.id}, which has another input. Use a new key, or the same input.`;
        throw new KeelsonError("key_conflict", message, { details: { run: existing.id } });
      }

      const parsed = await parse(
        served.code[0]?.[0]?.schema,
        input,
        "invalid_input",
        `The input of "${served.name}"`,
      );
      const { ref, blobs } = vault.pack(parsed, "input");
      if (!served.planStored) blobs.push(served.planBlob);
      const { name: workflow, shape, planBlob } = served;
      const origin = options.origin && vault.secrets.redact(options.origin);
      const identity = {
        id: newRunId(),
        workflow,
        key,
        inputDigest,
        plan: planBlob.hash,
        shape,
        origin,
        createdAt: Date.now(),
      };
      this.#worker.assertOpen();
      const driver = this.#worker.drive(new Replica(identity, served.plan), served);
      const refusal = await this.#worker.heeding(
        driver,
        new Promise((settled) =>
          driver.submit({ input: { type: "begin", input: ref }, blobs, sync, settled }),
        ),
      );
      if (!refusal) {
        served.planStored = true;
        return { id: identity.id, driver };
      }
      const parting = await driver.parted;
      if (parting.reason === "failed") throw parting.error;
    }
  }

  /** Drives a run, or watches whoever does, until it ends or needs a person. */
  async #carryOn(id: string, preferred?: Served, begun?: Driver): Promise<RunResult> {
    let driver = begun;
    // The first claim is made even if nothing is due, so that unknown effects are looked up once more.
    let early = !begun;
    for (;;) {
      if (driver) {
        const parting = await this.#worker.heeding(driver, driver.parted);
        if (parting.reason === "failed") throw parting.error;
        if (parting.reason === "released" && parting.replica.state.ending)
          return resultOf(this.#runs.vault, parting.replica);
      }
      this.#worker.assertOpen();
      const record = await this.#runs.record(id);
      if (hasEnded(record.status)) return this.show(id);
      const served = preferred?.shape === record.shape ? preferred : this.#catalog.withShape(record.shape);
      driver = served && (await this.#worker.take(id, served, early));
      early = false;
      if (driver) continue;

      const attended = isAttended(record);
      if (!served && !attended) return this.#strand(record);
      if (record.status === "waiting" && !attended) {
        const result = await this.show(id);
        if (result.status !== "running" && result.status !== "queued") return result;
      }
      await sleep(WAIT_MS);
    }
  }

  /** Leaves a run that this worker has no code for, saying why in its journal if the code has changed. */
  async #strand(record: RunRecord): Promise<RunResult> {
    const present = this.#catalog.named(record.workflow);
    if (present) {
      const difference = shapeDifference(await this.#runs.plan(record.plan), present.plan);
      await this.#runs.amend(record.id, [{ type: "strand", difference }]);
    } else if (record.status !== "waiting") {
      const message = `${record.id} needs the workflow "${record.workflow}". Pass it in createRuntime({ workflows }).`;
      throw new KeelsonError("workflow_missing", message);
    }
    return this.show(record.id);
  }
}
