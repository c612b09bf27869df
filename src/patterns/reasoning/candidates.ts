import { digestOf } from "../../index.ts";
import type { Critique } from "../reflection/critique.ts";

/** An answer, and how it was reached. `path` is the labels of its branches, joined by `/`. */
export interface ExploredPath<Answer = unknown> {
  path: string;
  /** The answer at each depth, of which `answer` is the last. */
  steps: readonly Answer[];
  answer: Answer;
  critique?: Critique<Answer>;
}

/** A path that did not win. It `agreed` with the winner or `lost` to it, or the critic or the beam put it out. */
export type ExploredBranch<Answer = unknown> =
  | (ExploredPath<Answer> & { fate: "agreed" | "lost" | "rejected" | "pruned" })
  | { path: string; fate: "missing"; reason: string };

/** The winner, if there is one, and the paths that gave the same answer. */
export interface Selection {
  path?: string;
  reason: string;
  agreeing?: readonly string[];
}

export function passing({ critique }: ExploredPath): boolean {
  return critique?.passed ?? true;
}

/** The best first. Equals stay in declared order. */
export function byScore(paths: readonly ExploredPath[]): ExploredPath[] {
  return paths.toSorted((a, b) => (b.critique?.score ?? 0) - (a.critique?.score ?? 0));
}

/** Branches that failed at the last step still count among the voters, so a lone survivor is no majority. */
export function byVote(
  live: readonly ExploredPath[],
  others: readonly ExploredBranch[],
  depth: number,
  { key = (answer) => answer, votes }: { key?: (answer: unknown) => unknown; votes?: number },
): Selection {
  const camps = new Map<string, string[]>();
  for (const { path, answer } of live) {
    const digest = digestOf(key(answer));
    const camp = camps.get(digest) ?? [];
    camp.push(path);
    camps.set(digest, camp);
  }
  const voters = live.length + others.filter(({ path }) => path.split("/").length === depth).length;
  const needed = votes ?? Math.floor(voters / 2) + 1;
  const [most = [], next = []] = [...camps.values()].sort((a, b) => b.length - a.length);
  const tally = `${most.length} of ${voters} votes`;
  if (most.length < needed) return { reason: `the leading answer has ${tally}, and needs ${needed}.` };
  if (most.length === next.length) return { reason: `two answers are tied, with ${tally} each.` };
  return { path: most[0], reason: `It has ${tally}.`, agreeing: most };
}
