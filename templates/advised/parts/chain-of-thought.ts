import { chainOfThought } from "keelson/patterns";
import { isUrgent, type Stage, sentencesOf, stage } from "../item.ts";

export default (parameters: { effort: "low" | "medium" | "high" }): Stage =>
  stage(
    chainOfThought<string, string>("reasoning", {
      ...parameters,
      // Leave these out, and the runtime's model does both.
      think: ({ problem }) => ({ steps: [`It says: ${sentencesOf(problem)[0]}`], ready: true }),
      conclude: ({ problem }) => (isUrgent(problem) ? "It is urgent." : "It is routine."),
    }),
    ({ text }) => text,
    ({ steps, answer }) => [...steps, answer].join(" "),
  );
