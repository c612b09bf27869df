import { charge, commit, sum } from "./envelope.ts";
import type { Event } from "./events.ts";
import { known } from "./plan.ts";
import { type Scope, type State, visitOf, write } from "./state.ts";

/** What an event means for a scope's task, and for the envelopes that it spends from. */
export function applyToTask(state: State, scope: Scope, event: Event): void {
  const visit = visitOf(scope);
  const task = visit.task;
  switch (event.type) {
    case "task.scheduled":
      visit.task = { role: event.role, notBefore: event.notBefore, booked: event.booked };
      visit.starved = undefined;
      return;
    case "budget.starved": {
      const { envelope, reason, role, admit } = event;
      visit.starved = { envelope, reason, role, admit };
      visit.task = undefined;
      return;
    }
    case "task.due":
      known(task, "a due task").notBefore = undefined;
      return;
    case "attempt.started":
      known(task, "a started task").attempt = event.attempt;
      state.attempts = event.attempt;
      return;
    case "budget.reserved":
      known(task, "a reserving task").reserved = sum(task?.reserved, event.amount);
      commit(state, scope, event.amount, 1);
      return;
    case "attempt.succeeded":
      if (task?.role === "run" && event.value) {
        // Parsing an input gives the same revision its final form.
        if (visit.node === 0) scope.values[0] = event.value;
        else write(scope, visit.node, event.value);
      }
      if (!visit.effect) visit.failures = visit.losses = 0;
      break;
    case "attempt.failed":
      if (task?.role !== "lookup") visit.failures++;
      break;
    case "attempt.lost":
      visit.losses++;
      break;
    case "attempt.paused":
    case "task.withdrawn":
      break;
    default:
      return;
  }
  if (task?.reserved) commit(state, scope, task.reserved, -1);
  if (event.spent) charge(state, scope, event.spent);
  if (visit.effect) {
    visit.effect.inFlight = undefined;
    if (task?.role === "lookup" && event.type !== "attempt.lost") visit.effect.lookups++;
  }
  visit.task = undefined;
}
