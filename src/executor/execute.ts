import { KeelsonError } from "../core/error.ts";
import { known } from "../core/plan.ts";
import { Rejected } from "../graph/effect.ts";
import type { Assignment, Report } from "./assignment.ts";
import { faultOf, isStorageFailure, retryAdvice } from "./faults.ts";
import { perform } from "./roles.ts";
import { Task } from "./task.ts";

/** The longest delay that a timer can hold. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export interface Execution {
  /** Rejects only if the database fails. What user code throws is an outcome. */
  report: Promise<Report>;
  /** Fires the attempt's abort signal. Code that ignores it may still report. */
  stop(reason: Error): void;
}

/** Runs one attempt of user code. */
export function execute(assignment: Assignment): Execution {
  const task = new Task(assignment);
  const { role } = known(task.visit.task, "a task");
  const { timeoutMs } = task.node;
  const work = perform(task, role).then(
    (result): Report => ({
      outcome: { kind: "succeeded", result, spent: task.meter.spent },
      blobs: task.blobs,
    }),
    (thrown: unknown) => failed(task, thrown),
  );
  if (timeoutMs === undefined) return { report: work, stop: (reason) => task.stop(reason) };

  let timer: NodeJS.Timeout | undefined;
  const report = new Promise<Report>((resolve, reject) => {
    let timedOut = false;
    timer = setTimeout(
      () => {
        timedOut = true;
        const error = new KeelsonError("timeout", `It did not finish within ${timeoutMs} ms.`);
        resolve(failed(task, error));
        task.stop(error);
      },
      Math.min(timeoutMs, MAX_TIMER_MS),
    );
    work
      .then((finished) => {
        if (timedOut && role === "send" && finished.outcome.kind === "succeeded") {
          assignment.host.late(finished.outcome.result, finished.blobs);
        }
        resolve(finished);
      }, reject)
      .finally(() => clearTimeout(timer));
  });
  const stop = (reason: Error): void => {
    clearTimeout(timer);
    task.stop(reason);
  };
  return { report, stop };
}

function failed(task: Task, thrown: unknown): Report {
  if (isStorageFailure(thrown)) throw thrown;
  const { fault, blobs } = faultOf(task.assignment.environment.vault, thrown, task.path);
  const unsent = !task.called || thrown instanceof Rejected;
  const advice = retryAdvice(thrown, task.code.retryWhen);
  return {
    outcome: { kind: "failed", fault, ...advice, unsent, jitter: Math.random(), spent: task.meter.spent },
    blobs,
  };
}
