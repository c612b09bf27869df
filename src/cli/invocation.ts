import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { KeelsonError, messageOf } from "../core/error.ts";
import { createRuntime, DEFAULT_DATABASE } from "../create-runtime.ts";
import type { RunResult, TraceEvent } from "../ports/host.ts";
import type { Runtime } from "../runtime/options.ts";
import { isDatabaseUrl } from "../values/database-url.ts";
import { splitId } from "../values/run-id.ts";
import { type ConfigFile, loadAnyCode, loadConfig, workflowsToRun } from "./config-file.ts";
import { type Hint, hinting } from "./hints.ts";
import { Progress } from "./progress.ts";
import { describeReceipts } from "./receipts.ts";
import { describeResult } from "./report.ts";
import { Terminal } from "./terminal.ts";
import { isInProject, type Origin, originOf, type WorkflowFile } from "./workflow-file.ts";

export interface CommonFlags {
  db?: string;
  json?: boolean;
  temporal?: string;
}

export interface CodeFlags {
  file?: string;
  model?: string[];
}

const hosts = (): Promise<typeof import("../temporal/host.ts")> => import("../temporal/host.ts");

/** One use of the command: its streams, and the runtime that it has open. */
export class Invocation {
  readonly terminal: Terminal;
  readonly progress = new Progress();
  readonly hint: Hint;
  /** The run that this process is driving, for the message on interruption. */
  driving?: string;
  /** Where the code that this process has loaded came from. */
  origin?: Origin;
  /** While set, Ctrl-C does this instead of ending the command. */
  onInterrupt?: () => void;
  /** While set, Ctrl-C and SIGTERM do this instead. */
  onStop?: () => void;
  readonly #db: string;
  readonly #temporal?: string;
  #runtime?: Runtime;

  constructor({ db, json = false, temporal }: CommonFlags) {
    this.terminal = new Terminal(json);
    this.hint = hinting(db);
    this.#temporal = temporal;
    this.#db =
      db === undefined
        ? resolve(DEFAULT_DATABASE)
        : db === "" || db === ":memory:" || isDatabaseUrl(db)
          ? db
          : resolve(db);
  }

  /** An empty file is none: opening it would write a database into it. */
  get hasDatabase(): boolean {
    return isDatabaseUrl(this.#db) || (existsSync(this.#db) && statSync(this.#db).size > 0);
  }

  /** Opens the database to read or answer. It runs no workflow, and creates no file unless told to. */
  async reader({ create = false } = {}): Promise<Runtime> {
    if (!create && !this.#runtime && !this.hasDatabase)
      throw new KeelsonError("not_found", `There is no database at ${this.#db}. Name yours with --db.`);
    this.#runtime ??= await createRuntime({ db: this.#db, adopt: false, onError: () => {} });
    return this.#runtime;
  }

  /**
   * Opens the database with a file's code, to drive only the runs that it is asked to. With `watch`, it is there to
   * stay: it carries on whatever is unfinished, and tells of it that way and not as progress.
   */
  async worker(
    file: WorkflowFile | ConfigFile,
    model: string[] | undefined,
    watch?: (event: TraceEvent) => void,
  ): Promise<Runtime> {
    const { options, path } = file;
    this.origin = { file: path, cwd: process.cwd(), model };
    await this.close();
    const host = this.#temporal === undefined ? options.host : (await hosts()).temporal(this.#temporal);
    let warned = "";
    this.#runtime = await createRuntime({
      onError: (error) => {
        // A failure of the database also reaches the command itself, which reports it once.
        if (
          (error instanceof KeelsonError && error.code !== "host_unavailable" && !watch) ||
          warned === messageOf(error)
        )
          return;
        warned = messageOf(error);
        this.terminal.note(`warning: ${warned}`);
      },
      ...options,
      db: this.#db,
      host,
      model: model ?? options.model,
      workflows: workflowsToRun(file),
      adopt: watch !== undefined,
      onEvent: (event) => {
        if (watch) watch(event);
        else this.progress.onEvent(event);
        options.onEvent?.(event);
      },
    });
    return this.#runtime;
  }

  /** Opens the database with the code of a run, on its host and from the folder that the run was started in. */
  async workerFor(id: string, flags: CodeFlags): Promise<Runtime> {
    const summary = await (await this.reader()).summary(splitId(id).run);
    const origin = originOf(summary.origin);
    const open = async (file: WorkflowFile | ConfigFile, model?: string[]): Promise<Runtime> => {
      if (file.options.host?.name === summary.host) return this.worker(file, model);
      const host = summary.host === undefined ? undefined : (await hosts()).hostNamed(summary.host);
      return this.worker({ ...file, options: { ...file.options, host } }, model);
    };
    const file = flags.file ?? (origin && isInProject(origin) ? origin.file : undefined);
    const isTask = summary.mailbox !== undefined;
    if (isTask && file === undefined) return open(await loadConfig(), flags.model);
    if (file === undefined) {
      const where = origin
        ? `${origin.file}, which is ${existsSync(origin.file) ? "not in this project" : "gone"}`
        : "the program that started it";
      const message = `The workflow "${summary.workflow}" is in ${where}. Start that again, or: ${this.hint("resume", summary.id, "--file", origin?.file ?? "FILE")}`;
      throw new KeelsonError("workflow_missing", message);
    }
    const path = resolve(file);
    if (origin && existsSync(origin.cwd)) process.chdir(origin.cwd);
    return open(await loadAnyCode(path), flags.model ?? (isTask ? undefined : origin?.model));
  }

  /** Drives a run until it ends or needs a person. */
  async drive(runtime: Runtime, id: string): Promise<RunResult> {
    this.driving = splitId(id).run;
    try {
      return await runtime.resume(id);
    } finally {
      this.progress.pause();
    }
  }

  /** Prints a run as the command's result. */
  async report(result: RunResult, extra: { more?: object; seen?: ReadonlySet<string> } = {}): Promise<void> {
    const reader = await this.reader();
    const { attended, mailbox, id } = await reader.summary(result.id);
    const task = mailbox === undefined || id !== result.id ? undefined : await reader.task(id);
    const document = {
      ...result,
      output: result.output ?? null,
      error: result.error ?? null,
      ...task,
      status: result.status,
      ...extra.more,
    };
    const lies =
      mailbox !== undefined && !attended && (result.status === "queued" || result.status === "running");
    this.terminal.result(document, () =>
      [
        describeResult(result, this.hint, attended, extra.seen, mailbox !== undefined),
        task && describeReceipts(task, this.hint),
        lies && `It goes on in whichever process serves its mailbox: ${this.hint("work")}`,
      ]
        .filter(Boolean)
        .join("\n\n"),
    );
  }

  async close(): Promise<void> {
    this.progress.pause();
    const runtime = this.#runtime;
    await runtime?.close({ grace: "2s" });
    if (this.#runtime === runtime) this.#runtime = undefined;
  }
}
