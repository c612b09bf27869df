import type { Rule } from "../rule.ts";

export const UNDO_RULES: Rule[] = [
  {
    name: "undone-in-reverse",
    guarantee: "honest effects",
    on: {
      "scope.opened": ({ undoes, flow }, { trail, frame, stay }) => {
        if (undoes === undefined) return false;
        const node = undoes.slice(1);
        if (!frame.stopping) return `It undid ${node}, and had not been stopped.`;
        if (frame.abandoned) return `It undid ${node} after an effect had been abandoned.`;
        if (frame.children.size > 0 || (stay?.effect && !stay.effect.settled))
          return `It undid ${node} while other work was under way.`;
        const latest = trail.deeds.latest(frame);
        return (
          (latest?.at !== undoes || latest.flow !== flow) &&
          `It undid ${node}, and its latest finished work was ${latest?.at.slice(1) ?? "none"}.`
        );
      },
    },
  },
  {
    name: "undone-or-reported",
    guarantee: "earned endings",
    on: {
      "scope.ended": ({ ending }, { trail, frame }) => {
        const owed = ending.status === "done" ? undefined : trail.deeds.latest(frame)?.at;
        if (owed !== undefined && !frame.abandoned)
          return `It ended ${ending.status} without undoing ${owed.slice(1)}.`;
        const node = (trail.deeds.failedUnder(frame) ?? owed)?.slice(1);
        if (node === undefined) return false;
        const told =
          (ending.status === "failed" || ending.status === "unknown") &&
          ending.fault.undo?.some((report) => report.node === node && report.status !== "undone");
        return !told && `It ended ${ending.status}, which hides that ${node} was not undone.`;
      },
    },
  },
];
