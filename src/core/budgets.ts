import type { Decision } from "./decision.ts";
import { available, envelopeOf, limiterOf, shortfall } from "./envelope.ts";
import type { Role } from "./events.ts";
import type { Answer, Refusal } from "./inputs.ts";
import { type Limits, RESOURCES, type Resource } from "./plan.ts";
import { parentOf, type Scope, type State, scopeAround, timekeeperOf } from "./state.ts";

// An envelope that is declared to wait does not end its work when it runs out. The work starves: it holds
// no task and no reservation until a person raises the envelope.

/** The id under which an envelope waits. It changes with each raise, so repeating one adds nothing. */
export function raiseIdOf(envelope: Pick<Scope, "id" | "raises">): string {
  return `${envelope.id}/budget:${(envelope.raises ?? 0) + 1}`;
}

export function starve(
  decision: Decision,
  scope: Scope,
  envelope: string,
  reason: string,
  then: { role: Role } | { admit: Limits },
): void {
  decision.emit({ type: "budget.starved", scope: scope.id, envelope, reason, ...then });
}

/** The waiting envelope above a scope whose time has run out, if there is one. */
export function outOfTime(state: State, scope: Scope, now: number): Scope | undefined {
  for (let at: Scope | undefined = scope; at; at = timekeeperOf(state, at)) {
    if (at.waits && (at.deadline ?? Infinity) <= now) return at;
  }
  return undefined;
}

/** A child's envelope is held in its parent's, so the envelopes above grow by whatever they lack. */
function widen(decision: Decision, scope: Scope, resource: Resource, amount: number): void {
  const parent = parentOf(decision.state, scope);
  const lack = amount - available(decision.state, parent, resource);
  const above = limiterOf(decision.state, parent, resource);
  if (above && lack > 0) widen(decision, above, resource, lack);
  decision.emit({ type: "budget.widened", scope: scope.id, amount: { [resource]: amount } });
}

export function raiseBudget(
  decision: Decision,
  { id, amount, by, note }: Extract<Answer, { type: "raise" }>,
): Refusal | undefined {
  const { state, now } = decision;
  if (!amount.timeMs && !RESOURCES.some((resource) => amount[resource]))
    return { code: "not_limited", message: "A raise must add something: tokens, usd, calls, bytes or time." };
  const envelope = scopeAround(state, id);
  const starved = Object.values(state.scopes).filter(
    ({ visit }) => envelope && visit?.starved?.envelope === envelope.id,
  );
  if (!envelope || raiseIdOf(envelope) !== id || starved.length === 0)
    return { code: "not_open", message: "It is not waiting." };
  const unlimited = RESOURCES.find(
    (resource) => amount[resource] && envelope.limit?.[resource] === undefined,
  );
  if (unlimited || (amount.timeMs && envelope.deadline === undefined)) {
    return {
      code: "not_limited",
      message: `That budget sets no limit on ${unlimited === "microUsd" ? "usd" : (unlimited ?? "time")}.`,
    };
  }

  const deadline = amount.timeMs ? Math.max(now, envelope.deadline ?? 0) + amount.timeMs : undefined;
  decision.emit({ type: "budget.raised", scope: envelope.id, id, amount, deadline, by, note });
  for (const resource of RESOURCES)
    if (amount[resource]) widen(decision, envelope, resource, amount[resource]);
  for (const scope of starved) {
    const { role, admit } = scope.visit?.starved ?? {};
    const parent = parentOf(state, scope);
    if (role) {
      decision.schedule(scope, role);
    } else if (parent && admit && !shortfall(state, parent, admit)) {
      decision.emit({ type: "scope.admitted", scope: scope.id, ...envelopeOf(now, admit) });
      decision.enter(scope, 0);
    }
  }
  return undefined;
}
