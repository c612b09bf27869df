import type { Decision } from "./decision.ts";
import { type FanNode, known } from "./plan.ts";
import { type Failure, failure, type Ref } from "./ref.ts";
import { goWrong } from "./routes.ts";
import { openScope, stopChildren } from "./scopes.ts";
import { type Fan, type Scope, visitOf } from "./state.ts";

export function openFan(decision: Decision, scope: Scope, node: FanNode, input: Ref): void {
  const size = node.kind === "parallel" ? node.branches.length : "items" in input ? input.items.length : 0;
  const deadline = node.withinMs === undefined ? undefined : decision.now + node.withinMs;
  decision.emit({ type: "fan.opened", scope: scope.id, size, deadline });
  advanceFan(decision, scope, node);
}

function labelOf(node: FanNode, branch: number): string {
  return node.kind === "parallel" ? known(node.branches[branch], "a branch").label : String(branch);
}

function needed({ join }: FanNode, fan: Fan): number {
  return join.kind === "quorum" ? join.count : join.kind === "all" ? fan.size : 0;
}

/** Closes the join if its policy is met or out of reach; otherwise starts as many branches as may run. */
export function advanceFan(decision: Decision, scope: Scope, node: FanNode): void {
  const visit = visitOf(scope);
  const fan = visit.fan;
  if (!fan) return;
  for (;;) {
    const met = node.join.kind === "partial" ? fan.ended === fan.size : fan.succeeded >= needed(node, fan);
    if (met || fan.succeeded + fan.size - fan.ended < needed(node, fan)) {
      closeJoin(decision, scope, node, met ? undefined : missed(node, fan, visit.id));
      return;
    }
    if (fan.opened === fan.size || fan.opened - fan.ended >= node.concurrency) return;
    const branch = fan.opened;
    const flow = node.kind === "map" ? node.flow : known(node.branches[branch], "a branch").flow;
    openScope(decision, scope, {
      id: `${visit.id}.${labelOf(node, branch)}`,
      flow,
      branch,
      budget: node.budget,
    });
  }
}

const REASONS_SHOWN = 5;

function missed(node: FanNode, fan: Fan, at: string): Failure {
  const first = fan.firstMiss === undefined ? undefined : fan.endings[fan.firstMiss];
  // A join of all passes on the branch's own ending, so that its error and class reach the caller.
  if (node.join.kind === "all" && first && first.status !== "done") return first;
  const reasons: string[] = [];
  for (let branch = 0; branch < fan.opened && reasons.length < REASONS_SHOWN; branch++) {
    const ending = fan.endings[branch];
    if (ending && ending.status !== "done")
      reasons.push(` ${labelOf(node, branch)}: ${ending.fault.message}`);
  }
  const possible = fan.succeeded + fan.size - fan.ended;
  const message = `"${node.name}" needs ${needed(node, fan)} results and can have at most ${possible}.`;
  return failure("failed", "quorum_missed", message + reasons.join(""), at);
}

export function passJoinDeadline(decision: Decision, scope: Scope, node: FanNode): void {
  const visit = visitOf(scope);
  const fan = known(visit.fan, "a deadline's fan");
  const had = `${fan.succeeded} of the ${needed(node, fan)} results that it needs`;
  const late = failure("failed", "timeout", `After ${node.withinMs} ms "${node.name}" had ${had}.`, visit.id);
  closeJoin(decision, scope, node, node.join.kind === "partial" ? undefined : late, true);
}

function closeJoin(decision: Decision, scope: Scope, node: FanNode, miss?: Failure, timedOut = false): void {
  const visit = visitOf(scope);
  const { succeeded } = known(visit.fan, "a join's fan");
  const keep = node.losers === "keep" && !miss;
  const unfinished = timedOut ? "timed_out" : keep ? "running" : "cancelled";
  decision.emit({ type: "join.closed", scope: scope.id, fired: !miss, succeeded, unfinished });
  if (!keep)
    stopChildren(decision, scope, "The join closed without it.", (child) => child.opener?.id === visit.id);
  if (miss) goWrong(decision, scope, miss);
  else decision.proceed(scope);
}
