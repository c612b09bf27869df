import { KeelsonError, messageOf } from "../core/error.ts";
import type { Resolution } from "../core/events.ts";
import type { Plan } from "../core/plan.ts";
import { hasEnded, type Ref } from "../core/ref.ts";
import { shapeDifference } from "../core/shape.ts";
import type { Environment, ModelDesk } from "../executor/assignment.ts";
import { MemorySpace } from "../executor/memory.ts";
import { tenantOf } from "../executor/names.ts";
import { copyValue } from "../executor/resolve.ts";
import { sleep } from "../executor/sleep.ts";
import type { Memory, TenantOption } from "../graph/memory.ts";
import type { Workflow } from "../graph/program.ts";
import { type Duration, Settings } from "../graph/settings.ts";
import { assertInvariants } from "../graph/vocabulary.ts";
import type {
  Answered,
  ForkOptions,
  ListFilter,
  Raise,
  RunResult,
  RunSummary,
  SignalOptions,
  Signed,
  StreamItem,
  StreamOptions,
  TraceEvent,
  UsageReport,
  Verification,
} from "../ports/host.ts";
import type { Ledger } from "../ports/ledger.ts";
import type { Machine } from "../ports/machine.ts";
import type { Notes, NotesChange, Submitted } from "../ports/post.ts";
import type { Entry, RunRecord, Store } from "../ports/store.ts";
import type { MailboxSummary, TaskReceipts } from "../ports/task.ts";
import { type Artifact, type ByteRange, readArtifact } from "../values/artifact.ts";
import { splitId } from "../values/run-id.ts";
import type { Secrets } from "../values/secrets.ts";
import { Vault } from "../values/vault.ts";
import type { Invariants } from "../verify/invariants.ts";
import { Answers } from "./answers.ts";
import type { Catalog, Served } from "./catalog.ts";
import type { Driver } from "./driver.ts";
import { eventsIn } from "./journal.ts";
import type { HostOptions, RunOptions, Runtime, SubmitOptions, WorkOptions } from "./options.ts";
import { type Office, PostOffice } from "./post-office.ts";
import { Runs } from "./runs.ts";
import { sendSignal } from "./signals.ts";
import { Starter } from "./starter.ts";
import { stream } from "./stream.ts";
import { explainUsage } from "./usage.ts";
import { resultOf, show, summaryOf, trace } from "./views.ts";
import { Worker } from "./worker.ts";

/** How often a caller looks at a run that another worker is driving. */
const WAIT_MS = 50;

export interface HostSettings
  extends Pick<HostOptions, "services" | "sync" | "adopt" | "onEvent" | "onError"> {
  machine: Machine;
  catalog: Catalog;
  secrets: Secrets;
  leaseMs: number;
  models: ModelDesk;
  office?: Office;
}

/** The host for SQL stores: any number of these, in any number of processes, may share one database. */
export class SqlHost implements Runtime {
  readonly #store: Store;
  readonly #catalog: Catalog;
  readonly #runs: Runs;
  readonly #answers: Answers;
  readonly #worker: Worker;
  readonly #starter: Starter;
  readonly #post: PostOffice;
  readonly #office?: Office;
  readonly #report: (error: unknown) => void;
  readonly #pool: Environment["pool"] = new Map();
  #closing?: Promise<void>;

  private constructor(store: Store & Ledger, settings: HostSettings) {
    const { machine, catalog, secrets, leaseMs, models, services = {}, adopt = true, onEvent } = settings;
    const report =
      settings.onError ?? ((error: unknown): void => process.emitWarning(messageOf(error), "KeelsonWarning"));
    const vault = new Vault((hash) => store.blob(hash), secrets);
    const announce = (run: string, entry: Entry): void => {
      for (const event of onEvent ? eventsIn(run, entry) : []) {
        try {
          onEvent?.(event);
        } catch (error) {
          report(error);
        }
      }
    };
    this.#store = store;
    this.#catalog = catalog;
    this.#runs = new Runs(store, vault, machine, announce);
    this.#answers = new Answers(this.#runs, catalog);
    this.#post = new PostOffice(this.#runs, settings.office);
    this.#office = settings.office;
    this.#report = report;
    const syncAll = settings.sync === "all";
    this.#worker = new Worker(
      store,
      this.#runs,
      catalog,
      {
        machine,
        vault,
        services,
        models,
        ledger: store,
        memory: store.memory,
        post: this.#post,
        pool: this.#pool,
      },
      { leaseMs, syncAll, adopt, report },
    );
    this.#starter = new Starter(this.#runs, catalog, this.#worker);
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
    const { id, driver } = await this.#starter.begin(served, input, options, false);
    return (await this.#carryOn(id, served, driver)) as RunResult<Output>;
  }

  async start<Input>(workflow: Workflow<Input>, input: Input, options: RunOptions = {}): Promise<string> {
    return (await this.#starter.begin(this.#catalog.add(workflow), input, options, true)).id;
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
    const { run, path } = splitId(id);
    if (path !== "") await this.show(id);
    return summaryOf(this.#runs, await this.#runs.record(run));
  }

  async list({ key, correlation, limit = 50, ...filter }: ListFilter = {}): Promise<RunSummary[]> {
    const { redact } = this.#runs.vault.secrets;
    const wanted = {
      ...filter,
      key: key && redact(key),
      correlation: correlation && redact(correlation),
      limit,
    };
    return (await this.#store.list(wanted)).map((record) => summaryOf(this.#runs, record));
  }

  async submit(mailbox: string, input: unknown, options: SubmitOptions = {}): Promise<Submitted> {
    this.#worker.assertOpen();
    const submitted = await this.#post.queues.submit(mailbox, input, options);
    void this.#worker.serving?.();
    return submitted;
  }

  work(options: WorkOptions = {}): Promise<void> {
    return this.#post.serve(this, this.#worker, options, this.#report);
  }

  async task(id: string): Promise<TaskReceipts> {
    if (!this.#office) throw new KeelsonError("not_found", "This runtime has no mailboxes.");
    return this.#office.receipts(this, id);
  }

  mailboxes(): Promise<MailboxSummary[]> {
    return this.#post.summaries();
  }

  notes(role: string, version?: number): Promise<Notes> {
    return this.#post.notes(role, version);
  }

  changeNotes(role: string, change: NotesChange): Promise<Notes> {
    return this.#post.changeNotes(role, change);
  }

  memory<Value>(space: string, options: TenantOption = {}): Memory<Value> {
    const { store, vault, machine } = this.#runs;
    const settings = new Settings("A memory", "invalid_option");
    settings.only(options, ["tenant"]);
    const tenant = tenantOf(options.tenant, settings, vault.secrets);
    return new MemorySpace(space, { store: store.memory, secrets: vault.secrets, now: machine.now, tenant });
  }

  async plan(id: string): Promise<Plan> {
    return structuredClone(await this.#runs.plan((await this.#runs.record(splitId(id).run)).plan));
  }

  async verify(id: string, invariants: Invariants = {}): Promise<Verification> {
    assertInvariants(invariants);
    const { verify } = await import("./verify.ts");
    return verify(this.#runs, await this.#runs.record(splitId(id).run), invariants);
  }

  stream(id: string, options: StreamOptions = {}): AsyncIterable<StreamItem> {
    return stream(this.#runs, id, options);
  }

  value(id: string, ref: Ref): Promise<unknown> {
    return copyValue(this.#runs.vault, splitId(id).run, ref, true);
  }

  usage(id: string): Promise<UsageReport> {
    return explainUsage(id, this.trace(id));
  }

  fork(id: string, options: ForkOptions): Promise<string> {
    return this.#starter.fork(id, options);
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

  async raise(id: string, { by, note, ...more }: Signed & Raise): Promise<Answered> {
    const settings = new Settings("raise", "invalid_option");
    settings.only(more, ["tokens", "usd", "calls", "bytes", "time"], "the amounts");
    return this.#heard(
      this.#answers.give(id, { type: "raise", amount: settings.budget(more) ?? {} }, { by, note }),
    );
  }

  signal(id: string, name: string, value?: unknown, options: SignalOptions = {}): Promise<Answered> {
    return this.#heard(sendSignal(this.#runs, this.#catalog, id, name, value, options));
  }

  cancel(id: string, answer: Signed = {}): Promise<Answered> {
    return this.#heard(this.#answers.cancel(id, answer));
  }

  async close({ grace = "5s" }: { grace?: Duration } = {}): Promise<void> {
    const graceMs = new Settings("close", "invalid_option").duration(grace, "grace") ?? 0;
    const stop = (leftMs: number): Promise<void> => this.#worker.close(leftMs);
    this.#closing ??= this.#post.close(graceMs, stop).finally(async () => {
      await Promise.allSettled([...this.#pool.values()].map(async (each) => each.close()));
      await this.#store.close();
    });
    return this.#closing;
  }

  async #heard(answered: Promise<Answered>): Promise<Answered> {
    const answer = await answered;
    await this.#worker.poll();
    return answer;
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
          return resultOf(this.#runs, parting.replica);
      }
      this.#worker.assertOpen();
      const record = await this.#runs.record(id);
      if (hasEnded(record.status)) return this.show(id);
      const served = preferred?.shape === record.shape ? preferred : this.#catalog.codeFor(record);
      driver = served && (await this.#worker.take(id, served, early));
      early = false;
      if (driver) continue;

      const attended = this.#runs.isAttended(record);
      // A task is run by whichever process serves its mailbox.
      if (!served && !attended && record.mailbox === undefined) return this.#strand(record);
      if (record.status === "waiting" && !attended) {
        const result = await this.show(id);
        if (result.status !== "running" && result.status !== "queued") return result;
      }
      await sleep(this.#runs.machine, WAIT_MS);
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
