import type { Complaint, Rule, Scene } from "../rule.ts";

function isRunning({ attempt }: { attempt?: number }, { stay }: Scene): Complaint {
  const running = stay?.attempt?.number;
  return (
    attempt !== running &&
    `Attempt ${attempt} moved the run, while ${running === undefined ? "no attempt" : `attempt ${running}`} was running.`
  );
}

export const ATTEMPT_RULES: Rule[] = [
  {
    name: "finished-once",
    guarantee: "durable",
    on: {
      "attempt.started": (_, { stay }) =>
        stay?.task !== "lookup" &&
        stay?.task !== undefined &&
        stay.finished.has(stay.task) &&
        `Its "${stay.task}" task had finished, and was started again.`,
    },
  },
  {
    name: "one-attempt-at-a-time",
    guarantee: "one owner",
    on: {
      "attempt.started": ({ attempt }, { trail, stay }) => {
        if (attempt <= trail.attempts) return `The attempt number ${attempt} was used before.`;
        if (stay?.attempt)
          return `Attempt ${attempt} began while attempt ${stay.attempt.number} was running.`;
        return !stay?.task && `Attempt ${attempt} began with no task to run.`;
      },
      "attempt.succeeded": isRunning,
      "attempt.failed": isRunning,
      "attempt.paused": isRunning,
      "attempt.lost": isRunning,
      "attempt.emitted": isRunning,
      "task.withdrawn": isRunning,
      "budget.reserved": isRunning,
      "effect.sending": isRunning,
    },
  },
];
