import { type Migrated, renamer } from "../follow-migration.ts";
import type { Frame } from "../frame.ts";
import type { Complaint, Rule, Scene } from "../rule.ts";

interface Moved {
  frame: Frame;
  nameOf(name: string): string | null;
  /** A node's place in the new flow, by its old name. */
  placeOf(name?: string): number;
  nodes: Frame["flow"]["nodes"];
  /** The first node that has yet to finish. */
  next: number;
  enters: boolean;
}

function ofEachScope(complain: (moved: Moved) => Complaint): (event: Migrated, scene: Scene) => Complaint {
  return (event, { trail }) => {
    for (const { id, flow: index, enters } of event.scopes) {
      const frame = trail.open.get(id);
      const given = event.flows[index];
      const flow = typeof given === "number" ? trail.plan.flows[given] : given;
      if (!frame || !flow) return `It moved ${id.slice(1)}, which was not open, or moved it nowhere.`;
      const nameOf = renamer(event, frame);
      const placeOf = (name = ""): number => trail.indexOf(flow, nameOf(name) ?? "");
      const next = enters === undefined ? placeOf(frame.stay?.node.name) : trail.indexOf(flow, enters);
      const complaint = complain({
        frame,
        nameOf,
        placeOf,
        nodes: flow.nodes,
        next,
        enters: enters !== undefined,
      });
      if (complaint) return complaint;
    }
    return event.scopes.length !== trail.open.size && "It left a nested run in the earlier version.";
  };
}

export const MIGRATION_RULES: Rule[] = [
  {
    name: "migration-repeats-nothing",
    guarantee: "honest effects",
    on: {
      "run.migrated": ofEachScope(({ frame, placeOf, next, enters }) => {
        const sent = frame.flow.nodes[frame.sentUnder]?.name;
        return (
          placeOf(sent) >= (enters ? next : next + 1) &&
          `It would run "${sent}" again, which had sent something.`
        );
      }),
    },
  },
  {
    name: "migration-keeps-approvals-bound",
    guarantee: "bound approval",
    on: {
      "run.migrated": ofEachScope(({ frame, nameOf, placeOf, nodes, next, enters }) => {
        const unsent = nodes.slice(!enters && frame.stay?.effect ? next + 1 : next);
        for (const [guard, { record }] of frame.passes) {
          const now = nameOf(guard);
          if (record.review === undefined || now === null || placeOf(guard) >= next) continue;
          const allowed = frame.flow.nodes.filter(
            (node) => node.kind === "effect" && node.requires.includes(guard),
          );
          const stranger = unsent.find(
            (node) =>
              node.kind === "effect" &&
              node.requires.includes(now) &&
              !allowed.some(({ name }) => name === node.name),
          );
          if (stranger)
            return `It kept the approval of "${guard}" for "${stranger.name}", which that was not for.`;
        }
        return false;
      }),
    },
  },
];
