import type { InboxItem } from "../../api/inbox-shapes.ts";
import type { CheckedRequestOf, ReplyOf } from "../../api/routes.ts";
import { pacer } from "../../documents/pace.ts";
import type { Identity } from "../../identity/identity.ts";
import { mayReview, permits } from "../../identity/roles.ts";
import type {
  Host,
  RunSummary,
  Waiting,
  WaitingBudget,
  WaitingEffect,
  WaitingReview,
} from "../../ports/host.ts";
import { encode } from "../../values/encode.ts";
import { oneLine } from "../../values/one-line.ts";
import { splitId } from "../../values/run-id.ts";
import { visibleRun } from "../access.ts";
import { describeSummary } from "./run.ts";

/** What a person can answer. */
export type Question = WaitingReview | WaitingEffect | WaitingBudget;

/** A filter that matches little must not make one request read every run. */
const MOST_RUNS_READ = 500;
const GIST_LENGTH = 200;

export function isQuestion(item: Waiting): item is Question {
  return item.kind === "review" || item.kind === "effect" || item.kind === "budget";
}

export function mayAnswer({ roles }: Identity, question: Question): boolean {
  return question.kind === "review" ? mayReview(roles, question.role) : permits(roles, "operate");
}

function gistOf(question: Question): string {
  if (question.kind !== "review") return question.reason;
  const { preview, payload } = question;
  return preview ?? (typeof payload === "string" ? payload : JSON.stringify(encode(payload)));
}

function itemOf(question: Question, run: RunSummary, identity: Identity): InboxItem {
  const { id, kind } = question;
  return {
    id,
    kind,
    node: splitId(id).path.slice(1),
    gist: oneLine(gistOf(question), GIST_LENGTH),
    ...(kind === "review" && { role: question.role, expiresAt: question.expiresAt }),
    run: describeSummary(run),
    mayAnswer: mayAnswer(identity, question),
  };
}

/**
 * One page of the inbox. `next` is the last item's id, or a run's id when all of that run has been given. A run's items
 * go by id, so that answering one moves no other to another page.
 */
export async function inboxOf(
  host: Host,
  identity: Identity,
  { kind, workflow, run, mine, after, limit }: CheckedRequestOf<"inbox">,
): Promise<ReplyOf<"inbox">> {
  const from = after === undefined ? undefined : splitId(after);
  const begun = from?.path ? [await visibleRun(host, identity, from.run)] : [];
  const filter = {
    workflow,
    tenant: identity.tenant,
    before: from?.run,
    active: true,
    limit: MOST_RUNS_READ,
  };
  let older: RunSummary[] = [];
  if (run === undefined) older = await host.list(filter);
  else if (!from) older = [await visibleRun(host, identity, run)];
  const inOrder = new Intl.Collator("en", { numeric: true }).compare;
  const pace = pacer();
  const items: InboxItem[] = [];
  for (const summary of [...begun, ...older]) {
    const questions = (await host.show(summary.id)).waiting
      .filter(isQuestion)
      .sort((a, b) => inOrder(a.id, b.id));
    for (const question of questions) {
      if (question.kind !== (kind ?? question.kind) || (mine && !mayAnswer(identity, question))) continue;
      if (summary.id === from?.run && inOrder(question.id, after ?? "") <= 0) continue;
      if (items.length === limit) return { items, next: items.at(-1)?.id };
      items.push(itemOf(question, summary, identity));
    }
    await pace();
  }
  return { items, next: older.length === MOST_RUNS_READ ? older.at(-1)?.id : undefined };
}
