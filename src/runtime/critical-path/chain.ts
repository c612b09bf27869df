import { AFTER_TIMER } from "./pickups.ts";
import type { Fanning, Span, Track } from "./schedule.ts";

/** A join on the chain, and the branch that it waited for. */
export interface Gate {
  join: string;
  /** `kept` is a branch that outlived its join and held up the end. `open` is a join that never closed. */
  by: "last" | "quorum" | "failure" | "deadline" | "kept" | "open";
  branch: string;
  /** Set if the branch had to wait for room: the limit, and how many ran before it in its slot. */
  behind?: { concurrency: number; branches: number };
}

/** At a deadline, and while a join is open, no branch has fired it: the oldest that it still lacks stands in. */
function gateOf({ closedBy, branches, arrived }: Fanning): Track | undefined {
  const lacking = closedBy === undefined || closedBy === "deadline";
  return (lacking ? branches.find((branch) => !branch.arrived) : undefined) ?? arrived.at(-1);
}

/** Walks back from a track's end, always to whatever was waited for. The spans cover its time exactly once. */
export function chainOf(root: Track): { spans: Span[]; gates: Gate[] } {
  const spans: Span[] = [];
  const gates: Gate[] = [];

  const walkSlot = (fan: Fanning, branch: Track, by: Gate["by"], until: number): void => {
    const gate: Gate = { join: fan.place.task, by, branch: branch.id };
    let before = -1;
    for (let track: Track | undefined = branch; track; track = track.after) {
      walk(track, until);
      before++;
    }
    if (before > 0 && !branch.needs) gate.behind = { concurrency: fan.node.concurrency, branches: before };
    if (fan.size > 1 || by === "deadline" || by === "kept") gates.push(gate);
  };

  const walk = (track: Track, end: number): void => {
    let until = end;
    for (const stage of track.stages.toReversed()) {
      const { from } = stage;
      const to = Math.min(stage.to, until);
      if (to <= from) continue;
      until = from;
      if (stage.type === "span") {
        spans.push({ ...stage, to });
      } else if (stage.type === "child") {
        walk(stage.child, to);
      } else if (stage.type === "fan") {
        const { closedBy = "open", deadline = to, place } = stage;
        const due = closedBy === "deadline" ? Math.max(from, Math.min(deadline, to)) : to;
        if (due < to) spans.push({ type: "span", place, from: due, to, kind: "pickup", cause: AFTER_TIMER });
        const branch = gateOf(stage);
        if (branch) walkSlot(stage, branch, closedBy, due);
      } else if (stage.last?.fan) {
        walkSlot(stage.last.fan, stage.last, "kept", to);
        until = stage.last.fan.from;
      } else {
        const place = { task: track.id, node: track.id };
        spans.push({ type: "span", place, from, to, kind: "runtime" });
      }
    }
  };

  walk(root, root.to);
  return { spans: spans.reverse(), gates: gates.reverse() };
}
