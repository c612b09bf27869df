import type { Input } from "./inputs.ts";
import type { Status } from "./ref.ts";
import type { Scope, State } from "./state.ts";

/** What a host owes one scope. Commands follow from the state alone, so recovery is the normal path. */
export type Command =
  /** Give the `start` input, commit, then run the attempt. */
  | { type: "start" }
  /** Give `finish` when this attempt ends, or `lose` if no one is running it. */
  | { type: "watch"; attempt: number }
  /** Take the resource in the ledger, then give `acquired`. */
  | { type: "acquire"; resource: string; key: string };

export function commandOf({ visit }: Scope): Command | undefined {
  if (visit?.task) {
    if (visit.task.attempt !== undefined) return { type: "watch", attempt: visit.task.attempt };
    return visit.task.notBefore === undefined ? { type: "start" } : undefined;
  }
  const effect = visit?.effect;
  if (effect?.resource === undefined || effect.held) return undefined;
  return { type: "acquire", resource: effect.resource, key: effect.key };
}

/** Whether this very attempt is still the one that its scope is waiting for. */
export function isRunning(state: State, scope: string, attempt: number): boolean {
  return state.scopes[scope]?.visit?.task?.attempt === attempt;
}

/** When the host must give a scope `tick`. Infinity if never. */
export function wakeTimeOf({ visit, deadline, waits, stopping }: Scope): number {
  const retry = visit?.task?.notBefore ?? Infinity;
  if (stopping) return retry;
  return Math.min(
    retry,
    waits ? Infinity : (deadline ?? Infinity),
    visit?.fan?.deadline ?? Infinity,
    visit?.review?.expiresAt ?? Infinity,
    visit?.wait?.deadline ?? Infinity,
    (visit?.wait?.rung ? undefined : visit?.wait?.timer?.at) ?? Infinity,
  );
}

/** The ticks that fell due while no one was looking, earliest first. They come before any other input. */
export function overdue(state: State, now: number): Input[] {
  return Object.values(state.scopes)
    .filter((scope) => wakeTimeOf(scope) <= now)
    .sort((a, b) => wakeTimeOf(a) - wakeTimeOf(b))
    .map((scope) => ({ type: "tick", scope: scope.id }));
}

/** Whether a scope can make progress with no word from a person. */
export function isBusy({ visit }: Scope): boolean {
  if (visit?.task || visit?.wait?.signals.length === 0) return true;
  const effect = visit?.effect;
  return effect?.resource !== undefined && !effect.held && effect.blockedBy === undefined;
}

/** When a run that no worker holds next needs one: 0 for now, Infinity for never. */
export function nextWork(state: State): number {
  let time = Infinity;
  for (const scope of Object.values(state.scopes)) {
    if (commandOf(scope) && isBusy(scope)) return 0;
    time = Math.min(time, wakeTimeOf(scope));
  }
  return time;
}

export function statusOf(state: State): Status {
  if (state.ending) return state.ending.status;
  if (state.busy === 0 || state.stranded !== undefined) return "waiting";
  return state.attempts === 0 ? "queued" : "running";
}
