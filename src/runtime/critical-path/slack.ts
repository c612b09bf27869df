import { type Fanning, isDropped, type Place, type Track } from "./schedule.ts";

/** A task's own time, and how much longer it could have taken. Infinity if nothing waited for it. */
export interface Leeway {
  ms: number;
  slackMs: number;
}

function ownSlackOf(fan: Fanning, branch: Track, joinBy: number, endBy: number): number {
  if (branch.arrived || (!fan.closedBy && branch.status === undefined)) return joinBy - branch.to;
  return isDropped(branch) ? Infinity : endBy - branch.to;
}

/**
 * A branch that ends later also starts those that wait for its slot later. Two bounds are safe, and the larger is
 * taken: no later branch is put off by more than the delay; and until the next branch ends, only one is put off at all.
 */
function branchSlacks(fan: Fanning, joinBy: number, endBy: number): Map<Track, number> {
  const ownSlack = (branch: Track): number => ownSlackOf(fan, branch, joinBy, endBy);
  const slacks = new Map(fan.branches.map((branch) => [branch, ownSlack(branch)]));
  const heirs = new Map(fan.branches.map((branch) => [branch.after, branch]));
  let leastOfLater = Infinity;
  let nextEnd = Infinity;
  for (const branch of fan.arrived.toReversed()) {
    const heir = heirs.get(branch);
    if (heir) leastOfLater = Math.min(leastOfLater, ownSlack(heir));
    const throughHeir = heir ? Math.min(nextEnd - branch.to, slacks.get(heir) ?? 0) : 0;
    slacks.set(branch, Math.min(ownSlack(branch), Math.max(leastOfLater, throughHeir)));
    nextEnd = branch.to;
  }
  return slacks;
}

/** A step of a plan may end as late as each step that needs it may start. */
function stepSlacks(fan: Fanning, joinBy: number, endBy: number): Map<Track, number> {
  const slacks = new Map(fan.branches.map((step) => [step, ownSlackOf(fan, step, joinBy, endBy)]));
  const crowded = fan.branches.length > fan.node.concurrency;
  for (const step of fan.branches.toReversed()) {
    const startBy = step.from + (slacks.get(step) ?? 0);
    for (const earlier of [...(step.needs ?? []), ...(crowded && step.after ? [step.after] : [])])
      slacks.set(earlier, Math.min(slacks.get(earlier) ?? 0, startBy - earlier.to));
  }
  return slacks;
}

/** The leeway of every task in a track that took any time. */
export function leewaysOf(root: Track): Map<Place, Leeway> {
  const leeways = new Map<Place, Leeway>();
  const walk = (track: Track, slackAtEnd: number): void => {
    let slackMs = slackAtEnd;
    let endBy = Infinity;
    for (const stage of track.stages.toReversed()) {
      const ms = stage.to - stage.from;
      if (stage.type === "span") {
        const later = leeways.get(stage.place) ?? { ms: 0, slackMs };
        leeways.set(stage.place, { ms: later.ms + ms, slackMs: Math.min(later.slackMs, slackMs) });
      } else if (stage.type === "child") {
        walk(stage.child, slackMs);
      } else if (stage.type === "drain") {
        if (stage.stopping) continue;
        endBy = stage.to + slackMs;
        slackMs += ms;
      } else {
        const joinBy = Math.min(stage.to + slackMs, Math.max(stage.to, stage.deadline ?? Infinity));
        const slacksOf = stage.node.kind === "orchestrate" ? stepSlacks : branchSlacks;
        for (const [branch, slack] of slacksOf(stage, joinBy, endBy)) {
          walk(branch, slack);
          if (!branch.arrived && !isDropped(branch)) slackMs = Math.min(slackMs, endBy - branch.to);
        }
      }
    }
  };
  walk(root, 0);
  return leeways;
}
