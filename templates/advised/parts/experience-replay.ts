import { experienceReplay } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

export default (): Stage =>
  stage(
    experienceReplay<string, string>("experience", {
      // Leave out `work`, `reflect` and `distil`, and the runtime's model does them.
      work: ({ lessons }) => lessons.join(" ") || "No lesson applies.",
      reflect: ({ outcome }) => outcome.issues.map(({ message }) => message),
      distil: () => [],
      // How it really went. A workflow here may wait for a signal.
      outcome: ({ task }) => /Building:/.test(task) || ["Ask which building it is."],
    }),
    ({ text }) => text,
    ({ result }) => result,
  );
