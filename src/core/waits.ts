import type { Decision } from "./decision.ts";
import type { TaskResult } from "./events.ts";
import type { Input, Refusal } from "./inputs.ts";
import { known, type WaitNode } from "./plan.ts";
import { failure, type Ref } from "./ref.ts";
import { goWrong } from "./routes.ts";
import { nodeOf, type Scope, type Signal, visitOf } from "./state.ts";

/** How many signals a run keeps for waits that have not come, and how many keys it remembers. */
const MAX_KEPT_SIGNALS = 1000;
const MAX_SIGNAL_KEYS = 100_000;

/** Of several timers only one can matter: the earliest if any will do, and the latest if all are needed. */
export function openWait(decision: Decision, scope: Scope, node: WaitNode, { times = [] }: TaskResult): void {
  const { now } = decision;
  let timer: { name: string; at: number } | undefined;
  for (const [index, { name, afterMs }] of node.timers.entries()) {
    const at = afterMs === undefined ? known(times[index], "a timer's time") : now + afterMs;
    if (!timer || (node.for === "first" ? at < timer.at : at > timer.at)) timer = { name, at };
  }
  const deadline = node.withinMs === undefined ? undefined : now + node.withinMs;
  decision.emit({ type: "wait.opened", scope: scope.id, signals: node.signals, timer, deadline });
  if (!endIfMet(decision, scope)) tickWait(decision, scope);
}

export function isFor({ to }: Signal, scope: string): boolean {
  return scope === to || scope.startsWith(`${to}/`);
}

/** Signals are taken only when the wait ends, so one that is withdrawn has used none up. */
function endIfMet(decision: Decision, scope: Scope): boolean {
  const { signals, timer, rung } = known(visitOf(scope).wait, "a wait");
  const kept = (decision.state.signals?.kept ?? []).filter(
    (signal) => signals.includes(signal.name) && isFor(signal, scope.id),
  );
  const record: Record<string, Ref> = {};
  let taken: Signal[];
  if ((nodeOf(decision.plan, scope) as WaitNode).for === "first") {
    const [first] = kept;
    if (!first && !(timer && rung)) return false;
    taken = first ? [first] : [];
    record.name = { json: first?.name ?? timer?.name ?? "" };
    record.value = first?.value ?? { json: timer?.at ?? null };
    if (first) record.by = { json: first.by };
  } else {
    taken = signals.flatMap((name) => kept.find((signal) => signal.name === name) ?? []);
    if (taken.length < signals.length || (timer && !rung)) return false;
    for (const { name, value } of taken) record[name] = value;
    for (const { name } of (nodeOf(decision.plan, scope) as WaitNode).timers)
      record[name] = { json: timer?.at ?? null };
  }
  decision.emit({
    type: "wait.closed",
    scope: scope.id,
    reason: "met",
    taken: taken.map(({ number }) => number),
  });
  decision.emit({ type: "node.completed", scope: scope.id, value: { record } });
  decision.proceed(scope);
  return true;
}

/** Acts on a wait's timer or deadline, and says whether either was due. */
export function tickWait(decision: Decision, scope: Scope): boolean {
  const { id, wait } = visitOf(scope);
  const { timer, rung, deadline = Infinity } = wait ?? {};
  if (timer && !rung && timer.at <= Math.min(decision.now, deadline)) {
    decision.emit({ type: "wait.rang", scope: scope.id });
    endIfMet(decision, scope);
    return true;
  }
  if (deadline > decision.now) return false;
  decision.emit({ type: "wait.closed", scope: scope.id, reason: "expired" });
  goWrong(decision, scope, failure("failed", "timeout", "What it waited for did not come in time.", id));
  return true;
}

/** Keeps a signal, and gives it to the first wait that it ends. */
export function receiveSignal(
  decision: Decision,
  { type: _, ...signal }: Extract<Input, { type: "signal" }>,
): Refusal | undefined {
  const { state } = decision;
  const { to, name, key, digest } = signal;
  const earlier = key === undefined ? undefined : state.signals?.keys[`${name}:${key}`];
  if (earlier === to + digest) return undefined;
  if (earlier !== undefined)
    return {
      code: "key_conflict",
      message: `The key ${JSON.stringify(key)} belongs to another "${name}" signal.`,
    };
  if (state.ending) return { code: "not_open", message: `It has already ended as ${state.ending.status}.` };
  const { kept = [], count = 0 } = state.signals ?? {};
  if (kept.length >= MAX_KEPT_SIGNALS || count >= MAX_SIGNAL_KEYS) {
    const message = `A run takes at most ${MAX_SIGNAL_KEYS} signals, and keeps at most ${MAX_KEPT_SIGNALS} that no wait has taken.`;
    return { code: "not_open", message };
  }
  decision.emit({ type: "signal.received", scope: "", ...signal });
  for (const scope of Object.values(state.scopes))
    if (scope.visit?.wait?.signals.includes(name) && endIfMet(decision, scope)) break;
  return undefined;
}
