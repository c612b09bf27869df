import { type Fanning, isDropped, type Span, type Track } from "./schedule.ts";

/** How long a span would take. */
export type Pace = (span: Span) => number;

/** Takes the earliest time out of a binary heap, and puts another in. */
function replaceEarliest(heap: number[], time: number): void {
  const at = (index: number): number => heap[index] ?? Infinity;
  let place = 0;
  for (;;) {
    const down = 2 * place + (at(2 * place + 2) < at(2 * place + 1) ? 2 : 1);
    if (at(down) >= time) break;
    heap[place] = at(down);
    place = down;
  }
  heap[place] = time;
}

/** When a join would close, and when the last branch that it leaves running would end, from its opening. */
function refan(fan: Fanning, pace: Pace): { closes: number; drains: number } {
  const { node, size, branches, closedBy } = fan;
  const slots = new Array<number>(Math.min(node.concurrency, branches.length)).fill(0);
  const ends = new Map<Track, number>();
  const runs = branches.map((branch) => {
    const start = (branch.needs ?? []).reduce(
      (time, need) => Math.max(time, ends.get(need) ?? 0),
      slots[0] ?? 0,
    );
    const end = isDropped(branch) ? Infinity : start + lengthOf(branch, pace);
    replaceEarliest(slots, end);
    ends.set(branch, end);
    return { branch, start, end };
  });
  runs.sort((a, b) => (a.end === b.end ? 0 : a.end - b.end));

  const needed = node.join.kind === "quorum" ? node.join.count : node.join.kind === "all" ? size : 0;
  const tally = { done: 0, missed: 0 };
  const closer = !closedBy
    ? runs.at(-1)
    : runs.find(({ branch: { status } }) => {
        if (status !== undefined) tally[status === "done" ? "done" : "missed"]++;
        if (node.join.kind === "partial") return tally.done + tally.missed === size;
        return tally.done >= needed || size - tally.missed < needed;
      });
  // Nothing is slower than it was, so a join that its branches do not close sooner closes when it did.
  const closes = Math.min(closer?.end ?? Infinity, fan.to - fan.from);

  let drains = closes;
  for (const { branch, start, end } of runs) {
    if (isDropped(branch)) drains = Math.max(drains, closes + branch.to - (branch.cutAt ?? branch.to));
    else if (node.losers === "keep" && start <= closes) drains = Math.max(drains, end);
  }
  return { closes, drains };
}

/** How long a track would take at another pace, if every task ended as it did. */
export function lengthOf(track: Track, pace: Pace): number {
  if (track.cutAt !== undefined) return track.to - track.from;
  let time = 0;
  let drained = 0;
  for (const stage of track.stages) {
    const ms = stage.to - stage.from;
    if (stage.type === "span") time += pace(stage);
    else if (stage.type === "child") time += Math.min(ms, lengthOf(stage.child, pace));
    else if (stage.type === "drain") time = stage.stopping ? time + ms : Math.max(time, drained);
    else {
      const { closes, drains } = refan(stage, pace);
      drained = Math.max(drained, time + drains);
      time += closes;
    }
  }
  return time;
}
