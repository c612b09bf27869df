import { KeelsonError } from "../core/error.ts";
import type { Host, TraceEvent } from "../ports/host.ts";
import type { TaskAttempt, TaskReceipt, TaskReceipts } from "../ports/task.ts";
import { splitId } from "../values/run-id.ts";
import type { Started } from "./command.ts";
import type { Report } from "./protocol.ts";
import { NODES, type Verdict } from "./task-workflow.ts";

/** The scope of a pass, or the root of a task that has no passes. */
const PASS = new RegExp(`^(/${NODES.attempts}\\.\\d+)?$`);
const OPEN = new Set<TaskReceipt["state"] | undefined>(["queued", "claimed", "reported", "unknown"]);

/** Reads a task's receipts off its journal, which is the only place where they are kept. */
class Reader {
  readonly attempts: TaskAttempt[] = [];
  readonly #value: (event: TraceEvent) => Promise<unknown>;
  #claim: Pick<TaskReceipt, "worker" | "note"> = {};
  /** The node that each pass is at, and the present attempt at it. */
  #node = "";
  #sends = false;
  #thin = true;

  constructor(value: (event: TraceEvent) => Promise<unknown>) {
    this.#value = value;
  }

  async see(event: TraceEvent): Promise<void> {
    const { at } = event;
    if (event.type === "run.started") return this.#queue(at);
    if (event.type === "run.claimed") {
      this.#claim = { worker: event.worker, note: event.delay };
      if (this.#thin && this.#node === NODES.work && this.#state === "queued") this.#claimed(at);
      return;
    }
    if (event.type === "scope.ended" && event.scope === "") return this.#end(event);
    if (!PASS.test(event.scope)) return;
    if (event.type === "node.entered") {
      this.#node = event.node;
      this.#sends = false;
      this.#thin &&= event.node !== NODES.attempts;
      if (event.node === "order" && !OPEN.has(this.#state)) this.#queue(at);
    } else if (this.#node === NODES.work) {
      await this.#work(event);
    } else if (
      this.#node === NODES.verdict &&
      (event.type === "attempt.succeeded" || event.type === "node.completed")
    ) {
      const { state, problem, report } = (await this.#value(event)) as Verdict;
      Object.assign(this.#last.artifacts, report.artifacts);
      if (this.#state === "queued") this.#claimed(at);
      if (this.#state === "claimed" && report.status !== "died") this.#add("reported", at, report.status);
      this.#add(state, at, problem);
    }
  }

  get #last(): TaskAttempt {
    return this.attempts.at(-1) as TaskAttempt;
  }

  get #state(): TaskReceipt["state"] | undefined {
    return this.attempts.at(-1)?.receipts.at(-1)?.state;
  }

  async #work(event: TraceEvent): Promise<void> {
    const { at } = event;
    switch (event.type) {
      case "effect.intended":
        this.#sends = true;
        return;
      case "attempt.started":
        if (this.#state === "queued") this.#claimed(at);
        return;
      case "attempt.emitted": {
        const [chunk] = (await this.#value(event)) as { data?: Started }[];
        const { attempt, pid } = chunk?.data?.started ?? {};
        this.#last.id = attempt;
        Object.assign(this.#last.receipts.find(({ state }) => state === "claimed") ?? {}, { pid });
        return;
      }
      case "attempt.succeeded":
      case "attempt.failed": {
        const value = await this.#value(event);
        const report = (event.type === "attempt.failed" ? Object(value).report : value) as Report | undefined;
        if (!report?.artifacts) return;
        Object.assign(this.#last.artifacts, report.artifacts);
        if (report.status !== "died") this.#add("reported", at, report.status);
        return;
      }
      case "node.completed":
        if (this.#state === "claimed" && !this.#sends && this.#last.id === undefined)
          this.#add("reported", at);
        return;
      case "effect.unknown":
        return this.#add("unknown", at);
      case "effect.resolved":
        if (event.resolution !== "absent") return;
        this.#add("lost", at, `${event.by} found that it did not happen.`);
        return this.#queue(at);
      case "task.scheduled":
        // Only work that may be repeated is started again when its worker's host has died.
        if (this.#last.id === undefined || this.#state !== "claimed") return;
        this.#add("lost", at, "The process that held it died or stalled.");
        return this.#queue(at);
      default:
    }
  }

  #end({ ending, at }: Extract<TraceEvent, { type: "scope.ended" }>): void {
    if (!OPEN.has(this.#state) || ending.status === "unknown") return;
    if (ending.status === "done") this.#add("verified", at);
    else this.#add(ending.status === "cancelled" ? "cancelled" : "failed", at, ending.fault.message);
  }

  #queue(at: number): void {
    this.attempts.push({
      number: this.attempts.length + 1,
      receipts: [{ state: "queued", at }],
      artifacts: {},
    });
  }

  #claimed(at: number): void {
    this.#last.receipts.push({ state: "claimed", at, ...this.#claim });
    this.#claim = { worker: this.#claim.worker };
  }

  #add(state: TaskReceipt["state"], at: number, note?: string): void {
    this.#last.receipts.push({ state, at, note });
  }
}

export async function receiptsOf(host: Host, id: string): Promise<TaskReceipts> {
  const { id: run, mailbox, correlation = run, status } = await host.summary(splitId(id).run);
  if (mailbox === undefined)
    throw new KeelsonError("not_found", `${run} is a run, and no task of a mailbox.`);
  const reader = new Reader(async (event) => {
    const { value, chunks, fault } = Object(event);
    const ref = value ?? chunks ?? fault?.detail;
    return ref && host.value(run, ref);
  });
  for await (const event of host.trace(run)) await reader.see(event);
  return { id: run, mailbox, correlation, status, attempts: reader.attempts };
}
