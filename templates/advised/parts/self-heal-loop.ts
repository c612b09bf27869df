import { selfHealLoop } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

/** It stands for the system that is repaired, such as a checkout or a service. */
const SYSTEM = "repaired-system";

export default (parameters: { maxRepairs: number }): Stage =>
  stage(
    selfHealLoop<string, string, string>("repair", {
      ...parameters,
      check: async (id, { memory }) =>
        (await memory(SYSTEM).get(id)) === "open" || ["It has no open ticket."],
      // Leave this out, and the runtime's model repairs.
      repair: () => ({ fix: "open" }),
      allow: ({ fix }) => fix === "open",
      review: { expires: "1d" },
      snapshot: async (id, { memory }) => (await memory<string>(SYSTEM).get(id)) ?? "none",
      apply: ({ task, fix }, { memory }) => memory(SYSTEM).put(task, fix),
      restore: ({ input, output }, { memory }) => memory(SYSTEM).put(input, output),
    }),
    ({ id }) => id,
    ({ status }) => status,
  );
