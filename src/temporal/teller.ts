import { randomUUID } from "node:crypto";
import { KeelsonError, messageOf } from "../core/error.ts";
import { hasEnded } from "../core/ref.ts";
import { sleep } from "../executor/sleep.ts";
import type { Runs } from "../runtime/runs.ts";
import { presentShape } from "./mirror.ts";
import { type Start, TELL, type Telling, type Terms, type Told, WORKFLOW } from "./protocol.ts";
import { homeQueueOf, workerOf } from "./queues.ts";
import {
  ActivityNotFoundError,
  type Client,
  isGrpcServiceError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
} from "./sdk.ts";

const PATIENCE_MS = 30_000;
const RETRY_MS = 200;
const SETTLE_MS = 10;
/** The gRPC codes that asking again cannot mend: invalid argument, permission denied, unimplemented, unauthenticated. */
const REFUSALS = [3, 7, 12, 16];
/** `PENDING_ACTIVITY_STATE_STARTED` */
const STARTED = 2;

function unlessMissing(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError || error instanceof ActivityNotFoundError) return undefined;
  throw error;
}

export interface Line {
  client: Client;
  address: string;
  queue: string;
  /** For a workflow that is started by someone who does not hold its run. */
  terms: Terms;
}

/** Reaches a run's workflow from outside, and starts it if there is none. */
export class Teller {
  readonly #runs: Runs;
  readonly #line: Line;

  constructor(runs: Runs, line: Line) {
    this.#runs = runs;
    this.#line = line;
  }

  /** Resolves once the workflow has decided the inputs, and the journal shows it. */
  tell(run: string, what: Omit<Telling, "id">, signal?: AbortSignal): Promise<Told> {
    const telling: Telling = { id: randomUUID(), ...what };
    const handle = this.#line.client.workflow.getHandle(run);
    return this.#patiently(run, signal, async () => {
      try {
        return await handle.executeUpdate<Told, [Telling]>(TELL, { args: [telling], updateId: telling.id });
      } catch (error) {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      }
      // A lender is named only by the telling, so that a task is claimed before its first attempt starts.
      if (!(await this.#start(run, this.#line.terms))) return { ended: true };
      return handle.executeUpdate<Told, [Telling]>(TELL, { args: [telling], updateId: telling.id });
    });
  }

  /** Starts the workflow from the journal, unless one is running or has finished. */
  async start(run: string, terms: Terms, signal: AbortSignal): Promise<void> {
    await this.#patiently(run, signal, () => this.#start(run, terms));
  }

  /** Starts the workflow again if it was terminated, and frees it of processes that are known to be dead. */
  async check(run: string, terms: Terms, signal: AbortSignal): Promise<void> {
    const { client, queue } = this.#line;
    const { workflow, workflowService, options } = client;
    const isDead = (worker?: string): worker is string =>
      worker !== undefined && this.#runs.machine.isDead(worker);
    const gone = await this.#patiently(run, signal, async () => {
      const found = await workflow.getHandle(run).describe().catch(unlessMissing);
      if (found?.status.name !== "RUNNING") await this.#start(run, terms);
      const pending = (found?.raw.pendingActivities ?? []).flatMap((activity) => {
        const taker = activity.lastStartedTime ? workerOf(activity.lastWorkerIdentity) : undefined;
        const worker = taker ?? workerOf(activity.activityOptions?.taskQueue?.name);
        return isDead(worker) ? { worker, taken: activity.state === STARTED, id: activity.activityId } : [];
      });
      if (pending.length === 0) return [];
      // Its next workflow task would first be offered to the process that did the last.
      const execution = { workflowId: run, runId: found?.runId };
      await workflowService.resetStickyTaskQueue({ namespace: options.namespace, execution });
      for (const { id } of pending.filter(({ taken }) => taken)) {
        const activity = { ...execution, activityId: String(id) };
        await client.activity.fail(activity, new Error("Its process has died.")).catch(unlessMissing);
      }
      return [...new Set(pending.map(({ worker }) => homeQueueOf(queue, worker)))];
    });
    if (gone.length > 0) await this.tell(run, { inputs: [], gone }, signal);
  }

  /** Waits until a run's workflow has no task of its own to be done, and no export under way. */
  async settled(run: string, signal: AbortSignal): Promise<void> {
    for (; ; await sleep(this.#runs.machine, SETTLE_MS, signal)) {
      const { pendingWorkflowTask, pendingActivities } = (
        await this.#line.client.workflow.getHandle(run).describe()
      ).raw;
      if (
        !pendingWorkflowTask &&
        !pendingActivities?.some(({ activityType }) => activityType?.name === "exportLog")
      )
        return;
    }
  }

  /** False if the run has ended. Nothing is acted on before it is exported, so the journal is a safe place to start. */
  async #start(run: string, terms: Terms): Promise<boolean> {
    const { client, queue } = this.#line;
    const record = await this.#runs.record(run);
    if (hasEnded(record.status)) return false;
    const replica = await this.#runs.load(record);
    const { plan, state, position } = replica;
    const start: Start = {
      run,
      plan,
      state,
      seq: position.seq,
      shape: presentShape(replica),
      queue: record.mailbox === undefined ? queue : undefined,
      terms,
      lanes: [],
      told: [],
    };
    try {
      await client.workflow.start(WORKFLOW, {
        workflowId: run,
        taskQueue: queue,
        args: [start],
        workflowIdReusePolicy: "ALLOW_DUPLICATE_FAILED_ONLY",
        // One task may replay a whole history, or open a very wide fan-out. Temporal allows two minutes at most.
        workflowTaskTimeout: Math.min(Math.max(10_000, terms.leaseMs), 120_000),
        memo: { workflow: record.workflow },
      });
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
    return true;
  }

  async #patiently<T>(run: string, given: AbortSignal | undefined, ask: () => Promise<T>): Promise<T> {
    const { client, address } = this.#line;
    const { machine } = this.#runs;
    const stop = new AbortController();
    const abort = (): void => stop.abort();
    const timer = machine.after(PATIENCE_MS, abort);
    given?.addEventListener("abort", abort);
    let cause: unknown;
    try {
      while (!stop.signal.aborted && !given?.aborted) {
        try {
          return await client.withAbortSignal(stop.signal, ask);
        } catch (error) {
          if (error instanceof KeelsonError) throw error;
          if (!stop.signal.aborted) cause = Object(error).cause ?? error;
          if (isGrpcServiceError(cause) && REFUSALS.includes(cause.code))
            throw new KeelsonError("invalid_option", `Temporal at ${address} refused: ${messageOf(cause)}`, {
              cause,
            });
          await sleep(machine, RETRY_MS, stop.signal).catch(() => {});
        }
      }
    } finally {
      timer.cancel();
      given?.removeEventListener("abort", abort);
    }
    const why = cause ? ` (${messageOf(cause)})` : "";
    const message = `Temporal at ${address} gave no answer about ${run}${why}. What was asked may yet be recorded: look before you ask again.`;
    throw new KeelsonError("host_unavailable", message, { cause });
  }
}
