import type { Decision } from "./decision.ts";
import { shortfall } from "./envelope.ts";
import type { TaskResult } from "./events.ts";
import { type FanNode, known, type OrchestrateNode } from "./plan.ts";
import { type Failure, failure, type Ref, type StepStatus } from "./ref.ts";
import { goWrong } from "./routes.ts";
import { type Opening, openScope, stopChildren } from "./scopes.ts";
import { type Fan, type Scope, visitOf } from "./state.ts";
import { checkSteps, costOfSteps, toolOf } from "./steps.ts";

const REASONS_SHOWN = 5;
const PROBLEMS_KEPT = 20;

export function openFan(decision: Decision, scope: Scope, node: FanNode, input: Ref): void {
  const size = node.kind === "parallel" ? node.branches.length : "items" in input ? input.items.length : 0;
  const deadline = node.withinMs === undefined ? undefined : decision.now + node.withinMs;
  decision.emit({ type: "fan.opened", scope: scope.id, size, deadline });
  advanceFan(decision, scope, node);
}

/** Opens the steps of a plan that arrived as data, or refuses it whole. */
export function openPlan(decision: Decision, scope: Scope, node: OrchestrateNode, result: TaskResult): void {
  const steps = known(result.steps, "a plan's steps");
  const found = [...(result.problems ?? []), ...checkSteps(node, steps)];
  const short = shortfall(decision.state, scope, costOfSteps(node, steps));
  // An envelope that waits is raised by a person when the time comes.
  if (short && short.envelope === undefined)
    found.push({ code: "over_budget", message: `It ${short.lack}.` });
  if (found.length === 0) {
    openFan(decision, scope, node, known(result.value, "a plan's inputs"));
    return;
  }
  const problems = found.slice(0, PROBLEMS_KEPT);
  decision.emit({ type: "plan.refused", scope: scope.id, problems });
  const reasons = problems.slice(0, REASONS_SHOWN).map(({ message }) => message);
  const { fault } = failure("failed", "plan_refused", `The plan is refused. ${reasons.join(" ")}`, scope.id);
  goWrong(decision, scope, { status: "failed", fault: { ...fault, detail: { json: { problems } } } });
}

/** The branch that is next to start, unless all have or the rest wait for others. */
function nextBranch(node: FanNode, { size, opened, planned }: Fan, visit: string): Opening | undefined {
  const branch = planned ? planned.order.ready[opened] : opened;
  if (branch === undefined || branch === size) return undefined;
  if (node.kind === "orchestrate") {
    const step = known(planned?.steps[branch], "a step");
    const { flow, budget } = known(toolOf(node, step), "a step's tool");
    return { id: `${visit}.${step.id}`, flow, branch, budget };
  }
  const flow = node.kind === "map" ? node.flow : known(node.branches[branch], "a branch").flow;
  return { id: `${visit}.${labelOf(node, branch)}`, flow, branch, budget: node.budget };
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
    const next = fan.opened - fan.ended < node.concurrency && nextBranch(node, fan, visit.id);
    if (!next) return;
    openScope(decision, scope, next);
  }
}

function progressOf({ steps, order }: NonNullable<Fan["planned"]>, fan: Fan): Record<string, StepStatus> {
  const started = new Set(order.ready.slice(0, fan.opened));
  const statusOf = (step: number): StepStatus => {
    const ending = fan.endings[step];
    if (!ending) return started.has(step) ? "stopped" : "not started";
    return ending.status === "done" ? "done" : "failed";
  };
  return Object.fromEntries(steps.map(({ id }, step) => [id, statusOf(step)]));
}

function missed(node: FanNode, fan: Fan, at: string): Failure {
  const first = fan.firstMiss === undefined ? undefined : fan.endings[fan.firstMiss];
  // A join of all passes on the branch's own ending, so that its error and class reach the caller.
  if (node.join.kind === "all" && first && first.status !== "done")
    return fan.planned ? { ...first, fault: { ...first.fault, steps: progressOf(fan.planned, fan) } } : first;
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
