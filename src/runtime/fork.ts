import { apply } from "../core/apply.ts";
import { KeelsonError } from "../core/error.ts";
import type { Fork, Sent } from "../core/events.ts";
import { effectName } from "../core/forks.ts";
import { type Flow, known, type Plan, type PlanNode, positionOf } from "../core/plan.ts";
import { eachStored, hasEnded, type Ref, type StoredRef } from "../core/ref.ts";
import { emptyState, flowOf, nodeOf, planOf } from "../core/state.ts";
import { copyValue } from "../executor/resolve.ts";
import type { RunRecord } from "../ports/store.ts";
import type { Blob } from "../values/vault.ts";
import type { Runs } from "./runs.ts";

interface History {
  /** The root's values when it last entered the node to fork from. */
  values?: (Ref | null)[];
  /** The root's flow at that time. */
  source?: Flow;
  reached: Set<string>;
  /** Every effect that the source, or a run that it was forked from, may have sent. */
  sent: Map<string, Sent>;
  unfinished: boolean;
  /** The finished top-level nodes that it undid, or began to. */
  undone: Set<string>;
}

function topNodeOf(visit: string): string {
  return /^\/([^/.@:]+)/.exec(visit)?.[1] ?? "";
}

async function historyOf(runs: Runs, record: RunRecord, from: string): Promise<History> {
  const begun = await runs.plan(record.plan);
  const state = emptyState();
  const voided = new Set<string>();
  const history: History = {
    reached: new Set(),
    sent: new Map(),
    undone: new Set(),
    unfinished: !hasEnded(record.status),
  };
  for await (const event of runs.events(record)) {
    const plan = planOf(begun, state);
    const scope = state.scopes[event.scope];
    const effect = scope?.visit?.effect;
    if (event.type === "run.started") {
      for (const sent of event.fork?.sent ?? []) history.sent.set(sent.key, { ...sent });
      history.unfinished ||= event.fork?.unfinished === true;
    } else if (event.type === "node.entered" && event.scope === "") {
      history.reached.add(event.node);
      if (event.node === from)
        Object.assign(history, { values: [...(scope?.values ?? [])], source: plan.flows[0] });
    } else if (scope && effect && event.type === "effect.sending") {
      const name = effectName(flowOf(plan, scope).name, nodeOf(plan, scope).name);
      const under = topNodeOf(scope.visit?.id ?? "");
      history.sent.set(effect.key, { key: effect.key, digest: effect.digest, effect: name, under });
    } else if (event.type === "effect.confirmed") {
      const sent = history.sent.get(event.key);
      if (sent) sent.receipt = { source: event.source, value: event.value, by: event.by };
    } else if (event.type === "scope.undoing") {
      for (const { at } of scope?.deeds ?? []) {
        voided.add(topNodeOf(at));
        // An undo inside a node that then finished is a part of that node's result.
        if (event.scope === "") history.undone.add(topNodeOf(at));
      }
    } else if (event.type === "effect.rejected") {
      history.sent.delete(event.key);
    }
    apply(plan, state, event);
  }
  // What may have been undone has no receipt to take over, so a person is asked.
  for (const sent of history.sent.values()) if (voided.has(sent.under)) sent.receipt = undefined;
  return history;
}

/** A guard is asked again unless all that it guarded lies before the fork. So no approval carries over. */
function isAskedAgain(flow: Flow, node: PlanNode, from: number): boolean {
  if (node.kind !== "review" && node.kind !== "validate") return false;
  const users = flow.nodes.flatMap((other, index) =>
    other.kind === "effect" && other.requires.includes(node.name) ? [index] : [],
  );
  return users.length === 0 || users.some((index) => index >= from);
}

/** What a fork starts with. `plan` may be newer than the source's: nodes are matched by name and kind. */
export async function prepareFork(
  runs: Runs,
  record: RunRecord,
  plan: Plan,
  { from, repeatEffects }: { from: string; repeatEffects?: boolean },
): Promise<{ input: Ref; fork: Fork; blobs: Blob[] }> {
  const flow = known(plan.flows[0], "a flow");
  const { values, source, reached, sent, unfinished, undone } = await historyOf(runs, record, from);
  const start = positionOf(flow, from);
  if (!values || !source || start < 1) {
    const choices = [...reached].filter((name) => positionOf(flow, name) > 0).join(", ");
    throw new KeelsonError(
      "not_found",
      `A fork starts at a top-level node that ${record.id} reached: ${choices}. ${JSON.stringify(from)} is not one.`,
    );
  }

  const stale = source.nodes.slice(0, positionOf(source, from)).find(({ name }) => undone.has(name));
  if (stale) {
    const message = `${record.id} undid "${stale.name}", so a fork cannot take its result. Start the fork there, or earlier.`;
    throw new KeelsonError("invalid_option", message);
  }

  const blobs: Blob[] = [];
  const carried = async (ref: Ref): Promise<Ref> => {
    if ("json" in ref || "blob" in ref) return ref;
    // A join names its branches by the source's id, so it is stored as the value that the source saw.
    const packed = runs.vault.pack(await copyValue(runs.vault, record.id, ref), "value");
    for (const blob of packed.blobs) blobs.push(blob);
    return packed.ref;
  };
  const recorded: Fork["recorded"] = {};
  for (const node of flow.nodes.slice(1, start)) {
    const position = positionOf(source, node.name);
    if (position >= positionOf(source, from) || source.nodes[position]?.kind !== node.kind) continue;
    const value = values[position];
    if (!value) recorded[node.name] = null;
    else if (!isAskedAgain(flow, node, start)) recorded[node.name] = await carried(value);
  }
  const input = known(values[0], "an input");
  const fork: Fork = {
    of: record.id,
    from,
    recorded,
    sent: [...sent.values()],
    unfinished,
    repeats: repeatEffects === true,
  };
  const refs: StoredRef[] = [];
  for (const ref of [input, ...Object.values(recorded), ...fork.sent.map(({ receipt }) => receipt?.value)]) {
    eachStored(ref, (stored) => refs.push(stored));
  }
  await runs.vault.load(refs);
  return { input, fork, blobs };
}
