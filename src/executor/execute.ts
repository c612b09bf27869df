import { KeelsonError } from "../core/error.ts";
import { known } from "../core/plan.ts";
import { Rejected } from "../graph/effect.ts";
import type { Timer } from "../ports/machine.ts";
import type { Assignment, Report } from "./assignment.ts";
import { faultOf, isStorageFailure, retryAdvice } from "./faults.ts";
import type { Meter } from "./meter.ts";
import { perform } from "./roles.ts";
import { Task } from "./task.ts";

export interface Execution {
  /** Rejects only if the database fails. What user code throws is an outcome. */
  report: Promise<Report>;
  /** Fires the attempt's abort signal. Code that ignores it may still report. */
  stop(reason: Error): void;
  /** Its scope is stopping, and has to wait for its outcome. */
  interrupt(): void;
}

/** Runs one attempt of user code. */
export function execute(assignment: Assignment): Execution {
  const task = new Task(assignment);
  const { role } = known(task.visit.task, "a task");
  const { timeoutMs, idleMs } = task.node;
  const work = perform(task, role).then(
    (result): Report => {
      const { spent, calls } = task.close();
      return { outcome: { kind: "succeeded", result, spent, calls }, blobs: task.blobs };
    },
    (thrown: unknown) => failed(task, thrown),
  );
  const interrupt = (): void => {
    if (role === "send" && task.code.effect?.interruptible)
      task.interrupt(new KeelsonError("cancelled", "Its run is being stopped."));
  };
  if (timeoutMs === undefined && idleMs === undefined)
    return { report: work, stop: (reason) => task.stop(reason), interrupt };

  const timers: Timer[] = [];
  const disarm = (): void => {
    task.onProgress = undefined;
    for (const timer of timers) timer.cancel();
  };
  const report = new Promise<Report>((resolve, reject) => {
    let timedOut = false;
    const arm = (ms: number, message: string): Timer => {
      const expire = (): void => {
        timedOut = true;
        disarm();
        const error = new KeelsonError("timeout", message);
        resolve(failed(task, error));
        task.stop(error);
      };
      const timer = assignment.environment.machine.after(ms, expire);
      timers.push(timer);
      return timer;
    };
    if (timeoutMs !== undefined) arm(timeoutMs, `It did not finish within ${timeoutMs} ms.`);
    const idle = idleMs === undefined ? undefined : arm(idleMs, `It made no progress for ${idleMs} ms.`);
    task.onProgress = () => idle?.restart();
    work
      .then((finished) => {
        if (timedOut && role === "send" && finished.outcome.kind === "succeeded") {
          assignment.host.late(finished.outcome.result, finished.blobs);
        }
        resolve(finished);
      }, reject)
      .finally(disarm);
  });
  const stop = (reason: Error): void => {
    disarm();
    task.stop(reason);
  };
  return { report, stop, interrupt };
}

/** Libraries hide what a metered model throws behind errors of their own, so the obstacle is the cause. */
function obstacleOf(task: Task, thrown: unknown): Meter["obstacle"] {
  // What an effect throws says whether it happened, and a skip is a decision.
  const stands = task.visit.effect || (thrown instanceof KeelsonError && thrown.code === "skipped");
  const { obstacle } = task.meter;
  if (stands || !obstacle) return undefined;
  if (obstacle.error === thrown) return obstacle;
  const { code, message } = obstacle.error;
  return { ...obstacle, error: new KeelsonError(code, message, { cause: thrown }) };
}

function failed(task: Task, caught: unknown): Report {
  if (isStorageFailure(caught)) throw caught;
  const obstacle = obstacleOf(task, caught);
  if (obstacle?.until) return { outcome: { kind: "paused", ...obstacle.until, ...task.close() }, blobs: [] };
  const thrown = obstacle?.error ?? caught;
  const { vault, machine } = task.assignment.environment;
  const { fault, blobs } = faultOf(vault, thrown, task.path);
  const unsent = !task.called || thrown instanceof Rejected;
  const advice = retryAdvice(thrown, task.code.retryWhen);
  return {
    outcome: { kind: "failed", fault, ...advice, unsent, jitter: machine.random(), ...task.close() },
    blobs,
  };
}
