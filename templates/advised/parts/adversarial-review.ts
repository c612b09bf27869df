import type { Duration } from "keelson";
import { adversarialReview } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

export default (parameters: { maxRounds: number; within: Duration }): Stage =>
  stage(
    adversarialReview<string, string>("objections", {
      ...parameters,
      rubric: { modest: "It promises nothing." },
      // A reviewer with a `stance` and no `by` is the runtime's model, and so is the author if it is left out.
      reviewers: { legal: { by: ({ draft }) => !/\balways\b/.test(draft) || ["It makes a promise."] } },
      author: ({ draft }) => ({ draft: draft.replace(/\balways\b/g, "usually") }),
    }),
    ({ text, notes }) => ({ task: text, draft: notes.at(-1) ?? "" }),
    ({ draft }) => draft,
  );
