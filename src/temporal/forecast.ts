import { decide } from "../core/decide.ts";
import type { Input } from "../core/inputs.ts";
import { commandOf, isRunning, overdue } from "../core/pending.ts";
import type { Plan } from "../core/plan.ts";
import { flowOf, nodeOf, type Scope, type State, visitOf } from "../core/state.ts";

/** The state is copied, so a larger one would cost more than the round trip that is saved. */
const MAX_SCOPES = 32;
const MAX_FAN = 64;

/** Whether a task only reads the scope to say what comes next: an output, an exit test, a route or an input. */
function isGlue(plan: Plan, scope: Scope): boolean {
  const role = visitOf(scope).task?.role;
  if (role !== "run") return role === "until" || role === "choose" || role === "prepare";
  const { kind } = nodeOf(plan, scope);
  return kind === "input" || (kind === "done" && !flowOf(plan, scope).inline);
}

/** The one scope that has a task to start or to watch. */
function soleScope(state: State): Scope | undefined {
  const [scope, other] = Object.values(state.scopes).filter(commandOf);
  return other ? undefined : scope;
}

/**
 * What the workflow will decide about a run that does one thing at a time, if nothing else reaches it first. Glue that
 * follows an attempt can then run at once and go back in the same reply, so that a pass of a loop is one activity and
 * not three. Steps, validators and effects never run ahead of the history.
 */
export class Forecast {
  readonly plan: Plan;
  readonly state: State;

  private constructor(plan: Plan, state: State) {
    this.plan = plan;
    this.state = structuredClone(state);
  }

  static of(plan: Plan, state: State): Forecast | undefined {
    const scopes = Object.values(state.scopes);
    if (scopes.length > MAX_SCOPES || scopes.some(({ visit }) => (visit?.fan?.size ?? 0) > MAX_FAN))
      return undefined;
    const scope = soleScope(state);
    // Nothing may stand between a receipt and the history.
    return scope && !scope.visit?.effect ? new Forecast(plan, state) : undefined;
  }

  /** Takes an attempt's success, and starts the glue that follows from it, if any. */
  after(input: Input, now: number): { scope: Scope; attempt: number } | undefined {
    const { plan, state } = this;
    if (input.type !== "finish" || input.outcome.kind !== "succeeded") return undefined;
    if (state.stranded !== undefined || overdue(state, now).length > 0) return undefined;
    if (!Array.isArray(decide(plan, state, input, now))) return undefined;
    const scope = soleScope(state);
    if (!scope || commandOf(scope)?.type !== "start" || !isGlue(plan, scope)) return undefined;
    decide(plan, state, { type: "start", scope: scope.id }, now);
    return isRunning(state, scope.id, state.attempts) ? { scope, attempt: state.attempts } : undefined;
  }
}
