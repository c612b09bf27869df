import type { Frame } from "../frame.ts";
import type { Rule } from "../rule.ts";

/** Whether anything or anyone is bound to move an open scope. */
export function hasNextMove({ stay, children }: Frame): boolean {
  const effect = stay?.effect?.settled ? undefined : stay?.effect;
  const queued = effect?.intent.resource !== undefined && !effect.holds;
  return Boolean(
    stay?.task ||
      stay?.wait ||
      children.size ||
      stay?.review?.open ||
      stay?.starved ||
      effect?.waiting ||
      queued,
  );
}

export const ENDING_RULES: Rule[] = [
  {
    name: "done-is-earned",
    guarantee: "earned endings",
    on: {
      "scope.ended": ({ ending }, { frame, stay }) => {
        if (ending.status !== "done")
          return !frame.stopping && stay !== undefined && `It ended ${ending.status} for no recorded reason.`;
        if (frame.stopping) return "It ended done after it had been stopped.";
        if (stay?.node.kind !== "done" || !stay.completed)
          return "It ended done with no output from its last node.";
        return (
          stay.node.evidence === "own" &&
          !stay.finished.has("evidence") &&
          "It ended done, and its acceptance check had not passed."
        );
      },
    },
  },
  {
    name: "nothing-left-open",
    guarantee: "earned endings",
    on: {
      "scope.ended": ({ ending }, { frame, stay }) => {
        const [child] = frame.children;
        if (child) return `It ended while ${child.id.slice(1)} was still open.`;
        if (stay?.effect && !stay.effect.settled) return "It ended with its effect unsettled.";
        return (
          frame.abandoned &&
          ending.status !== "unknown" &&
          `It ended ${ending.status}, which hides an abandoned effect.`
        );
      },
      "node.entered": (_, { stay }) =>
        stay?.effect && !stay.effect.settled && "It was left with its effect unsettled.",
      "effect.sending": (_, { frame }) => frame.stopping && "It was sent after its run had been stopped.",
      "scope.opened": ({ undoes }, { frame }) =>
        frame.stopping && undoes === undefined && "It started a child after it had been stopped.",
    },
  },
];
