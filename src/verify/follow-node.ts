import type { Event } from "../core/events.ts";
import type { Flow } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import { add, amountsOf, type Frame, type Stay, upFrom } from "./frame.ts";

/** What is kept of the run as a whole. */
interface Records {
  attempts: number;
  readonly keys: Set<string>;
  readonly signals: Map<number, string>;
  indexOf(flow: Flow, name: string): number;
}

export function complete(frame: Frame, stay: Stay, value: Ref): void {
  frame.values.set(stay.node.name, value);
  stay.completed = true;
}

export function followTask(frame: Frame, stay: Stay, event: Event): void {
  switch (event.type) {
    case "task.scheduled":
      stay.task = event.role;
      stay.starved = false;
      return;
    case "budget.starved":
      stay.task = undefined;
      stay.starved = true;
      return;
    case "attempt.started":
      stay.attempt = { number: event.attempt, reserved: {} };
      return;
    case "budget.reserved":
      for (const [resource, amount] of amountsOf(event.amount)) {
        add(stay.attempt?.reserved ?? {}, resource, amount);
        for (const above of upFrom(frame)) add(above.reserved, resource, amount);
      }
      return;
    case "attempt.succeeded":
      stay.result = { ...event, role: stay.task };
      if (stay.task) stay.finished.add(stay.task);
      if (stay.task !== "lookup") stay.failures = 0;
      if (stay.task === "run" && event.value) complete(frame, stay, event.value);
      break;
    case "attempt.failed":
      if (stay.task !== "lookup") stay.failures++;
      break;
    case "attempt.lost":
    case "attempt.paused":
    case "task.withdrawn":
      break;
    default:
      return;
  }
  for (const [resource, amount] of amountsOf(stay.attempt?.reserved)) {
    const unused = amount - Math.min(amount, event.spent?.[resource] ?? 0);
    for (const above of upFrom(frame)) add(above.reserved, resource, -unused);
  }
  stay.task = stay.attempt = undefined;
}

export function followNode(trail: Records, frame: Frame, stay: Stay, event: Event): void {
  switch (event.type) {
    case "attempt.started":
      trail.attempts = event.attempt;
      return;
    case "node.routed":
      stay.route = event.label;
      return;
    case "node.completed":
    case "node.replayed":
      complete(frame, stay, event.value);
      return;
    case "wait.opened":
      stay.wait = { ...event };
      return;
    case "wait.rang":
      if (stay.wait) stay.wait.rung = true;
      return;
    case "wait.closed":
      stay.wait = undefined;
      for (const number of event.taken ?? []) trail.signals.delete(number);
      return;
    case "fan.opened":
      stay.fan = {
        size: event.size,
        deadline: event.deadline,
        ended: 0,
        succeeded: 0,
        endings: [],
        started: new Set(),
        places: new Map(stay.result?.steps?.map(({ id }, index) => [id, index])),
      };
      return;
    case "join.closed": {
      if (!stay.fan) return;
      stay.fan.closed = true;
      const { size, endings } = stay.fan;
      const labels =
        stay.node.kind === "parallel"
          ? stay.node.branches.map(({ label }) => label)
          : stay.result?.steps?.map(({ id }) => id);
      const join = {
        visit: stay.id,
        labels,
        size,
        opened: stay.opened,
        endings,
        unfinished: event.unfinished,
      };
      if (event.fired) complete(frame, stay, { join });
      return;
    }
    case "guard.passed":
      frame.passes.set(stay.node.name, { record: event.pass, subject: frame.values.get(event.pass.of) });
      complete(frame, stay, { json: event.pass });
      return;
    case "review.opened":
      stay.review = { digest: event.digest, revision: event.revision, open: true };
      if (stay.index >= (frame.unedited?.review ?? 0)) frame.unedited = undefined;
      return;
    case "review.answered":
      if (stay.review) stay.review.open = false;
      if (stay.review && event.answer === "approve") stay.review.approvedBy = event.by;
      frame.mayReturn = event.answer === "deny";
      // In a fork, an effect that a person lets through is prepared again.
      stay.finished.delete("prepare");
      return;
    case "review.edited": {
      const review = trail.indexOf(frame.flow, event.review.slice(frame.id.length + 1).replace(/@\d+$/, ""));
      const value = frame.unedited?.of === event.of ? frame.unedited.value : frame.values.get(event.of);
      frame.unedited = { of: event.of, value, review };
      frame.values.set(event.of, event.value);
      frame.mayReturn = true;
      return;
    }
    case "review.edit_refused":
      if (frame.unedited?.value) frame.values.set(frame.unedited.of, frame.unedited.value);
      frame.mayReturn = frame.unedited !== undefined;
      frame.unedited = undefined;
      return;
    case "review.closed":
      if (stay.review) stay.review.open = false;
      return;
    case "effect.intended":
      stay.effect = { intent: event, sends: new Set(), doubtful: new Set() };
      trail.keys.add(event.key);
      for (const { guard, review } of event.passes) {
        const pass = frame.passes.get(guard);
        if (pass && review !== undefined) pass.spent = true;
      }
      return;
    default:
  }
}
