import { promptChaining } from "keelson/patterns";
import { type Stage, sentencesOf, stage } from "../item.ts";

export default (parameters: { maxRetries: number }): Stage =>
  stage(
    promptChaining("steps", {
      ...parameters,
      // A step with `instructions` and no `by` goes to the runtime's model.
      steps: (chain) =>
        chain
          .step("gist", {
            by: ({ input }) => (sentencesOf(input)[0] ?? "").slice(0, 200),
            check: (gist) => gist.length <= 200 || ["Use at most 200 characters."],
          })
          .step("subject", { by: ({ gist }) => `Re: ${gist}` }),
    }),
    ({ text }) => text,
    (subject) => subject,
  );
