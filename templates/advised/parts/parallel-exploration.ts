import type { Duration } from "keelson";
import { parallelExploration } from "keelson/patterns";
import { isUrgent, type Stage, stage } from "../item.ts";

export default (parameters: { within: Duration }): Stage =>
  stage(
    parallelExploration<string, boolean>("opinions", {
      ...parameters,
      // A branch with an `approach` and no `by` goes to the runtime's model.
      branches: {
        words: { by: ({ task }) => isUrgent(task) },
        timing: { by: ({ task }) => /\b(now|today)\b/i.test(task) },
        tone: { by: ({ task }) => task.includes("!") },
      },
    }),
    ({ text }) => text,
    ({ answer, reason }) => `${answer ? "urgent" : "routine"}. ${reason}`,
  );
