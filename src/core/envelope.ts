import type { Envelope } from "./events.ts";
import { type Limits, RESOURCES, type Resource, type Spend } from "./plan.ts";
import { parentOf, type Scope, type State, timekeeperOf } from "./state.ts";

// A scope with a limit holds the whole of it in its parent while it is open. So only the nearest limit
// above a task has to be asked, and siblings can never overdraw a parent between them.

/** The nearest scope, at or above this one, that limits a resource. */
export function limiterOf(state: State, scope: Scope | undefined, resource: Resource): Scope | undefined {
  let at = scope;
  while (at && at.limit?.[resource] === undefined) at = parentOf(state, at);
  return at;
}

/** How much of a resource a scope may still reserve. Infinity when nothing limits it. */
export function available(state: State, scope: Scope | undefined, resource: Resource): number {
  const limiter = limiterOf(state, scope, resource);
  return Math.max(0, (limiter?.limit?.[resource] ?? Infinity) - (limiter?.committed?.[resource] ?? 0));
}

/** When the time of a scope, or of one above it, runs out. Infinity if never. */
export function deadlineOf(state: State, scope: Scope | undefined): number {
  return scope
    ? Math.min(scope.deadline ?? Infinity, deadlineOf(state, timekeeperOf(state, scope)))
    : Infinity;
}

/** Says what does not fit and, if that envelope waits to be raised, which it is. Nothing if all fits. */
export function shortfall(
  state: State,
  scope: Scope,
  amount: Spend,
): { lack: string; envelope?: string } | undefined {
  for (const resource of RESOURCES) {
    const wanted = amount[resource] ?? 0;
    const left = available(state, scope, resource);
    if (wanted <= left) continue;
    const limiter = limiterOf(state, scope, resource);
    const lack = `needs ${quantity(resource, wanted)} and has ${quantity(resource, left)} left`;
    return { lack, envelope: limiter?.waits && limiter.id };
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

/** Changes a scope's limit, and what it holds in its parent with it. */
export function setLimit(state: State, scope: Scope, limit: Spend | undefined): void {
  const held = (): Spend =>
    Object.fromEntries(RESOURCES.map((resource) => [resource, claim(scope, resource)]));
  commit(state, parentOf(state, scope), held(), -1);
  scope.limit = limit;
  commit(state, parentOf(state, scope), held(), 1);
}

export function sum(a: Spend | undefined, b: Spend): Spend {
  const total: Spend = { ...a };
  for (const resource of RESOURCES) {
    if (b[resource]) total[resource] = (total[resource] ?? 0) + b[resource];
  }
  return total;
}

/** The narrower of two budgets. */
export function narrower(a: Limits = {}, b: Limits = {}): Limits {
  const limits: Limits = { waits: a.waits ?? b.waits };
  for (const name of [...RESOURCES, "timeMs"] as const) {
    const least = Math.min(a[name] ?? Infinity, b[name] ?? Infinity);
    if (least < Infinity) limits[name] = least;
  }
  return limits;
}

/** A budget in the form that a scope is opened with. */
export function envelopeOf(now: number, { timeMs, waits, tools: _, ...limit }: Limits = {}): Envelope {
  return {
    limit: Object.keys(limit).length > 0 ? limit : undefined,
    deadline: timeMs === undefined ? timeMs : now + timeMs,
    waits,
  };
}
