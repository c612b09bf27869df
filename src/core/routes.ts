import type { Decision } from "./decision.ts";
import type { EventOf } from "./events.ts";
import { type Jump, known, positionOf, subjectOf, type Trouble } from "./plan.ts";
import { type Failure, type Fault, failure } from "./ref.ts";
import { openScope, stopChildren, stopScope } from "./scopes.ts";
import { flowOf, nodeOf, type Scope, visitOf } from "./state.ts";

function troublesOf({ status, fault }: Failure): Trouble[] {
  if (status === "failed") return fault.code === "timeout" ? ["timeout", "error"] : ["error"];
  return status === "denied" || status === "exhausted" ? [status] : [];
}

/** A node went wrong: takes the first route declared for `troubles`, or else stops the scope. */
export function goWrong(
  decision: Decision,
  scope: Scope,
  ending: Failure,
  troubles = troublesOf(ending),
): void {
  const visit = visitOf(scope);
  if (scope.edit && !scope.stopping && ending.status === "failed") {
    // A reviewer's slip goes back to the reviewer. It costs no rework, and the run keeps its draft.
    const { of } = scope.edit;
    decision.emit({ type: "review.edit_refused", scope: scope.id, fault: ending.fault });
    rewindPast(decision, scope, of);
    return;
  }
  const { on } = nodeOf(decision.plan, scope);
  const trouble = visit.handling || scope.stopping ? undefined : troubles.find((name) => on?.[name]);
  const target = trouble && on?.[trouble];
  if (!target) {
    stopScope(decision, scope, ending);
  } else if ("flow" in target) {
    decision.emit({ type: "node.routed", scope: scope.id, label: `on ${trouble}` });
    openScope(decision, scope, {
      id: `${visit.id}:${trouble}`,
      flow: target.flow,
      input: { fault: ending.fault },
    });
  } else {
    jump(decision, scope, `on ${trouble}`, target, ending.fault);
  }
}

/** Moves to another node. Going back spends the route's allowance. */
export function jump(
  decision: Decision,
  scope: Scope,
  label: string,
  { to, max }: Jump,
  fault?: Fault,
): void {
  const flow = flowOf(decision.plan, scope);
  const node = nodeOf(decision.plan, scope);
  const visit = visitOf(scope);
  const allowance = `${node.name}:${label}`;
  const forward = positionOf(flow, to) > visit.node;
  if (!forward && (scope.returns?.[allowance] ?? 0) >= known(max, "an allowance")) {
    const spent = `"${node.name}" has used its allowance of ${max} return${max === 1 ? "" : "s"} to "${to}".`;
    const ending = failure(
      "exhausted",
      "allowance_exhausted",
      fault ? `${spent} ${fault.message}` : spent,
      visit.id,
    );
    ending.fault.detail = fault?.code === "invalid" ? fault.detail : undefined;
    goWrong(decision, scope, ending, label === "on exhausted" ? [] : ["exhausted"]);
    return;
  }
  decision.emit({ type: "node.routed", scope: scope.id, label });
  if (forward) {
    decision.enter(scope, positionOf(flow, to));
    return;
  }
  const subject = subjectOf(node);
  const previous = (subject !== undefined && scope.values[positionOf(flow, subject)]) || undefined;
  rewind(decision, scope, { to, allowance, fault, previous });
}

/** Returns to a node, voiding every value, pass and running branch from there on. */
export function rewind(
  decision: Decision,
  scope: Scope,
  how: Omit<EventOf<"scope.rewound">, "type" | "scope">,
): void {
  const to = positionOf(flowOf(decision.plan, scope), how.to);
  decision.emit({ type: "scope.rewound", scope: scope.id, ...how });
  stopChildren(decision, scope, "Rework voided it.", (child) => (child.opener?.node ?? 0) >= to);
  decision.enter(scope, to);
}

/** Goes back to just after a node whose value has been replaced. */
export function rewindPast(decision: Decision, scope: Scope, node: number): void {
  rewind(decision, scope, { to: known(flowOf(decision.plan, scope).nodes[node + 1], "a next node").name });
}
