import type { Attempt, TaskDetail } from "../../api/task-shapes.ts";
import type { Host } from "../../ports/host.ts";
import { describeArtifact, encodeIfAny } from "../wire.ts";
import { artifactsIn } from "./artifacts.ts";
import type { Outline, Stay } from "./outline.ts";

const EVENTS_SHOWN = 200;

const OUTCOMES = {
  "attempt.succeeded": "succeeded",
  "attempt.failed": "failed",
  "attempt.paused": "paused",
  "attempt.lost": "lost",
  "task.withdrawn": "withdrawn",
} as const;

export function attemptsOf({ events }: Stay): Attempt[] {
  const attempts = new Map<number | undefined, Attempt>();
  let role = "run";
  for (const event of events) {
    if (event.type === "node.entered" || event.type === "task.scheduled") role = event.role ?? role;
    if (event.type === "attempt.started")
      attempts.set(event.attempt, { role, startedAt: event.at, outcome: "running", sent: false });
    const attempt = "attempt" in event ? attempts.get(event.attempt) : undefined;
    if (!attempt) continue;
    if (event.type === "effect.sending") attempt.sent = true;
    if (!(event.type in OUTCOMES)) continue;
    const fault = "fault" in event ? event.fault : undefined;
    attempt.outcome = OUTCOMES[event.type as keyof typeof OUTCOMES];
    attempt.endedAt = event.at;
    attempt.finding = "label" in event ? event.label : undefined;
    attempt.error = fault?.message;
    attempt.stack = fault?.stack;
  }
  return [...attempts.values()];
}

export async function taskDetailOf(host: Host, outline: Outline, id: string): Promise<TaskDetail> {
  const stay = outline.stay(id);
  const output = stay.output && (await host.value(id, stay.output));
  const faults = stay.events.flatMap(
    (event) =>
      ("fault" in event && event.fault) ||
      ("ending" in event && "fault" in event.ending && event.ending.fault) ||
      [],
  );
  const fault = stay.span.error && faults.at(-1);
  const error = fault && (await host.value(id, { fault }));
  return {
    task: outline.describeStay(stay),
    output: encodeIfAny(output),
    error: encodeIfAny(error),
    attempts: attemptsOf(stay),
    artifacts: [...artifactsIn([output, error]).values()].map(describeArtifact),
    events: stay.events.slice(-EVENTS_SHOWN),
  };
}
