import type { Complaint, Rule, Scene } from "../rule.ts";

function keepsLoser(_: unknown, { frame, stay }: Scene): Complaint {
  if (!stay?.fan?.closed || !("losers" in stay.node) || stay.node.losers === "keep") return false;
  for (const child of frame.children)
    if (child.opener === stay && !child.stopping)
      return `${child.id.slice(1)} ran on after its join, which cancels losers.`;
  return false;
}

export const JOIN_RULES: Rule[] = [
  {
    name: "join-fires-once",
    guarantee: "explicit joins",
    on: {
      "fan.opened": (_, { stay }) => stay?.fan && "Its branches were opened twice.",
      "join.closed": (_, { stay }) =>
        (!stay?.fan || stay.fan.closed) && "It closed twice, or before it opened.",
    },
  },
  {
    name: "join-keeps-its-policy",
    guarantee: "explicit joins",
    on: {
      "scope.opened": ({ branch }, { stay }) => {
        if (branch === undefined) return false;
        const inTurn =
          stay?.node.kind === "orchestrate" ? !stay.fan?.started.has(branch) : branch === stay?.opened;
        if (!stay?.fan || stay.fan.closed || !inTurn || branch >= stay.fan.size)
          return `Branch ${branch} started out of turn.`;
        const limit = "concurrency" in stay.node ? stay.node.concurrency : 0;
        return stay.opened - stay.fan.ended >= limit && `More than ${limit} branches ran at once.`;
      },
      "join.closed": ({ fired, succeeded: claimed, at }, { stay }) => {
        if (!stay?.fan || !("join" in stay.node)) return false;
        const { size, ended, succeeded, deadline = Infinity } = stay.fan;
        const { join } = stay.node;
        if (claimed !== succeeded) return `It counted ${claimed} results, and had ${succeeded}.`;
        const needed = join.kind === "quorum" ? join.count : size;
        const met = join.kind === "partial" ? ended === size || deadline <= at : succeeded >= needed;
        if (fired)
          return !met && `It fired with ${succeeded} of ${size} done, which does not meet "${join.kind}".`;
        const hopeless = join.kind !== "partial" && (succeeded + size - ended < needed || deadline <= at);
        return (
          (met || !hopeless) && `It failed with ${succeeded} of ${size} done, while it could still be met.`
        );
      },
      "node.entered": keepsLoser,
    },
  },
];
