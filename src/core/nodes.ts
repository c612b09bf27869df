import type { Decision } from "./decision.ts";
import { intend } from "./effects.ts";
import type { Role, TaskResult } from "./events.ts";
import { replayNode } from "./forks.ts";
import { concludeValidation, openReview } from "./guards.ts";
import { advanceFan, openFan, openPlan } from "./joins.ts";
import { type ChildNode, type FanNode, known, type LoopNode, type PlanNode, type RouteNode } from "./plan.ts";
import { type Ending, failure, type Ref } from "./ref.ts";
import { goWrong, jump } from "./routes.ts";
import { endIfSettled, endScope, openScope } from "./scopes.ts";
import { flowOf, nodeOf, parentOf, type Scope, visitOf } from "./state.ts";
import { openWait } from "./waits.ts";

function firstRole(scope: Scope, node: PlanNode): Role | undefined {
  switch (node.kind) {
    case "input":
    case "step":
      return "run";
    case "done":
      // Kept and cancelled branches end first, so that acceptance sees every effect settled.
      return scope.childCount === 0 ? "run" : undefined;
    case "route":
      return "choose";
    case "validate":
      return "check";
    case "review":
    case "effect":
      return "prepare";
    case "wait":
      return node.computes ? "prepare" : undefined;
    default:
      return node.prepares ? "prepare" : undefined;
  }
}

export function enterNode(decision: Decision, scope: Scope, index: number): void {
  if (scope.stopping) return;
  const node = known(flowOf(decision.plan, scope).nodes[index], "a node");
  // The root's input is checked before the run exists.
  if (node.kind === "input" && (!node.checked || scope.parent === undefined)) {
    enterNode(decision, scope, 1);
    return;
  }
  if (replayNode(decision, scope, node, index)) return;
  decision.emit({ type: "node.entered", scope: scope.id, node: node.name, role: firstRole(scope, node) });
  if ("prepares" in node && !node.prepares) openChildren(decision, scope, node, {});
  if (node.kind === "wait" && !node.computes) openWait(decision, scope, node, {});
}

function inputFor(scope: Scope, result: TaskResult): Ref {
  return result.value ?? known(scope.values[0], "an input");
}

function openChildren(
  decision: Decision,
  scope: Scope,
  node: ChildNode | LoopNode | FanNode,
  result: TaskResult,
): void {
  const input = inputFor(scope, result);
  if (node.kind === "loop") openPass(decision, scope, node, input);
  else if (node.kind === "orchestrate") openPlan(decision, scope, node, result);
  else if (node.kind !== "child") openFan(decision, scope, node, input);
  else openScope(decision, scope, { id: visitOf(scope).id, flow: node.flow, input, budget: node.budget });
}

function openPass(decision: Decision, scope: Scope, node: LoopNode, input: Ref): void {
  const visit = visitOf(scope);
  const id = `${visit.id}.${(visit.loop?.passes ?? 0) + 1}`;
  openScope(decision, scope, { id, flow: node.flow, input, budget: node.budget });
}

function complete(decision: Decision, scope: Scope, value: Ref): void {
  decision.emit({ type: "node.completed", scope: scope.id, value });
  decision.proceed(scope);
}

/** Acts on the result of a task. Sends and look-ups have their own rules, in `effects.ts`. */
export function concludeTask(decision: Decision, scope: Scope, role: Role, result: TaskResult): void {
  const node = nodeOf(decision.plan, scope);
  switch (node.kind) {
    case "input":
    case "step":
      decision.proceed(scope);
      return;
    case "route":
      takeBranch(decision, scope, node, result);
      return;
    case "validate":
      concludeValidation(decision, scope, node, result);
      return;
    case "review":
      openReview(decision, scope, node, result);
      return;
    case "effect":
      intend(decision, scope, node, result);
      return;
    case "wait":
      openWait(decision, scope, node, result);
      return;
    case "done":
      if (role === "run" && node.evidence === "own") decision.schedule(scope, "evidence");
      else
        endScope(decision, scope, {
          status: "done",
          output: known(scope.values[visitOf(scope).node], "an output"),
        });
      return;
    default:
      if (node.kind === "loop" && role === "until")
        concludePass(decision, scope, node, result.label === "exit");
      else openChildren(decision, scope, node, result);
  }
}

function takeBranch(decision: Decision, scope: Scope, node: RouteNode, result: TaskResult): void {
  const { id } = visitOf(scope);
  const branch = node.branches.find(({ label }) => label === result.label);
  if (!branch) {
    const labels = node.branches.map(({ label }) => `"${label}"`).join(", ");
    const message = `"${node.name}" chose ${JSON.stringify(result.label)}, which is not one of its branches: ${labels}.`;
    goWrong(decision, scope, failure("failed", "unknown_route", message, id));
  } else if ("flow" in branch.target) {
    decision.emit({ type: "node.routed", scope: scope.id, label: branch.label });
    const { flow } = branch.target;
    openScope(decision, scope, {
      id: `${id}.${branch.label}`,
      flow,
      input: inputFor(scope, result),
      budget: node.budget,
    });
  } else {
    jump(decision, scope, branch.label, branch.target);
  }
}

function concludePass(decision: Decision, scope: Scope, node: LoopNode, exit: boolean): void {
  const visit = visitOf(scope);
  const { passes, last } = known(visit.loop, "a loop's last pass");
  if (exit) {
    complete(decision, scope, last);
  } else if (passes < node.max) {
    openPass(decision, scope, node, last);
  } else {
    const { name, agent } = flowOf(decision.plan, scope);
    const message =
      agent?.part === "loop"
        ? `"${name}" did not answer within its maxTurns of ${node.max}. Raise maxTurns.`
        : `"${node.name}" did not finish within its allowance of ${node.max}.`;
    const { fault } = failure("exhausted", "allowance_exhausted", message, visit.id);
    goWrong(decision, scope, { status: "exhausted", fault: { ...fault, last } });
  }
}

/** Tells a parent that its child has ended. */
export function concludeChild(decision: Decision, child: Scope, ending: Ending): void {
  const scope = parentOf(decision.state, child);
  if (!scope) return;
  if (scope.stopping) {
    endIfSettled(decision, scope);
    return;
  }
  const visit = visitOf(scope);
  const node = nodeOf(decision.plan, scope);
  if (visit.child !== child.id) {
    if ("join" in node) advanceFan(decision, scope, node);
    else if (node.kind === "done" && scope.childCount === 0 && !visit.task) decision.schedule(scope, "run");
  } else if (ending.status !== "done") {
    const last = ending.status === "exhausted" && !visit.handling ? visit.loop?.last : undefined;
    goWrong(decision, scope, last ? { ...ending, fault: { ...ending.fault, last } } : ending);
  } else if (node.kind === "loop" && !visit.handling) {
    decision.schedule(scope, "until");
  } else {
    complete(decision, scope, ending.output);
  }
}
