import { workflow } from "keelson";
import { type Item, inTurn, isUrgent, type Stage } from "./item.ts";

/** The Route topology: a routine item skips the study. */
export function routed(name: string, stages: readonly Stage[]): Stage {
  return workflow<Item>(name)
    .route("studied", ({ input }) => (isUrgent(input.text) ? "involved" : "routine"), {
      involved: inTurn(`${name}-in-full`, stages),
      routine: ({ input }) => input,
    })
    .done(({ studied }) => studied, { evidence: "caller" });
}
