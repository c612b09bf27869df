import type { Duration } from "keelson";
import { reflectionRouting } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

export default (parameters: { within: Duration }): Stage =>
  stage(
    reflectionRouting<string, string>("domain-critic", {
      ...parameters,
      classify: ({ task }) => (/rent/i.test(task) ? "money" : "repairs"),
      domains: {
        money: { critic: ({ draft }) => !/\bwaive/i.test(draft) || ["Only the office may waive rent."] },
        repairs: { critic: ({ draft }) => !/\byourself\b/i.test(draft) || ["Tenants make no repairs."] },
      },
    }),
    ({ text, notes }) => ({ task: text, draft: notes.join("\n") }),
    ({ issues }) => issues.map(({ message }) => message).join(" ") || "no issues",
  );
