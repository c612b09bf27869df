import { KeelsonError, messageOf } from "../core/error.ts";
import type { Resolution } from "../core/events.ts";
import { known, type Plan } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import type { Environment, ModelDesk } from "../executor/assignment.ts";
import { MemorySpace } from "../executor/memory.ts";
import { copyValue } from "../executor/resolve.ts";
import type { Memory, TenantOption } from "../graph/memory.ts";
import type { Workflow } from "../graph/program.ts";
import type { IndexOptions, SearchIndex } from "../graph/search.ts";
import { type Duration, Settings } from "../graph/settings.ts";
import { tenantOf } from "../graph/stored-name.ts";
import { assertInvariants } from "../graph/vocabulary.ts";
import { Tokens } from "../identity/tokens.ts";
import type { Bucket } from "../ports/bucket.ts";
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
import type { Entry, Store } from "../ports/store.ts";
import type { MailboxSummary, TaskReceipts } from "../ports/task.ts";
import { StoredIndex } from "../retrieval/stored-index.ts";
import { type Artifact, type ByteRange, readArtifact } from "../values/artifact.ts";
import { splitId } from "../values/run-id.ts";
import type { Secrets } from "../values/secrets.ts";
import { Vault } from "../values/vault.ts";
import type { Invariants } from "../verify/invariants.ts";
import { Answers } from "./answers.ts";
import type { Catalog } from "./catalog.ts";
import { Follower } from "./follower.ts";
import { eventsIn } from "./journal.ts";
import type { MigrateOptions, Migration } from "./migrate.ts";
import type { HostOptions, Observer, RunOptions, Runtime, SubmitOptions, WorkOptions } from "./options.ts";
import { type Office, PostOffice } from "./post-office.ts";
import type { RemoteHost } from "./remote.ts";
import { Runs } from "./runs.ts";
import { sendSignal } from "./signals.ts";
import { Starter } from "./starter.ts";
import { stream } from "./stream.ts";
import { unmeteredSite } from "./unmetered-site.ts";
import type { Pruned, PruneOptions } from "./upkeep/prune.ts";
import { Retention } from "./upkeep/retention.ts";
import type { Transferred } from "./upkeep/transfer.ts";
import { explainUsage } from "./usage.ts";
import { show, summaryOf, trace } from "./views.ts";
import { Worker } from "./worker.ts";

export interface HostSettings
  extends Pick<HostOptions, "services" | "sync" | "adopt" | "onEvent" | "onError"> {
  machine: Machine;
  catalog: Catalog;
  secrets: Secrets;
  leaseMs: number;
  models: ModelDesk;
  office?: Office;
  bucket?: Bucket;
  observe?: (host: Runtime, report: (error: unknown) => void) => Observer;
  retentionMs?: number;
  /** Opens a SQLite file, for a backup. */
  openFile?: (path: string) => Promise<Store>;
  /** The way to a remote host, by the name that its runs carry. */
  hostFor?: (name: string) => Promise<RemoteHost>;
}

const transfers = (): Promise<typeof import("./upkeep/transfer.ts")> => import("./upkeep/transfer.ts");

/** The host for SQL stores: any number of these, in any number of processes, may share one database. */
export class SqlHost implements Runtime {
  readonly tokens: Tokens;
  readonly #store: Store;
  readonly #catalog: Catalog;
  readonly #models: ModelDesk;
  readonly #runs: Runs;
  readonly #answers: Answers;
  readonly #worker: Worker;
  readonly #starter: Starter;
  readonly #follower: Follower;
  readonly #post: PostOffice;
  readonly #office?: Office;
  readonly #observer?: Observer;
  readonly #report: (error: unknown) => void;
  readonly #pool: Environment["pool"] = new Map();
  readonly #retention?: Retention;
  readonly #openFile: HostSettings["openFile"];
  #closing?: Promise<void>;

  private constructor(store: Store & Ledger, settings: HostSettings) {
    const { machine, catalog, secrets, leaseMs, models, services = {}, adopt = true, onEvent } = settings;
    const report =
      settings.onError ?? ((error: unknown): void => process.emitWarning(messageOf(error), "KeelsonWarning"));
    const { bucket } = settings;
    const vault = new Vault(async (hash) => {
      const bytes = await store.blob(hash);
      return bytes && bucket ? bucket.follow({ hash, bytes }) : bytes;
    }, secrets);
    const announce = (run: string, entry: Entry): void => {
      // Each gets its own copy, which it is free to keep or change.
      for (const event of this.#observer ? eventsIn(run, entry) : []) this.#observer?.hear(event);
      for (const event of onEvent ? eventsIn(run, entry) : []) {
        try {
          onEvent?.(event);
        } catch (error) {
          report(error);
        }
      }
    };
    this.tokens = new Tokens(store.memory, secrets, machine.now);
    this.#store = store;
    this.#catalog = catalog;
    this.#models = models;
    this.#runs = new Runs(store, vault, machine, announce);
    this.#answers = new Answers(this.#runs, catalog);
    this.#post = new PostOffice(this.#runs, settings.office);
    this.#office = settings.office;
    this.#report = report;
    this.#observer = settings.observe?.(this, report);
    const syncAll = settings.sync === "all";
    this.#worker = new Worker(
      store,
      this.#runs,
      catalog,
      {
        machine,
        vault,
        bucket,
        services,
        models,
        ledger: store,
        memory: store.memory,
        search: store.search,
        post: this.#post,
        pool: this.#pool,
      },
      { leaseMs, syncAll, adopt, report, hostFor: (name) => known(settings.hostFor, "a remote host")(name) },
    );
    this.#runs.relay = async (host, run, inputs) => (await this.#worker.links.to(host)).tell(run, inputs);
    this.#follower = new Follower(this.#runs, catalog, this.#worker);
    this.#starter = new Starter(this.#runs, catalog, this.#worker);
    this.#openFile = settings.openFile;
    if (adopt && settings.retentionMs !== undefined)
      this.#retention = new Retention(this.#runs, settings.retentionMs, report);
  }

  /** Resolves once it has taken up the runs that were left unfinished. */
  static async open(store: Store & Ledger, settings: HostSettings): Promise<SqlHost> {
    const host = new SqlHost(store, settings);
    try {
      if (settings.catalog.host !== undefined) await host.#worker.links.join(settings.catalog.host);
    } catch (error) {
      await host.close();
      throw error;
    }
    await host.#worker.poll();
    return host;
  }

  async run<Input, Output>(
    workflow: Workflow<Input, Output>,
    input: Input,
    options: RunOptions = {},
  ): Promise<RunResult<Output>> {
    const served = this.#catalog.add(workflow);
    for (;;) {
      const { id, driver } = await this.#starter.begin(served, input, options, false);
      try {
        return (await this.#follower.carryOn(id, served, driver)) as RunResult<Output>;
      } catch (error) {
        // A server that crashes may lose a run that has synced nothing, and so has done nothing that the world saw.
        if (!(error instanceof KeelsonError && error.code === "not_found") || (await this.#store.run(id)))
          throw error;
      }
    }
  }

  async start<Input>(workflow: Workflow<Input>, input: Input, options: RunOptions = {}): Promise<string> {
    return (await this.#starter.begin(this.#catalog.add(workflow), input, options, true)).id;
  }

  async resume(id: string): Promise<RunResult> {
    const { run, path } = splitId(id);
    if (path !== "") await this.show(id);
    const result = await this.#follower.carryOn(run);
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
    return summaryOf(this.#runs, await this.#runs.record(run, true));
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

  index(name: string, { tenant, ...options }: IndexOptions & TenantOption = {}): SearchIndex {
    const { store, vault, machine } = this.#runs;
    return new StoredIndex(name, options, {
      store: store.search,
      secrets: vault.secrets,
      models: this.#models.forSearch(unmeteredSite(store, machine)),
      tenant: tenantOf(tenant, new Settings("An index", "invalid_option"), vault.secrets),
    });
  }

  async plan(id: string, { current = false } = {}): Promise<Plan> {
    const record = await this.#runs.record(splitId(id).run);
    return structuredClone(await (current ? this.#runs.currentPlan(record) : this.#runs.plan(record.plan)));
  }

  async migrate(id: string, options: MigrateOptions = {}): Promise<Migration> {
    const { migrateRun } = await import("./migrate.ts");
    return this.#heard(
      migrateRun(this.#runs, id, options, ({ workflow, mailbox }) => {
        if (mailbox !== undefined) return this.#post.queues.named(mailbox).served;
        return options.to ? this.#catalog.add(options.to) : this.#catalog.named(workflow);
      }),
    );
  }

  async verify(id: string, invariants: Invariants = {}): Promise<Verification> {
    assertInvariants(invariants);
    const { verify } = await import("./verify.ts");
    return verify(this.#runs, await this.#runs.record(splitId(id).run), invariants);
  }

  async prune(options: PruneOptions): Promise<Pruned> {
    return (await import("./upkeep/prune.ts")).prune(this.#runs, options);
  }

  async backup(file: string): Promise<void> {
    return (await transfers()).backUp(this.#store, file, known(this.#openFile, "a way to open a file"));
  }

  async export(file: string): Promise<Transferred> {
    return (await transfers()).exportTo(this.#store, file);
  }

  async import(file: string): Promise<Transferred> {
    return this.#heard((await transfers()).importFrom(this.#store, file));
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

  approve(id: string, answer: Signed & { digest: string }): Promise<Answered> {
    return this.#heard(this.#answers.approve(id, answer));
  }

  deny(id: string, answer: Signed & { digest?: string } = {}): Promise<Answered> {
    return this.#heard(this.#answers.give(id, { type: "deny", digest: answer.digest }, answer));
  }

  revise(id: string, answer: Signed & { value: unknown; digest?: string }): Promise<Answered> {
    return this.#heard(this.#answers.revise(id, answer));
  }

  resolve(id: string, answer: Signed & { resolution: Resolution; receipt?: unknown }): Promise<Answered> {
    return this.#heard(this.#answers.resolve(id, answer));
  }

  raise(id: string, answer: Signed & Raise): Promise<Answered> {
    return this.#heard(this.#answers.raise(id, answer));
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
      await this.#observer?.close();
      await this.#retention?.close();
      await Promise.allSettled([...this.#pool.values()].map(async (each) => each.close()));
      await this.#store.close();
    });
    return this.#closing;
  }

  async #heard<Answer>(answered: Promise<Answer>): Promise<Answer> {
    const answer = await answered;
    await this.#worker.poll();
    return answer;
  }
}
