import { jsonSchemaOf } from "../../agent/json-schema.ts";
import type { MailboxInfo, WorkflowInfo } from "../../api/server-shapes.ts";
import { causesEffect, known } from "../../core/plan.ts";
import { definitionOf, type Workflow } from "../../graph/program.ts";
import type { Schema } from "../../graph/schema.ts";
import type { Mailbox } from "../../mailboxes/mailbox.ts";
import type { Host } from "../../ports/host.ts";
import type { MailboxSummary } from "../../ports/task.ts";

const SAMPLED = 50;

/** A part that JSON Schema cannot say, such as a date, is left open, and the rest is still told. */
async function told(schema: Schema | undefined): Promise<WorkflowInfo["input"]> {
  return schema && jsonSchemaOf(schema, "An input", { unrepresentable: "any" }).catch(() => undefined);
}

export function inputOf(workflow: Workflow): Schema | undefined {
  return definitionOf(workflow).code[0]?.[0]?.schema;
}

export function changesWorld({ plan }: Workflow): boolean {
  return known(plan.flows[0], "a root flow").nodes.some((node) => causesEffect(plan, node));
}

export async function describeWorkflow(workflow: Workflow): Promise<WorkflowInfo> {
  const { name, plan } = workflow;
  const { nodes } = known(plan.flows[0], "a root flow");
  const patterns = new Map<string, Set<string>>();
  for (const flow of plan.flows)
    if (flow.pattern)
      patterns.set(flow.pattern, (patterns.get(flow.pattern) ?? new Set<string>()).add(flow.name));
  return {
    name,
    input: await told(inputOf(workflow)),
    nodes: nodes.map((node) => ({ name: node.name, kind: node.kind })),
    patterns: Array.from(patterns, ([pattern, workflows]) => ({ pattern, workflows: [...workflows] })),
    effects: changesWorld(workflow),
  };
}

/** How long a task lay before a worker first took it. Nothing if none has. */
async function pickupMsOf(host: Host, id: string): Promise<number[]> {
  for await (const event of host.trace(id))
    if (event.type === "run.claimed") return [Math.max(0, event.at - event.dueSince)];
  return [];
}

async function pickupOf(host: Host, mailbox: string): Promise<MailboxInfo["pickup"]> {
  // The newest tasks of a deep mailbox are all still queued, and so say nothing.
  const lists = await Promise.all(
    (["running", "waiting", "done", "failed"] as const).map((status) =>
      host.list({ mailbox, status, limit: SAMPLED }),
    ),
  );
  const latest = lists
    .flat()
    .sort((a, b) => b.updatedAt - a.updatedAt)
    .slice(0, SAMPLED);
  const times = (await Promise.all(latest.map(({ id }) => pickupMsOf(host, id))))
    .flat()
    .sort((a, b) => a - b);
  const at = (share: number): number => times[Math.ceil(share * times.length) - 1] ?? 0;
  return times.length === 0
    ? undefined
    : { tasks: times.length, medianMs: at(0.5), p95Ms: at(0.95), maxMs: at(1) };
}

export async function describeMailbox(
  host: Host,
  summary: MailboxSummary,
  declared?: Mailbox,
): Promise<MailboxInfo> {
  const schema = declared && ("workflow" in declared ? inputOf(declared.workflow) : declared.input);
  return { ...summary, input: await told(schema), pickup: await pickupOf(host, summary.mailbox) };
}
