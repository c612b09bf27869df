import { raiseIdOf } from "../core/budgets.ts";
import { KeelsonError } from "../core/error.ts";
import { isBusy, statusOf } from "../core/pending.ts";
import { known, positionOf, type Spend, type WaitNode } from "../core/plan.ts";
import { type Ending, refOf } from "../core/ref.ts";
import { flowOf, nodeOf, type Scope, scopeAround } from "../core/state.ts";
import { isFor } from "../core/waits.ts";
import { usageOf } from "../executor/meter.ts";
import { copyValue } from "../executor/resolve.ts";
import type { RunResult, RunSummary, TraceEvent, Waiting } from "../ports/host.ts";
import type { RunRecord } from "../ports/store.ts";
import { splitId } from "../values/run-id.ts";
import type { Vault } from "../values/vault.ts";
import { hostOf } from "./catalog.ts";
import { entriesOf, eventsIn } from "./journal.ts";
import type { Replica } from "./replica.ts";
import { isWithin, type Runs } from "./runs.ts";

export function summaryOf(runs: Runs, record: RunRecord): RunSummary {
  const { id, workflow, status, key, origin, mailbox, correlation, parent, createdAt, updatedAt } = record;
  return {
    id,
    workflow,
    status,
    key,
    origin,
    mailbox,
    correlation,
    tenant: record.tenant,
    parent,
    host: hostOf(record),
    ...(record.seq === 0 ? { pruned: true } : {}),
    attended: runs.isAttended(record),
    seq: record.seq,
    createdAt,
    updatedAt,
  };
}

async function waitingIn(
  { vault, store }: Runs,
  { identity, plan, state }: Replica,
  scope: Scope,
): Promise<Waiting | undefined> {
  const { visit } = scope;
  const envelope = visit?.starved && state.scopes[visit.starved.envelope];
  if (envelope) {
    const limited = Object.entries(usageOf(envelope.limit)).filter(
      ([name]) => (name === "usd" ? "microUsd" : name) in (envelope.limit ?? {}),
    );
    const facts = {
      limit: Object.fromEntries(limited),
      spent: usageOf(envelope.spent),
      deadline: envelope.deadline,
    };
    return {
      id: identity.id + raiseIdOf(envelope),
      kind: "budget",
      reason: visit?.starved?.reason ?? "",
      ...facts,
    };
  }
  if (visit?.wait && !isBusy(scope)) {
    const come = (state.signals?.kept ?? [])
      .filter((signal) => isFor(signal, scope.id))
      .map(({ name }) => name);
    const { signals, timer, rung, deadline } = visit.wait;
    const until = Math.min((!rung && timer?.at) || Infinity, deadline ?? Infinity);
    return {
      id: identity.id + visit.id,
      kind: "signal",
      for: (nodeOf(plan, scope) as WaitNode).for,
      signals: signals.filter((name) => !come.includes(name)),
      until: until < Infinity ? until : undefined,
    };
  }
  if (!visit?.review && !visit?.effect) return undefined;
  const node = nodeOf(plan, scope);
  const id = identity.id + visit.id;
  const payload = (of: string): Promise<unknown> =>
    copyValue(vault, identity.id, known(scope.values[positionOf(flowOf(plan, scope), of)], "a payload"));
  if ((node.kind === "review" || node.kind === "effect") && visit.review) {
    const { digest, revision, expiresAt, notice } = visit.review;
    const terms =
      node.kind === "review"
        ? { editable: node.editable, role: node.role }
        : { editable: false, mayRepeat: state.fork?.of };
    const preview = visit.review.preview && String(await copyValue(vault, identity.id, visit.review.preview));
    return {
      id,
      kind: "review",
      digest,
      revision,
      payload: await payload(node.of),
      preview,
      ...terms,
      expiresAt,
      ...notice,
    };
  }
  if (node.kind !== "effect" || !visit.effect) return undefined;
  const { key, digest, passes, resource, waiting, doubt, sends, lookups, blockedBy } = visit.effect;
  // The resource may have passed to another run since this one last asked for it.
  if (blockedBy !== undefined && resource !== undefined)
    return { id, kind: "resource", resource, heldBy: (await store.holder(resource))?.run ?? blockedBy };
  if (waiting === undefined || !doubt) return undefined;
  const history = { reason: doubt.message, sends: sends.length, lookups };
  return {
    id: identity.id + waiting,
    kind: "effect",
    key,
    digest,
    payload: await payload(node.of),
    passes,
    ...history,
    resource,
  };
}

async function endedResult(
  vault: Vault,
  id: string,
  workflow: string,
  ending: Ending,
  spent?: Spend,
): Promise<RunResult> {
  const value = await copyValue(vault, splitId(id).run, refOf(ending));
  const [output, error] = ending.status === "done" ? [value] : [undefined, value];
  return {
    id,
    status: ending.status,
    output,
    error,
    waiting: [],
    workflow,
    usage: usageOf(spent),
  } as RunResult;
}

/** Where the root run, or one of its open scopes, stands. */
export async function resultOf(runs: Runs, replica: Replica, path = ""): Promise<RunResult> {
  const { identity, plan, state } = replica;
  const id = identity.id + path;
  if (state.ending) return endedResult(runs.vault, id, identity.workflow, state.ending, state.spent);

  const top = known(state.scopes[path], "an open scope");
  const scopes = Object.values(state.scopes).filter((scope) => isWithin(scope.id, path));
  const waiting: Waiting[] = [];
  if (state.stranded !== undefined)
    waiting.push({ id: identity.id, kind: "version", difference: state.stranded });
  for (const scope of scopes) {
    const item = await waitingIn(runs, replica, scope);
    // Many branches may wait on one budget.
    if (item && !(item.kind === "budget" && waiting.some(({ id }) => id === item.id))) waiting.push(item);
  }
  const status = scopes.some(isBusy) ? (statusOf(state) as "running") : "waiting";
  return {
    id,
    status,
    output: undefined,
    error: undefined,
    waiting,
    workflow: flowOf(plan, top).name,
    usage: usageOf(top.spent),
  };
}

function noSuchNested(id: string): KeelsonError {
  const { run, path } = splitId(id);
  return new KeelsonError(
    "not_found",
    `The run ${run} has no nested run ${JSON.stringify(path.slice(1))}. Its trace lists those it has.`,
  );
}

/** Where any run stands. The id of something that waits shows the run around it. */
export async function show(runs: Runs, id: string): Promise<RunResult> {
  const { run, path } = splitId(id);
  const record = await runs.record(run);
  const replica = await runs.load(record);
  if (path === "" || replica.state.scopes[path]) return resultOf(runs, replica, path);
  const around = scopeAround(replica.state, path);
  if (
    around?.visit?.effect?.waiting === path ||
    (around?.waits && raiseIdOf(around) === path) ||
    (around?.visit?.id === path && (around.visit.review || around.visit.wait))
  ) {
    return resultOf(runs, replica, around.id);
  }
  // A scope that has ended is gone from the state, and lives on in the journal.
  let workflow = "";
  for await (const event of runs.events(record)) {
    if (event.scope !== path) continue;
    if (event.type === "scope.opened") workflow = replica.plan.flows[event.flow]?.name ?? "";
    if (event.type === "scope.ended") return endedResult(runs.vault, id, workflow, event.ending, event.spent);
  }
  throw noSuchNested(id);
}

export async function* trace(runs: Runs, id: string): AsyncGenerator<TraceEvent> {
  const { run, path } = splitId(id);
  let found = false;
  // It skips `runs.events`, since every generator between a long journal and its reader adds to each event's cost.
  for await (const entry of entriesOf(runs.store, await runs.record(run))) {
    for (const event of eventsIn(run, entry)) {
      if (!isWithin(event.scope, path)) continue;
      found = true;
      yield event;
    }
  }
  if (!found) throw noSuchNested(id);
}
