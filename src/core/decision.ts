import { apply } from "./apply.ts";
import type { Event, Role } from "./events.ts";
import type { Plan } from "./plan.ts";
import type { Ending } from "./ref.ts";
import { planOf, type Scope, type State, visitOf } from "./state.ts";

/** Work that follows from an event. It is queued, so the stack stays flat however far it spreads. */
export type FollowUp = { enter: number; scope: Scope } | { ended: Scope; ending: Ending };

/** The handling of one input: the events so far, already applied, and what is still to follow. */
export class Decision {
  readonly events: Event[] = [];
  readonly agenda: FollowUp[] = [];
  readonly #begun: Plan;
  readonly state: State;
  readonly now: number;

  constructor(plan: Plan, state: State, now: number) {
    this.#begun = plan;
    this.state = state;
    this.now = now;
  }

  get plan(): Plan {
    return planOf(this.#begun, this.state);
  }

  emit(event: Event): void {
    apply(this.plan, this.state, event);
    this.events.push(event);
  }

  schedule(scope: Scope, role: Role, delayMs = 0): void {
    const notBefore = delayMs > 0 ? this.now + delayMs : undefined;
    this.emit({ type: "task.scheduled", scope: scope.id, role, notBefore });
  }

  enter(scope: Scope, node: number): void {
    this.agenda.push({ enter: node, scope });
  }

  proceed(scope: Scope): void {
    this.enter(scope, visitOf(scope).node + 1);
  }
}
