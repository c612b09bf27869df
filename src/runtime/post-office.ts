import { KeelsonError } from "../core/error.ts";
import { hasEnded } from "../core/ref.ts";
import { shapeDifference } from "../core/shape.ts";
import { within } from "../executor/sleep.ts";
import { Settings } from "../graph/settings.ts";
import type { Host } from "../ports/host.ts";
import type { Ledger } from "../ports/ledger.ts";
import type { Machine } from "../ports/machine.ts";
import type { Post } from "../ports/post.ts";
import type { MailboxSummary, TaskReceipts } from "../ports/task.ts";
import { hostOf } from "./catalog.ts";
import { Dispatcher } from "./dispatcher.ts";
import { NoteKeeper } from "./notes.ts";
import type { WorkOptions } from "./options.ts";
import { type Queue, Queues } from "./queues.ts";
import type { Runs } from "./runs.ts";
import type { Worker } from "./worker.ts";

/** What those who feed a mailbox from its sources need of the host. */
export interface Counter {
  host: Host;
  ledger: Pick<Ledger, "page" | "turnPage">;
  machine: Machine;
  worker: string;
  submitAll: Queues["submitAll"];
  report(error: unknown): void;
}

/** What knows how tasks are made. The host only queues and runs them. */
export interface Office {
  queues: readonly Queue[];
  receipts(host: Host, id: string): Promise<TaskReceipts>;
  /** Readies the mailboxes that are about to be served, and gives the function that stops their sources. */
  open(counter: Counter, mailboxes: readonly string[]): Promise<() => Promise<void>>;
}

interface Serving {
  dispatcher: Dispatcher;
  stopSources?: () => Promise<void>;
}

/** A source that hangs must not keep a process from stopping. */
const SOURCE_GRACE_MS = 5000;

/** A host's mailboxes: what is handed in, what roles know, and the serving of them. */
export class PostOffice implements Post {
  readonly queues: Queues;
  readonly hand: Post["hand"];
  readonly notes: Post["notes"];
  readonly changeNotes: Post["changeNotes"];
  readonly #runs: Runs;
  readonly #office?: Office;
  #serving?: Promise<Serving>;

  constructor(runs: Runs, office?: Office) {
    const keeper = new NoteKeeper(runs.store, runs.vault.secrets);
    this.#runs = runs;
    this.#office = office;
    this.queues = new Queues(runs, office?.queues ?? []);
    this.hand = this.queues.hand.bind(this.queues);
    this.notes = keeper.read.bind(keeper);
    this.changeNotes = keeper.change.bind(keeper);
  }

  async summaries(): Promise<MailboxSummary[]> {
    const backlog = await this.#runs.store.backlog();
    return [...new Set([...this.queues.all.keys(), ...backlog.map(({ mailbox }) => mailbox)])].map(
      (mailbox) => {
        const summary = { mailbox, queued: 0, running: 0, waiting: 0 };
        for (const row of backlog)
          if (row.mailbox === mailbox && !hasEnded(row.status)) summary[row.status] += row.count;
        return summary;
      },
    );
  }

  async serve(host: Host, worker: Worker, options: WorkOptions, report: Counter["report"]): Promise<void> {
    const settings = new Settings("work", "invalid_option");
    settings.only(options, ["mailboxes", "slots"]);
    worker.assertOpen();
    if (this.#serving) settings.refuse("this runtime is already serving its mailboxes.");
    const queues = [...new Set(options.mailboxes ?? this.queues.all.keys())].map((name) =>
      this.queues.named(name),
    );
    if (queues.length === 0 && !worker.links.own && !worker.adopts)
      settings.refuse("there is no mailbox or workflow to serve. Declare one.");
    const dispatcher = new Dispatcher(
      this.#runs,
      worker,
      queues,
      settings.count(options.slots ?? 32, "slots"),
      report,
    );
    const { store: ledger, machine } = this.#runs;
    const counter = {
      host,
      ledger,
      machine,
      report,
      worker: worker.lease.worker,
      submitAll: this.queues.submitAll.bind(this.queues),
    };
    const start = async (): Promise<Serving> => {
      await this.#strandStrays(queues, report);
      const stopSources = await this.#office?.open(
        counter,
        queues.map(({ name }) => name),
      );
      worker.serving = () => dispatcher.fill();
      return { dispatcher, stopSources };
    };
    this.#serving = start();
    await this.#serving.catch((error: unknown) => {
      this.#serving = undefined;
      throw error;
    });
    await worker.poll();
  }

  /**
   * Takes no more tasks, gives those in hand some time to end, and has `stopWorker` use what is left of it. The sources
   * stop last, so that they report all that has ended.
   */
  async close(graceMs: number, stopWorker: (graceMs: number) => Promise<void>): Promise<void> {
    const serving = this.#serving && (await this.#serving.catch(() => undefined));
    if (!serving) return stopWorker(graceMs);
    const { machine } = this.#runs;
    const began = machine.elapsed();
    await within(machine, graceMs, serving.dispatcher.drain());
    await stopWorker(Math.max(0, graceMs - (machine.elapsed() - began)));
    if (serving.stopSources) await within(machine, SOURCE_GRACE_MS, serving.stopSources());
  }

  /** Tasks that were handed to an earlier version of a mailbox wait for that version, and must say so. */
  async #strandStrays(queues: readonly Queue[], report: Counter["report"]): Promise<void> {
    const runs = this.#runs;
    for (const { mailbox, status, shape, count } of await runs.store.backlog()) {
      const served = queues.find(({ name }) => name === mailbox)?.served;
      const those = `${count} ${status} task${count === 1 ? "" : "s"} of "${mailbox}"`;
      if (!this.queues.all.has(mailbox))
        report(
          new KeelsonError(
            "workflow_missing",
            `${those} will not be served here, since it has no such mailbox.`,
          ),
        );
      if (!served || served.shape === shape) continue;
      if (hostOf({ shape }) !== hostOf(served)) {
        const message = `${those} will not be served here: only a worker of ${hostOf({ shape }) ?? "the SQL host"} takes them.`;
        report(new KeelsonError("workflow_missing", message));
        continue;
      }
      report(
        new KeelsonError(
          "workflow_missing",
          `${those} will wait: that mailbox has changed shape. Serve the earlier configuration too, or move them with keelson migrate.`,
        ),
      );
      for (const record of await runs.store.list({ mailbox, status })) {
        if (record.shape !== shape || runs.isAttended(record)) continue;
        await runs.amend(record.id, [
          { type: "strand", difference: shapeDifference(await runs.currentPlan(record), served.plan) },
        ]);
      }
    }
  }
}
