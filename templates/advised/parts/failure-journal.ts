import { failureJournal } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

export default (parameters: { maxAttempts: number }): Stage =>
  stage(
    failureJournal<string, string>("failures", {
      ...parameters,
      // Do the work that tends to fail here. What it throws is told to later attempts.
      attempt: ({ failures }) => `${failures.length} earlier failures recalled`,
    }).run,
    ({ text }) => text,
    (said) => said,
  );
