import type { Duration } from "keelson";
import { generatorCritic } from "keelson/patterns";
import { type Item, isUrgent, type Stage, stage } from "../item.ts";

type Draft = "routine" | "urgent";
type Parameters = { maxRounds: number; within: Duration; threshold?: number; bias?: { toward: string } };

export default ({ bias, ...parameters }: Parameters): Stage =>
  stage(
    generatorCritic<Item, Draft>("verdict", {
      ...parameters,
      // Give `instructions` and a `rubric` in place of these, and the runtime's model does both.
      generator: () => "routine",
      critic: ({ task, draft }) =>
        draft === "urgent" ||
        !isUrgent(task.text) || { issues: ["It sounds urgent."], proposals: ["urgent"] },
      // No draft may rank below the one before it.
      bias: bias && {
        ...bias,
        rank: (draft) => Number((draft === "urgent") === (bias.toward === "a false alarm")),
      },
      otherwise: "review",
    }),
    (item) => item,
    ({ draft }) => draft,
  );
