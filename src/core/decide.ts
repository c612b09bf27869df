import { concludeAttempt } from "./attempts.ts";
import { outOfTime, raiseBudget, starve } from "./budgets.ts";
import { Decision } from "./decision.ts";
import { permitSend, resolveUnknown, settleByLateReceipt } from "./effects.ts";
import { envelopeOf, narrower, shortfall } from "./envelope.ts";
import type { Event } from "./events.ts";
import { answerReview, expireReview, reviseReview } from "./guards.ts";
import { type Input, type Refusal, STALE } from "./inputs.ts";
import { passJoinDeadline } from "./joins.ts";
import { migrate } from "./migration.ts";
import { concludeChild, enterNode } from "./nodes.ts";
import { commandOf } from "./pending.ts";
import { known, type Plan } from "./plan.ts";
import { failure } from "./ref.ts";
import { stopScope } from "./scopes.ts";
import { nodeOf, type Scope, type State, visitOf } from "./state.ts";
import { receiveSignal, tickWait } from "./waits.ts";

/**
 * Gives a run one input at the time `now`, and returns the events that follow, or a refusal.
 * The events have been applied to `state`; a refusal leaves it untouched. The host commits the events
 * before it acts on the state, and discards the state if it cannot.
 */
export function decide(plan: Plan, state: State, input: Input, now: number): Event[] | Refusal {
  const decision = new Decision(plan, state, now);
  const refusal = accept(decision, input);
  if (refusal) return refusal;
  // The loop also visits what its own body adds.
  for (const next of decision.agenda) {
    if ("enter" in next) enterNode(decision, next.scope, next.enter);
    else concludeChild(decision, next.ended, next.ending);
  }
  return decision.events;
}

function accept(decision: Decision, input: Input): Refusal | undefined {
  const { state } = decision;
  switch (input.type) {
    case "approve":
    case "deny":
      return answerReview(decision, input);
    case "revise":
      return reviseReview(decision, input);
    case "resolve":
      return resolveUnknown(decision, input);
    case "raise":
      return raiseBudget(decision, input);
    case "signal":
      return receiveSignal(decision, input);
    case "cancel": {
      const scope = Object.hasOwn(state.scopes, input.id) ? state.scopes[input.id] : undefined;
      if (!scope) return { code: "not_open", message: "It has ended." };
      const message = `Cancelled by ${input.by}${input.note ? `: ${input.note}` : "."}`;
      stopScope(decision, scope, failure("cancelled", "cancelled", message, scope.visit?.id), input.by);
      return undefined;
    }
    case "begin": {
      if (state.ending || Object.hasOwn(state.scopes, "")) return STALE;
      const envelope = envelopeOf(decision.now, narrower(input.budget, decision.plan.flows[0]?.budget));
      decision.emit({ type: "run.started", scope: "", input: input.input, fork: input.fork, ...envelope });
      decision.enter(known(state.scopes[""], "the root scope"), 0);
      return undefined;
    }
    case "migrate":
      return migrate(decision, input);
    case "strand":
      if (state.ending || state.stranded === input.difference) return STALE;
      decision.emit({ type: "run.stranded", scope: "", difference: input.difference });
      return undefined;
    case "resume":
      if (input.claim && !state.ending) decision.emit({ type: "run.claimed", scope: "", ...input.claim });
      resume(decision);
      return undefined;
    case "late": {
      const { visit, attempt, result } = input;
      decision.emit({ type: "attempt.late", scope: input.scope, visit, attempt, ...result });
      const scope = state.scopes[input.scope];
      if (scope?.visit?.id === visit) settleByLateReceipt(decision, scope, attempt, result);
      return undefined;
    }
    default: {
      const scope = state.scopes[input.scope];
      return scope?.visit ? acceptForScope(decision, scope, input) : STALE;
    }
  }
}

function acceptForScope(
  decision: Decision,
  scope: Scope,
  input: Exclude<Extract<Input, { scope: string }>, { type: "late" }>,
): Refusal | undefined {
  if ("attempt" in input && visitOf(scope).task?.attempt !== input.attempt) return STALE;
  switch (input.type) {
    case "start": {
      if (commandOf(scope)?.type !== "start") return STALE;
      const { task, effect } = visitOf(scope);
      const late = effect ? undefined : outOfTime(decision.state, scope, decision.now);
      if (late && task) starve(decision, scope, late.id, "Its time budget ran out.", { role: task.role });
      else decision.emit({ type: "attempt.started", scope: scope.id, attempt: decision.state.attempts + 1 });
      return undefined;
    }
    case "emit":
      decision.emit({
        type: "attempt.emitted",
        scope: scope.id,
        attempt: input.attempt,
        chunks: input.chunks,
      });
      return undefined;
    case "finish":
      concludeAttempt(decision, scope, input.attempt, input.outcome);
      return undefined;
    case "lose":
      concludeAttempt(decision, scope, input.attempt);
      return undefined;
    case "tick":
      return tick(decision, scope);
    case "send":
      return permitSend(decision, scope, input.attempt);
    case "reserve": {
      const { attempt, amount, call } = input;
      const short = shortfall(decision.state, scope, amount);
      if (short) {
        return {
          code: "budget_exhausted",
          message: `The budget is exhausted: the next call ${short.lack}.`,
          envelope: short.envelope,
        };
      }
      decision.emit({ type: "budget.reserved", scope: scope.id, attempt, amount, call });
      return undefined;
    }
    default: {
      const command = commandOf(scope);
      if (command?.type !== "acquire" || command.key !== input.key) return STALE;
      if (input.type === "acquired") {
        decision.emit({ type: "effect.acquired", scope: scope.id, key: input.key });
        decision.schedule(scope, "send");
      } else if (visitOf(scope).effect?.blockedBy !== input.heldBy) {
        decision.emit({ type: "effect.blocked", scope: scope.id, heldBy: input.heldBy });
      }
      return undefined;
    }
  }
}

function tick(decision: Decision, scope: Scope): Refusal | undefined {
  const visit = visitOf(scope);
  const node = nodeOf(decision.plan, scope);
  const passed = (time?: number): boolean => time !== undefined && time <= decision.now;
  if (!scope.stopping && !scope.waits && passed(scope.deadline)) {
    stopScope(decision, scope, failure("exhausted", "time_exhausted", "Its time budget ran out.", visit.id));
  } else if (!scope.stopping && "join" in node && passed(visit.fan?.deadline)) {
    passJoinDeadline(decision, scope, node);
  } else if (passed(visit.review?.expiresAt)) {
    expireReview(decision, scope);
  } else if (passed(visit.task?.notBefore)) {
    decision.emit({ type: "task.due", scope: scope.id });
  } else if (!tickWait(decision, scope)) {
    return STALE;
  }
  return undefined;
}

/** Each time a worker takes a run up, it looks once more for unknown effects and asks again for resources. */
function resume(decision: Decision): void {
  if (decision.state.stranded !== undefined) decision.emit({ type: "run.resumed", scope: "" });
  for (const scope of Object.values(decision.state.scopes)) {
    if (scope.visit?.effect?.blockedBy !== undefined)
      decision.emit({ type: "effect.unblocked", scope: scope.id });
    if (scope.visit?.effect?.waiting === undefined || scope.visit.task) continue;
    const node = nodeOf(decision.plan, scope);
    if (node.kind === "effect" && node.looksUp) decision.schedule(scope, "lookup");
  }
}
