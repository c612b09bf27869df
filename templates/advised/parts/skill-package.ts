import { skillPackage } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

export default (): Stage =>
  stage(
    skillPackage<string, string>("skills", {
      folder: "skills",
      // Leave these out, and the runtime's model follows the skill and judges the outcome.
      perform: ({ skill }) => skill.instructions.trim(),
      outcome: ({ draft }) => draft !== "",
      fallback: () => "No skill applies.",
    }),
    ({ text }) => text,
    ({ result }) => result,
  );
