import type { Spend } from "../../core/plan.ts";
import { amountsOf, upFrom } from "../frame.ts";
import type { Complaint, Rule, Scene } from "../rule.ts";
import { targetOf } from "./guards.ts";

function undercharged({ spent }: { spent?: Spend }, { stay }: Scene): Complaint {
  const short = amountsOf(stay?.attempt?.reserved).find(
    ([resource, amount]) => (spent?.[resource] ?? 0) < amount,
  );
  return (
    short &&
    `An attempt that never reported was charged less than the ${short[1]} ${short[0]} that it reserved.`
  );
}

export const WORK_RULES: Rule[] = [
  {
    name: "returns-cost-allowance",
    guarantee: "bounded work",
    on: {
      "scope.rewound": ({ to, allowance }, { trail, frame, stay }) => {
        if (trail.indexOf(frame.flow, to) <= frame.sentUnder)
          return `It returned to "${to}", across an effect.`;
        if (allowance === undefined)
          return !frame.mayReturn && `It returned to "${to}" at no cost, and no person asked for that.`;
        const target = stay && targetOf(stay);
        const max = target && "to" in target && target.to === to ? (target.max ?? 0) : 0;
        const used = frame.returns.get(`${stay?.node.name}:${stay?.route}`) ?? 0;
        return used >= max && `It returned to "${to}" ${used + 1} times, on an allowance of ${max}.`;
      },
      "scope.opened": ({ undoes }, { stay }) =>
        undoes === undefined &&
        stay?.node.kind === "loop" &&
        stay.route === undefined &&
        stay.opened >= stay.node.max &&
        `It began pass ${stay.opened + 1}, on an allowance of ${stay.node.max}.`,
      "attempt.started": (_, { stay }) =>
        stay &&
        stay.task !== "lookup" &&
        stay.failures >= (stay.node.retry?.attempts ?? 1) &&
        `It was tried again after ${stay.failures} failures, which is all that it is allowed.`,
    },
  },
  {
    name: "within-the-envelope",
    guarantee: "bounded work",
    on: {
      // A call may cost more than it reserved. That excess is not counted here, since no one agreed to it.
      "budget.reserved": ({ amount }, { frame }) => {
        for (const [resource, wanted] of amountsOf(amount)) {
          for (const { id, limit, reserved } of upFrom(frame)) {
            const total = (reserved[resource] ?? 0) + wanted;
            if (wanted > 0 && total > (limit?.[resource] ?? Infinity))
              return `It brought ${id.slice(1) || "the run"} to ${total} ${resource}, in an envelope of ${limit?.[resource]}.`;
          }
        }
        return false;
      },
      "attempt.lost": undercharged,
      "task.withdrawn": undercharged,
    },
  },
];
