import type { Workflow } from "../graph/program.ts";
import { List } from "../values/list.ts";
import type { AgentResult } from "./options.ts";

const agents = new WeakSet<Workflow>();

export function markAsAgent<W extends Workflow>(workflow: W): W {
  agents.add(workflow);
  return workflow;
}

/** Whether `agent()` made a workflow, which then also takes a conversation as its input. */
export function isAgent(workflow: Workflow): boolean {
  return agents.has(workflow);
}

export function isAgentResult(output: unknown): output is AgentResult<unknown> {
  return Object(output).transcript instanceof List && "cutShort" in Object(output);
}
