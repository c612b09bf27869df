import type { Decision } from "./decision.ts";
import type { Sent } from "./events.ts";
import type { PlanNode } from "./plan.ts";
import { flowOf, type Scope, visitOf } from "./state.ts";

/** In a fork, gives a node its recorded value, or skips it as the source did. False if it must run. */
export function replayNode(decision: Decision, scope: Scope, node: PlanNode, index: number): boolean {
  const recorded = scope.parent === undefined ? decision.state.fork?.recorded : undefined;
  if (!recorded || !Object.hasOwn(recorded, node.name)) return false;
  const value = recorded[node.name];
  if (value) {
    decision.emit({ type: "node.entered", scope: scope.id, node: node.name });
    decision.emit({ type: "node.replayed", scope: scope.id, value });
  }
  decision.enter(scope, index + 1);
  return true;
}

/** How an effect is known across runs, whose paths may differ. */
export function effectName(flow: string, node: string): string {
  return `${flow}/${node}`;
}

/**
 * What a fork does about an effect. The same payload at the same node takes the earlier receipt. Anything
 * else that might stand for something that the source sent, or may yet send, needs a person's word.
 */
export function precedentOf(
  decision: Decision,
  scope: Scope,
  node: PlanNode,
  digest: string,
): Sent | "ask" | undefined {
  const { fork } = decision.state;
  if (!fork || fork.repeats || visitOf(scope).mayRepeat) return undefined;
  const name = effectName(flowOf(decision.plan, scope).name, node.name);
  const same = fork.sent.find(
    (sent) => !sent.used && sent.receipt && sent.effect === name && sent.digest === digest,
  );
  if (same) return same;
  const doubtful =
    fork.unfinished || fork.sent.some((sent) => !sent.used || sent.effect === name || sent.digest === digest);
  return doubtful ? "ask" : undefined;
}
