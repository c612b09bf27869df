import type { EventOf } from "./events.ts";
import { known, type Plan, type PlanNode, positionOf } from "./plan.ts";
import type { Failure, Ref, UndoReport } from "./ref.ts";
import { flowOf, nodeOf, type Scope, type State, visitOf } from "./state.ts";

// A node that has an undo and has done its work leaves a deed with its scope. A scope that ends done hands
// its deeds to its parent. One that ends any other way first undoes them, one at a time, the latest first.

export const UNDO_FAILED = "undo_failed";

function record(
  state: State,
  scope: Scope,
  node: PlanNode,
  input: Ref | null | undefined,
  output: Ref,
): void {
  if (node.undo === undefined) return;
  state.deeds = (state.deeds ?? 0) + 1;
  scope.deeds ??= [];
  scope.deeds.push({
    at: visitOf(scope).id,
    order: state.deeds,
    flow: node.undo,
    input: { record: { input: known(input, "a deed's input"), output } },
  });
}

/** Notes the deed of a step or an effect that has just been given its value. */
export function recordDeed(plan: Plan, state: State, scope: Scope, kind: "step" | "effect"): void {
  const node = nodeOf(plan, scope);
  if (node.undo === undefined || node.kind !== kind) return;
  const source = node.kind === "effect" ? node.of : ("given" in node && node.given) || "input";
  const input = scope.values[positionOf(flowOf(plan, scope), source)];
  record(state, scope, node, input, known(scope.values[visitOf(scope).node], "a deed's output"));
}

/** Gives a parent what an ending child has undone, and what it may yet have to. */
export function handUp(
  plan: Plan,
  state: State,
  child: Scope,
  parent: Scope,
  { ending }: EventOf<"scope.ended">,
): void {
  const reports = [...((ending.status === "done" ? child.undone : ending.fault.undo) ?? [])];
  if (child.undoes !== undefined) {
    const node = child.undoes.slice(1);
    if (ending.status === "done") reports.push({ node, status: "undone" });
    else
      reports.push({
        node,
        status: ending.status === "unknown" ? "unknown" : "failed",
        reason: ending.fault.message,
      });
  }
  for (const report of reports) {
    parent.undone ??= [];
    parent.undone.push(report);
  }
  if (ending.status !== "done" || child.undoes !== undefined) return;

  const node = nodeOf(plan, parent);
  const { child: awaited, handling } = visitOf(parent);
  const done = flowOf(plan, child).nodes.at(-1);
  if (node.kind === "child" && node.undo !== undefined && awaited === child.id && !handling) {
    record(state, parent, node, child.values[0], ending.output);
  } else if (child.deeds && !(done?.kind === "done" && done.final)) {
    parent.deeds ??= [];
    for (const deed of child.deeds) parent.deeds.push(deed);
  }
}

/** The ending of a stopped scope that has undone all that it will, with an account of that. */
export function accountedFor({ undone = [], deeds = [] }: Scope, ending: Failure): Failure {
  const skipped = deeds
    .toSorted((a, b) => b.order - a.order)
    .map(({ at }): UndoReport => ({ node: at.slice(1), status: "skipped" }));
  const undo = [...undone, ...skipped];
  if (undo.length === 0) return ending;
  const { status, fault } = ending;
  const left = undo.find((report) => report.status !== "undone");
  if (!left || status === "unknown" || fault.code === UNDO_FAILED)
    return { status, fault: { ...fault, undo } };
  // "Denied" or "cancelled" would say that the world is as it was.
  const message = `"${left.node}" could not be undone: ${left.reason} It was being undone because of this: ${fault.message}`;
  const detail = { record: { cause: { fault: { ...fault, undo: undefined } } } };
  return {
    status: "failed",
    fault: { name: "KeelsonError", code: UNDO_FAILED, message, at: `/${left.node}`, detail, undo },
  };
}
