import { type Limits, RESOURCES, type Resource, type Spend } from "./plan.ts";
import { parentOf, type Scope, type State } from "./state.ts";

// A scope with a limit holds the whole of it in its parent while it is open. So only the nearest limit
// above a task has to be asked, and siblings can never overdraw a parent between them.

/** How much of a resource a scope may still reserve. Infinity when nothing limits it. */
export function available(state: State, scope: Scope | undefined, resource: Resource): number {
  for (let at = scope; at; at = parentOf(state, at)) {
    const limit = at.limit?.[resource];
    if (limit !== undefined) return Math.max(0, limit - (at.committed?.[resource] ?? 0));
  }
  return Number.POSITIVE_INFINITY;
}

/** Says what does not fit, or nothing if all of it does. */
export function shortfall(state: State, scope: Scope, amount: Spend): string | undefined {
  for (const resource of RESOURCES) {
    const wanted = amount[resource] ?? 0;
    const left = available(state, scope, resource);
    if (wanted > left) return `needs ${quantity(resource, wanted)} and has ${quantity(resource, left)} left`;
  }
  return undefined;
}

function quantity(resource: Resource, amount: number): string {
  return resource === "microUsd" ? `$${amount / 1e6}` : `${amount} ${resource}`;
}

function claim(scope: Scope, resource: Resource): number {
  return Math.max(scope.limit?.[resource] ?? 0, scope.committed?.[resource] ?? 0);
}

/** Commits (`sign` 1) or frees (`sign` -1) an amount, as far up the tree as it is felt. */
export function commit(state: State, scope: Scope | undefined, amount: Spend, sign: 1 | -1): void {
  for (const resource of RESOURCES) {
    let change = sign * (amount[resource] ?? 0);
    for (let at = scope; at && change !== 0; at = parentOf(state, at)) {
      const before = claim(at, resource);
      at.committed ??= {};
      at.committed[resource] = (at.committed[resource] ?? 0) + change;
      change = claim(at, resource) - before;
    }
  }
}

/** Records real use. It may pass a limit, when a call cost more than was reserved for it. */
export function charge(state: State, scope: Scope, amount: Spend): void {
  commit(state, scope, amount, 1);
  for (let at: Scope | undefined = scope; at; at = parentOf(state, at)) at.spent = sum(at.spent, amount);
  state.spent = sum(state.spent, amount);
}

/** Hands back what an ending scope was given and did not use. */
export function refundUnused(state: State, scope: Scope): void {
  if (!scope.limit) return;
  const unused: Spend = {};
  for (const resource of RESOURCES)
    unused[resource] = claim(scope, resource) - (scope.committed?.[resource] ?? 0);
  commit(state, parentOf(state, scope), unused, -1);
}

export function sum(a: Spend | undefined, b: Spend): Spend {
  const total: Spend = { ...a };
  for (const resource of RESOURCES) {
    if (b[resource]) total[resource] = (total[resource] ?? 0) + b[resource];
  }
  return total;
}

/** The narrower of two envelopes, in the form that a scope is opened with. */
export function narrowest(now: number, a?: Limits, b?: Limits): { limit?: Spend; deadline?: number } {
  if (!a && !b) return {};
  const least = (name: Resource | "timeMs"): number => Math.min(a?.[name] ?? Infinity, b?.[name] ?? Infinity);
  let limit: Spend | undefined;
  for (const resource of RESOURCES) {
    if (least(resource) < Infinity) limit = { ...limit, [resource]: least(resource) };
  }
  return { limit, deadline: least("timeMs") < Infinity ? now + least("timeMs") : undefined };
}
