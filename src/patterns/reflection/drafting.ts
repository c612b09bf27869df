import { digestOf, type List, type RunError } from "../../index.ts";
import type { Critique } from "./critique.ts";

/** Why a Generator-Critic stopped with no draft accepted. */
export type DraftingStop = "rounds" | "oscillation" | "overruled" | "deadline" | "failure";

/** One draft, and what the critic said of it. */
export interface DraftingRound<Draft = unknown> {
  draft: Draft;
  critique: Critique<Draft>;
}

/** Where a Generator-Critic stands. Every change to it is one of the pure functions below. */
export interface Drafting {
  task: unknown;
  draft: unknown;
  rounds: List<DraftingRound>;
  deadline?: number;
  stopped?: "accepted" | DraftingStop;
  error?: RunError;
}

/** How safe a draft is to be wrong with. */
export type Caution = (draft: unknown) => number;

function mostCautious(drafts: readonly unknown[], caution: Caution): unknown {
  return drafts.reduce((best, draft) => (caution(draft) > caution(best) ? draft : best));
}

/** The draft that the last critique offers in place of the present one, if any. */
export function proposalIn({ rounds }: Drafting, caution?: Caution): { draft: unknown } | undefined {
  const proposals = rounds.at(-1)?.critique.proposals ?? [];
  if (proposals.length === 0) return undefined;
  return { draft: caution ? mostCautious(proposals, caution) : proposals[0] };
}

export function withCritique(state: Drafting, critique: Critique): Drafting {
  const rounds = state.rounds.append({ draft: state.draft, critique });
  return { ...state, rounds, stopped: critique.passed ? "accepted" : undefined };
}

/** Takes up the next draft, unless it is less cautious than the present one, or has been turned down before. */
export function withDraft(state: Drafting, draft: unknown, caution?: Caution): Drafting {
  if (caution && caution(draft) < caution(state.draft)) return { ...state, stopped: "overruled" };
  const digest = digestOf(draft);
  const repeated = state.rounds.toArray().some((round) => digestOf(round.draft) === digest);
  return repeated ? { ...state, stopped: "oscillation" } : { ...state, draft };
}

/** The draft to hand over. If none was accepted, it is the most cautious under a bias, and else the best scored. */
export function standingDraft(state: Drafting, caution?: Caution): unknown {
  if (state.stopped === "accepted" || caution || state.rounds.length === 0) return state.draft;
  return state.rounds
    .toArray()
    .reduce((best, next) => (next.critique.score >= best.critique.score ? next : best)).draft;
}
