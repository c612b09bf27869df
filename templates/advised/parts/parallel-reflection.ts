import type { Duration } from "keelson";
import { parallelReflection } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

export default (parameters: { within: Duration }): Stage =>
  stage(
    parallelReflection<string, string>("panel", {
      ...parameters,
      critics: {
        modest: ({ draft }) => !/\bguarantee/i.test(draft) || ["It makes a promise."],
        private: ({ draft }) => !/\d{16}/.test(draft) || ["It holds a card number."],
      },
    }),
    ({ text, notes }) => ({ task: text, draft: notes.join("\n") }),
    ({ issues }) => issues.map(({ message }) => message).join(" ") || "no issues",
  );
