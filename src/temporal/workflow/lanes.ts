import {
  ActivityCancellationType,
  ActivityFailure,
  CancellationScope,
  isCancellation,
  scheduleActivity,
  TimeoutFailure,
} from "@temporalio/workflow";
import type { Input, Refusal } from "../../core/inputs.ts";
import { commandOf, isRunning } from "../../core/pending.ts";
import {
  type AttemptId,
  codeQueueOf,
  type Errand,
  type Foreseen,
  type Lane,
  type Reply,
  type Start,
  type Word,
} from "../protocol.ts";
import type { Outbox } from "./outbox.ts";

/** Temporal allows 2,000 pending activities, and slows down well before that. */
const MAX_LANES = 200;
const MAX_LANE_SIZE = 50;
/** Attempts that start together are spread over this many activities before any activity gets more. */
const SPREAD = 4;
/** Errands carry the unexported events, which saves a round trip, unless that would put more than this into history. */
const MAX_CARRIED_LENGTH = 32 * 1024;
const MIN_PICK_UP_MS = 1000;

interface Tracked {
  lane: Lane;
  /** How many batches must be in the journal before its next errand is acted on. */
  needs: number;
  /** The errand under way. */
  errand?: { scope: CancellationScope; recalled: boolean; brief: boolean };
  /** What came of the last one, until that is decided. */
  back?: Word | "lost";
  /** How many batches the last one's process had to go by, if that was all of them. */
  knew?: number;
}

type Decide = (input: Input) => Refusal | undefined;

function sharedQueueOf({ queue, shape }: Start): string | undefined {
  return queue && codeQueueOf(queue, shape);
}

/** Where a run's new attempts go, if anywhere. */
export function queueOf(run: Start): string | undefined {
  const { lender, shape } = run.terms;
  return (shape === run.shape ? lender : undefined) ?? sharedQueueOf(run);
}

/**
 * The attempts that are running. An attempt lives in its process and not in an activity: each activity returns when
 * the attempt has something to commit, and the next brings the answer. So what it commits is in the history before it
 * goes on, a process that was given up on is never answered, and no attempt ends with the execution.
 */
export class Lanes {
  /** How many batches errands have been given to export. */
  carried = 0;
  readonly #run: Start;
  readonly #outbox: Outbox;
  readonly #stir: () => void;
  #all: Tracked[];
  /** After a loss the database may be down, and more errands would only be lost too. */
  #provenBy = 0;

  constructor(run: Start, outbox: Outbox, stir: () => void) {
    this.#run = run;
    this.#outbox = outbox;
    this.#stir = stir;
    this.#all = run.lanes.map((lane) => ({ lane, needs: 0 }));
  }

  get lanes(): Lane[] {
    return this.#all.map(({ lane }) => lane);
  }

  /** How many more attempts may start now. */
  get room(): number {
    return (MAX_LANES - this.#all.length) * MAX_LANE_SIZE;
  }

  get isStill(): boolean {
    return this.#all.every(({ errand, back }) => !errand && !back);
  }

  /** Whether an errand is out that may stay out for long. */
  get lingers(): boolean {
    return this.#all.some(({ errand }) => errand && !errand.brief);
  }

  /** Decides what has come back. `isFirst` says whether the next batch is still empty. */
  collect(decide: Decide, isFirst: () => boolean): void {
    const needs = this.#outbox.decided + 1;
    for (const tracked of this.#all) {
      const { lane, back } = tracked;
      tracked.back = undefined;
      if (back === "lost") {
        for (const attempt of lane.attempts) decide({ type: "lose", ...attempt });
        this.#provenBy = needs;
      } else if (back) {
        const undisturbed = tracked.knew === this.#outbox.decided && isFirst();
        lane.verdicts = back.said.map((input) => decide(input) ?? null);
        if (undisturbed) this.#follow(lane, back.ahead, decide);
        tracked.needs = needs;
      }
    }
  }

  /** Gives up on processes that are known to be dead, without waiting for their leases. */
  bury(gone: string[], decide: Decide): void {
    for (const tracked of this.#all) {
      const { home, attempts } = tracked.lane;
      if (home === undefined || !gone.includes(home)) continue;
      for (const attempt of attempts) decide({ type: "lose", ...attempt });
      recall(tracked);
    }
  }

  /** Forgets attempts that have ended. A process stops its own when it reads that in the journal. */
  prune(): void {
    for (const tracked of this.#all) {
      const { lane } = tracked;
      lane.attempts = lane.attempts.filter(({ scope, attempt }) =>
        isRunning(this.#run.state, scope, attempt),
      );
      if (lane.attempts.length === 0 && lane.home === undefined) recall(tracked);
    }
    this.#all = this.#all.filter(({ lane, errand }) => errand || lane.attempts.length > 0);
  }

  /** Takes attempts whose start is in the next batch. */
  open(attempts: AttemptId[]): void {
    const count = Math.min(SPREAD, MAX_LANES - this.#all.length);
    const size = Math.min(MAX_LANE_SIZE, Math.ceil(attempts.length / count));
    for (const [index, { attempt: id }] of attempts.entries()) {
      if (index % size !== 0) continue;
      const lane = { id, attempts: attempts.slice(index, index + size), leaseMs: this.#run.terms.leaseMs };
      this.#all.push({ lane, needs: this.#outbox.decided + 1 });
    }
  }

  /** Asks errands to come back. One that no process has taken does so at once, and can be sent elsewhere. */
  recall(which: (lane: Lane) => boolean): void {
    for (const tracked of this.#all) if (which(tracked.lane)) recall(tracked);
  }

  /** Sends an errand for each lane that has none out and can have one. */
  send(brief: boolean): void {
    const outbox = this.#outbox;
    const idle = this.#all.filter(({ errand }) => !errand);
    this.#provenBy = Math.min(this.#provenBy, outbox.decided);
    for (const tracked of idle) {
      tracked.needs = Math.min(tracked.needs, outbox.decided);
      const queue = tracked.lane.home ?? queueOf(this.#run);
      const carries =
        outbox.exported >= this.#provenBy &&
        outbox.lengthUpTo(tracked.needs) * idle.length <= MAX_CARRIED_LENGTH;
      if (queue === undefined || (!carries && outbox.exported < tracked.needs)) continue;
      this.carried = Math.max(this.carried, tracked.needs);
      void this.#attend(tracked, queue, brief);
    }
  }

  /** Takes what a process has run ahead, as far as the core agrees. Whatever is left runs again in the ordinary way. */
  #follow(lane: Lane, ahead: Foreseen[], decide: Decide): void {
    const { state } = this.#run;
    for (const { scope, attempt, visit, role, outcome } of ahead) {
      const at = state.scopes[scope];
      if (!at || at.visit?.id !== visit || at.visit.task?.role !== role) return;
      if (commandOf(at)?.type !== "start" || state.attempts + 1 !== attempt) return;
      decide({ type: "start", scope });
      if (!isRunning(state, scope, attempt)) return;
      if (outcome) decide({ type: "finish", scope, attempt, outcome });
      else lane.attempts.push({ scope, attempt });
    }
  }

  async #attend(tracked: Tracked, taskQueue: string, brief: boolean): Promise<void> {
    const { lane } = tracked;
    const scope = new CancellationScope();
    tracked.errand = { scope, recalled: false, brief };
    const whole = tracked.needs === this.#outbox.decided;
    tracked.knew = whole ? tracked.needs : undefined;
    lane.sentAt ??= Date.now();
    // Both timeouts run from after an attempt's last question, so leave to send is good for a lease from the asking.
    const pickUpMs = Math.max(MIN_PICK_UP_MS, lane.sentAt + lane.leaseMs - Date.now());
    const options = {
      taskQueue,
      retry: { maximumAttempts: 1 },
      scheduleToStartTimeout: taskQueue === sharedQueueOf(this.#run) ? undefined : pickUpMs,
      heartbeatTimeout: lane.leaseMs,
      startToCloseTimeout: "3650 days",
      cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    } as const;
    try {
      const reply = await this.#outbox.through(tracked.needs, (log) =>
        scope.run(() =>
          scheduleActivity<Reply>("attend", [{ log, lane, brief, whole } satisfies Errand], options),
        ),
      );
      Object.assign(lane, { home: reply.home, verdicts: undefined, sentAt: undefined });
      tracked.back = reply;
    } catch (error) {
      if (!(error instanceof ActivityFailure) && !isCancellation(error)) throw error;
      const { cause } = error as Error;
      const unclaimed = cause instanceof TimeoutFailure && cause.timeoutType === "SCHEDULE_TO_START";
      if (lane.home === undefined) lane.sentAt = undefined;
      // An errand that was taken always ends with a reply, so one that was cancelled was never taken.
      if (unclaimed && lane.home === undefined) this.#dismiss(taskQueue);
      else if (!isCancellation(error)) tracked.back = "lost";
      this.carried = 0;
    }
    tracked.errand = undefined;
    this.#stir();
  }

  #dismiss(lender: string): void {
    if (this.#run.terms.lender === lender) this.#run.terms.lender = undefined;
  }
}

function recall({ errand }: Tracked): void {
  if (!errand || errand.recalled) return;
  errand.recalled = true;
  errand.scope.cancel();
}
