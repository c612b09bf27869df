import type { EffectDetail, ReviewDetail, WaitingDetail } from "../../api/inbox-shapes.ts";
import { KeelsonError } from "../../core/error.ts";
import { type EffectNode, known, positionOf, subjectOf } from "../../core/plan.ts";
import type { Ref } from "../../core/ref.ts";
import type { Identity } from "../../identity/identity.ts";
import type { Host, RunSummary, TraceEvent, WaitingEffect, WaitingReview } from "../../ports/host.ts";
import { digestOf } from "../../values/digest.ts";
import { encode } from "../../values/encode.ts";
import { splitId } from "../../values/run-id.ts";
import { coverageOf } from "./coverage.ts";
import { isQuestion, mayAnswer } from "./inbox.ts";
import { Outline, type Stay } from "./outline.ts";
import { describeSummary } from "./run.ts";
import { attemptsOf } from "./task.ts";

type Context = "run" | "mayAnswer";

function timeOf({ events, span }: Stay, type: TraceEvent["type"]): number {
  return events.findLast((event) => event.type === type)?.at ?? span.startedAt;
}

function historyOf({ nest, node }: Stay): ReviewDetail["history"] {
  return nest.stays.flatMap((stay) =>
    stay.events.flatMap((event) => {
      if (event.type !== "review.edited" && !(event.type === "review.answered" && stay.node === node))
        return [];
      return {
        answer: event.type === "review.edited" ? "revise" : event.answer,
        by: event.by,
        at: event.at,
        note: event.note,
      };
    }),
  );
}

async function reviewOf(host: Host, review: WaitingReview): Promise<Omit<ReviewDetail, Context>> {
  const { run, path } = splitId(review.id);
  const around = path.slice(0, path.lastIndexOf("/"));
  /** Each revision of each node in the review's scope, by the node's position. */
  const revisions: { ref: Ref; by?: string }[][] = [];
  const outline = await Outline.of(host, run, (event, { scopes }) => {
    const scope = event.scope === around ? scopes[around] : undefined;
    if (!scope) return;
    const edits = event.type === "review.edited" || event.type === "review.edit_refused";
    for (const node of edits ? scope.values.keys() : [0, scope.visit?.node ?? 0]) {
      const ref = scope.values[node];
      revisions[node] ??= [];
      if (ref)
        revisions[node][scope.revisions[node] ?? 0] ??= {
          ref,
          by: event.type === "review.edited" ? event.by : undefined,
        };
    }
  });
  const stay = outline.stay(review.id);
  const { flow } = stay.nest;
  const of = known(subjectOf(stay.node), "what is reviewed");
  const versions = revisions[positionOf(flow, of)] ?? [];
  const earlier = versions[review.revision - 1];
  const previous = earlier && (await host.value(run, earlier.ref));
  const passes = (outline.state.scopes[around]?.passes ?? []).flatMap((pass) =>
    pass?.record.digest === review.digest ? pass.record : [],
  );
  return {
    ...review,
    payload: encode(review.payload),
    since: timeOf(stay, "review.opened"),
    previous: earlier && {
      revision: review.revision - 1,
      digest: digestOf(previous),
      payload: encode(previous),
    },
    editedBy: versions[review.revision]?.by,
    passes,
    unlocks: flow.nodes.flatMap((node) =>
      node.kind === "effect" && (node === stay.node || node.requires.includes(stay.node.name))
        ? node.name
        : [],
    ),
    ...(await coverageOf(host, run, stay, of, review.payload)),
    history: historyOf(stay),
  };
}

async function effectOf(host: Host, effect: WaitingEffect): Promise<Omit<EffectDetail, Context>> {
  const stay = (await Outline.of(host, effect.id)).stay(effect.id.replace(/:\d+$/, ""));
  return {
    ...effect,
    payload: encode(effect.payload),
    since: timeOf(stay, "effect.unknown"),
    intendedAt: timeOf(stay, "effect.intended"),
    idempotent: stay.events.some((event) => event.type === "effect.intended" && event.idempotent),
    looksUp: (stay.node as EffectNode).looksUp,
    attempts: attemptsOf(stay).filter(({ role }) => role === "send" || role === "lookup"),
  };
}

/** All that a person needs in order to answer something that waits. */
export async function questionOf(
  host: Host,
  identity: Identity,
  run: RunSummary,
  id: string,
): Promise<WaitingDetail> {
  const question = (await host.show(run.id)).waiting.filter(isQuestion).find((item) => item.id === id);
  if (!question)
    throw new KeelsonError(
      "not_open",
      `${id} is not waiting for an answer. It may have been answered, or edited and opened under a new id.`,
    );
  const context = { run: describeSummary(run), mayAnswer: mayAnswer(identity, question) };
  if (question.kind === "review") return { ...(await reviewOf(host, question)), ...context };
  return question.kind === "effect"
    ? { ...(await effectOf(host, question)), ...context }
    : { ...question, ...context };
}
