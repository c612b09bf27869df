import { NODES } from "../../agent/agent.ts";
import type { Role } from "../../core/events.ts";
import type { Flow, PlanNode } from "../../core/plan.ts";
import type { Exchange } from "./recording.ts";

/** The kind of exchange that one of a node's functions is, if the plan shows that it deals with the world. */
export function outsideOf(flow: Flow, node: PlanNode, role: Role): Exchange["kind"] | undefined {
  const part = flow.agent?.part;
  if (role === "send" || role === "lookup") return role;
  if (role === "evidence") return "acceptance";
  if (part === "loop" && node.name === NODES.turns && role === "prepare") return "listing";
  if (node.kind !== "step") return undefined;
  if (part === "turn") return "model";
  return part === "read" || (!part && node.tool !== undefined) ? "tool" : undefined;
}
