import type { Workflow } from "../graph/program.ts";

const agents = new WeakSet<Workflow>();

export function markAsAgent<W extends Workflow>(workflow: W): W {
  agents.add(workflow);
  return workflow;
}

/** Whether `agent()` made a workflow, which then also takes a conversation as its input. */
export function isAgent(workflow: Workflow): boolean {
  return agents.has(workflow);
}
