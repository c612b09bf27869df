import type { Decision } from "./decision.ts";
import type { PassRecord, TaskResult } from "./events.ts";
import type { Answer, Refusal } from "./inputs.ts";
import {
  causesEffect,
  type EffectNode,
  known,
  type Plan,
  positionOf,
  type ReviewNode,
  type ValidateNode,
} from "./plan.ts";
import { failure } from "./ref.ts";
import { goWrong, rewind, rewindPast } from "./routes.ts";
import { interrupt } from "./scopes.ts";
import { flowOf, nodeNamedBy, nodeOf, type Scope, type State, scopeAround, visitOf } from "./state.ts";

/** How often one review may open in one scope, through edits and pauses. */
const MAX_REVIEW_ROUNDS = 100;

const NOT_OPEN: Refusal = { code: "not_open", message: "It is not waiting for an answer." };

function revisionOf(decision: Decision, scope: Scope, name: string): number {
  return known(scope.revisions[positionOf(flowOf(decision.plan, scope), name)], "a revision");
}

export function concludeValidation(
  decision: Decision,
  scope: Scope,
  node: ValidateNode,
  result: TaskResult,
): void {
  if (!result.fault) {
    const digest = known(result.digest, "a digest");
    const pass = { guard: node.name, of: node.of, digest, revision: revisionOf(decision, scope, node.of) };
    decision.emit({ type: "guard.passed", scope: scope.id, pass });
    decision.proceed(scope);
  } else {
    goWrong(decision, scope, { status: "failed", fault: result.fault }, ["invalid"]);
  }
}

/** An effect is reviewed at its own node when a fork might be repeating it. */
export function openReview(
  decision: Decision,
  scope: Scope,
  node: ReviewNode | EffectNode,
  result: TaskResult,
): void {
  const digest = known(result.digest, "a digest");
  const expiresAt =
    node.kind === "effect" || node.expiresMs === undefined ? undefined : decision.now + node.expiresMs;
  const revision = revisionOf(decision, scope, node.of);
  decision.emit({
    type: "review.opened",
    scope: scope.id,
    digest,
    revision,
    expiresAt,
    preview: result.value,
  });
}

export function expireReview(decision: Decision, scope: Scope): void {
  const { id } = visitOf(scope);
  decision.emit({ type: "review.closed", scope: scope.id, review: id, reason: "expired" });
  goWrong(decision, scope, failure("denied", "review_expired", "No one answered the review in time.", id), [
    "timeout",
  ]);
}

function mismatch(current: string): Refusal {
  return { code: "digest_mismatch", message: `The payload under review has the digest ${current}.` };
}

export function answerReview(
  decision: Decision,
  { type, id, digest, by, note }: Extract<Answer, { type: "approve" | "deny" }>,
): Refusal | undefined {
  const scope = scopeAround(decision.state, id);
  const review = scope?.visit?.id === id ? scope.visit.review : undefined;
  const node = scope && review && nodeOf(decision.plan, scope);
  if (!scope || !review || (node?.kind !== "review" && node?.kind !== "effect")) return NOT_OPEN;
  if ((type === "approve" || digest !== undefined) && digest !== review.digest)
    return mismatch(review.digest);

  decision.emit({
    type: "review.answered",
    scope: scope.id,
    review: id,
    answer: type,
    digest: review.digest,
    by,
    note,
  });
  const { node: index } = visitOf(scope);
  if (type === "approve" && node.kind === "effect") {
    decision.schedule(scope, "prepare");
  } else if (type === "approve" && node.kind === "review") {
    const { name: guard, of, role } = node;
    const pass: PassRecord = {
      guard,
      of,
      digest: review.digest,
      revision: review.revision,
      review: id,
      by,
      role,
      note,
    };
    decision.emit({ type: "guard.passed", scope: scope.id, pass });
    decision.proceed(scope);
  } else if (node.kind === "review" && node.pauses && (scope.visits[index] ?? 0) < MAX_REVIEW_ROUNDS) {
    // A new id, so that an approval which raced this denial is still refused.
    rewind(decision, scope, { to: node.name });
  } else {
    goWrong(
      decision,
      scope,
      failure("denied", "review_denied", `Denied by ${by}${note ? `: ${note}` : "."}`, id),
    );
  }
  return undefined;
}

/** The review that an id names, if it is open, or approved and not yet acted on. */
export function revisable(
  plan: Plan,
  state: State,
  id: string,
): { scope: Scope; node: ReviewNode; digest: string } | undefined {
  const scope = scopeAround(state, id);
  if (!scope?.visit || scope.stopping) return undefined;
  const flow = flowOf(plan, scope);
  const index = positionOf(flow, nodeNamedBy(id));
  const node = flow.nodes[index];
  if (node?.kind !== "review") return undefined;
  if (scope.visit.id === id) return scope.visit.review && { scope, node, digest: scope.visit.review.digest };

  const record = scope.passes?.[index]?.record;
  const present = nodeOf(plan, scope);
  const unsent = present.kind === "effect" && !scope.visit.effect && !scope.visit.handling;
  const crossed = flow.nodes.slice(index, scope.visit.node + (unsent ? 0 : 1));
  if (record?.review !== id || crossed.some((other) => causesEffect(plan, other))) return undefined;
  return { scope, node, digest: record.digest };
}

export function reviseReview(
  decision: Decision,
  answer: Extract<Answer, { type: "revise" }>,
): Refusal | undefined {
  const found = revisable(decision.plan, decision.state, answer.id);
  if (!found) return NOT_OPEN;
  const { scope, node, digest } = found;
  const flow = flowOf(decision.plan, scope);
  if (answer.digest !== undefined && answer.digest !== digest) return mismatch(digest);
  if (!node.editable)
    return { code: "not_editable", message: `"${node.name}" declares no schema for edits.` };
  if ((scope.visits[positionOf(flow, node.name)] ?? 0) >= MAX_REVIEW_ROUNDS) {
    return { code: "not_editable", message: `"${node.name}" has had its ${MAX_REVIEW_ROUNDS} rounds.` };
  }
  const { id: review, value, newDigest, by, note } = answer;
  decision.emit({
    type: "review.edited",
    scope: scope.id,
    review,
    of: node.of,
    value,
    digest: newDigest,
    by,
    note,
  });
  interrupt(decision, scope, failure("cancelled", "cancelled", "The payload was edited."));
  rewindPast(decision, scope, positionOf(flow, node.of));
  return undefined;
}
