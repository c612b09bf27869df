import type { Run, RunSummary, UsageReport, Waiting } from "../../api/run-shapes.ts";
import { sum } from "../../core/envelope.ts";
import type { Spend } from "../../core/plan.ts";
import { usageOf } from "../../executor/meter.ts";
import type * as Port from "../../ports/host.ts";
import { isWithin } from "../../runtime/runs.ts";
import { explainUsage } from "../../runtime/usage.ts";
import { encode } from "../../values/encode.ts";
import { splitId } from "../../values/run-id.ts";
import { encodeIfAny } from "../wire.ts";
import type { Outline } from "./outline.ts";

const WAITING_SHOWN = 100;
const NODES_SHOWN = 50;

/** A run's origin names files of the server's, so it stays there. */
export function describeSummary({
  id,
  workflow,
  status,
  key,
  mailbox,
  correlation,
  parent,
  tenant,
  attended,
  createdAt,
  updatedAt,
}: Port.RunSummary): RunSummary {
  return { id, workflow, status, key, mailbox, correlation, parent, tenant, attended, createdAt, updatedAt };
}

function describeWaiting(item: Port.Waiting): Waiting {
  return "payload" in item ? { ...item, payload: encode(item.payload) } : item;
}

export function describeRun(
  { id, workflow, status, output, error, waiting, usage }: Port.RunResult,
  root: Port.RunSummary,
): Run {
  return {
    id,
    workflow,
    status,
    output: encodeIfAny(output),
    error: encodeIfAny(error),
    waiting: waiting.slice(0, WAITING_SHOWN).map(describeWaiting),
    waitingCount: waiting.length,
    usage,
    root: describeSummary(root),
  };
}

export async function usageReportOf(outline: Outline, id: string): Promise<UsageReport> {
  const spends = new Map<string, Spend>();
  for (const { node, spent } of outline.nest(id).stays)
    if (spent) spends.set(node.name, sum(spends.get(node.name), spent));
  const nodes = Array.from(spends, ([node, spent]) => ({ node, ...usageOf(spent) })).sort(
    (a, b) => b.usd - a.usd || b.tokens - a.tokens,
  );
  const { path } = splitId(id);
  const events = outline.events.filter((event) => "attempt" in event && isWithin(event.scope, path));
  return { ...(await explainUsage(id, events)), nodes: nodes.slice(0, NODES_SHOWN) };
}
