import { flowsOf, type Plan } from "../../core/plan.ts";

/** The flows that are parts of agents, and so hold Keelson's code and not the user's. */
export function plumbingOf({ flows }: Plan): Set<number> {
  return new Set(
    flows.flatMap(({ agent, nodes }, index) =>
      agent ? [index, ...nodes.flatMap(flowsOf).filter((inner) => flows[inner]?.inline)] : [],
    ),
  );
}
