import type { Services } from "../graph/context.ts";
import type { Memory, TenantOption } from "../graph/memory.ts";
import type { Workflow } from "../graph/program.ts";
import type { IndexOptions, SearchIndex } from "../graph/search.ts";
import type { Budget, Duration } from "../graph/settings.ts";
import type { Tokens } from "../identity/tokens.ts";
import type { BucketOptions } from "../ports/bucket.ts";
import type { Host, RunResult, TraceEvent } from "../ports/host.ts";
import type { Ledger } from "../ports/ledger.ts";
import type { ModelChoice } from "../ports/model.ts";
import type { Notes, NotesChange, Submitted } from "../ports/post.ts";
import type { Store } from "../ports/store.ts";
import type { MailboxSummary, TaskReceipts } from "../ports/task.ts";
import type { MigrateOptions, Migration } from "./migrate.ts";
import type { RemoteHost } from "./remote.ts";
import type { Pruned, PruneOptions } from "./upkeep/prune.ts";
import type { Transferred } from "./upkeep/transfer.ts";

export interface HostOptions {
  /**
   * A SQLite file, created if need be; a `postgres://` URL; or a store of your own, which the runtime will close.
   * `.keelson/keelson.db` unless set. `:memory:` keeps nothing.
   */
  db?: string | (Store & Ledger);
  /** An S3-compatible bucket, as `s3://bucket/prefix`, for artifacts of 64 KiB and more. The database unless set. */
  artifacts?: string | BucketOptions;
  /** Who orders each run's inputs: the database unless set, or `temporal(…)` from `keelson/temporal`. */
  host?: RemoteHost;
  /** The workflows whose unfinished runs this process carries on. */
  workflows?: readonly Workflow[];
  /** For agents that name no model: a model object, a spec such as `openai:gpt-5`, or a list to fall back along. */
  model?: ModelChoice;
  /** Read with `context.secret()`, and kept out of everything that is stored. */
  secrets?: Readonly<Record<string, string | undefined>>;
  /** Live objects, such as clients, read from `context.services`. */
  services?: Services;
  /** How long a silent worker keeps its runs; 15 s unless set. A dead one on this machine keeps none. */
  lease?: Duration;
  /** `all` syncs every commit to disk, not only those that the world can see. */
  sync?: "visible" | "all";
  /** Prunes runs this long after they end. They are kept for ever unless set. Under an hour, it needs a unit. */
  retention?: Duration;
  /** False drives only the runs that this runtime is asked to, and leaves other unfinished ones alone. */
  adopt?: boolean;
  /** Hears each event that this runtime commits. */
  onEvent?: (event: TraceEvent) => void;
  /** Hears of failures that no caller is waiting for. The default is a process warning. */
  onError?: (error: unknown) => void;
}

/** Follows what a runtime commits, and may read its runs until it is closed. */
export interface Observer {
  hear(event: TraceEvent): void;
  close(): Promise<void>;
}

export interface RunOptions {
  /** The same key with the same input is the same run of this workflow. Another input is refused. */
  key?: string;
  /** Kept with the run, and given back in its summary. */
  origin?: string;
  /** Follows the run through every task that it hands on. Its own id unless set. */
  correlation?: string;
  /** Whose run it is. Keys and memory are kept apart by it, and its forks and tasks inherit it. */
  tenant?: string;
}

export interface SubmitOptions extends RunOptions {
  /** Within its mailbox, a task with a higher one goes first. 0 unless set. */
  priority?: number;
  /** Narrows the mailbox's budget for this task. */
  budget?: Budget;
}

export interface WorkOptions {
  /** All of them unless set. */
  mailboxes?: readonly string[];
  /** How many tasks this process holds at once; 32 unless set. */
  slots?: number;
}

export interface Runtime extends Host {
  /** Moves a run that no worker holds to another version of its workflow, and drops the approvals that this affects. */
  migrate(id: string, options?: MigrateOptions): Promise<Migration>;
  /** The tokens with which people and programs call the server. */
  readonly tokens: Tokens;
  /** Starts or resumes a run, and resolves when it ends or needs a person. A failed run does not throw. */
  run<Input, Output>(
    workflow: Workflow<Input, Output>,
    input: NoInfer<Input>,
    options?: RunOptions,
  ): Promise<RunResult<Output>>;
  /** Starts a run, and resolves with its id once it is on disk. */
  start<Input>(workflow: Workflow<Input>, input: NoInfer<Input>, options?: RunOptions): Promise<string>;
  /** Hands a task to a mailbox, and resolves once it is on disk. Whichever process serves the mailbox runs it. */
  submit(mailbox: string, input: unknown, options?: SubmitOptions): Promise<Submitted>;
  /** Starts serving mailboxes and reading their sources, until `close`. */
  work(options?: WorkOptions): Promise<void>;
  /** A task's attempts, each with its receipts. */
  task(id: string): Promise<TaskReceipts>;
  /** How many unfinished tasks each mailbox has. */
  mailboxes(): Promise<MailboxSummary[]>;
  /** A role's notes, as they are or as they were in a version. */
  notes(role: string, version?: number): Promise<Notes>;
  changeNotes(role: string, change: NotesChange): Promise<Notes>;
  /** What `context.memory` gives to the runs of a tenant. A change is on disk when it resolves. */
  memory<Value = unknown>(space: string, options?: TenantOption): Memory<Value>;
  /** What `context.index` gives to the runs of a tenant. No envelope limits its calls to models. */
  index(name: string, options?: IndexOptions & TenantOption): SearchIndex;
  /** Removes finished runs by age, and the stored values that nothing else uses. */
  prune(options: PruneOptions): Promise<Pruned>;
  /** Writes a SQLite copy of the database to a new file. */
  backup(file: string): Promise<void>;
  /** Writes all that the database holds to a new file, which any store can import. */
  export(file: string): Promise<Transferred>;
  /** Fills an empty database from an export. */
  import(file: string): Promise<Transferred>;
  /** Gives tasks in hand and running attempts `grace` (5 s unless set) to finish. Any that does not runs again later. */
  close(options?: { grace?: Duration }): Promise<void>;
}
