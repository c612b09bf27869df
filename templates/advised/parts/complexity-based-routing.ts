import { complexityBasedRouting } from "keelson/patterns";
import { type Stage, sentencesOf, stage } from "../item.ts";

type Tokens = { direct: number; reasoned: number; extended?: number };

/** Give each tier a model as `by`, such as "anthropic:claude-haiku-4-5", in place of this rule. */
const tier = (maxOutputTokens: number, sentences: number) => ({
  maxOutputTokens,
  by: (text: string) => sentencesOf(text).slice(0, sentences).join(" "),
});

export default ({ maxOutputTokens: { direct, reasoned, extended } }: { maxOutputTokens: Tokens }): Stage =>
  stage(
    complexityBasedRouting("effort", {
      tiers: {
        direct: tier(direct, 1),
        reasoned: tier(reasoned, 3),
        extended: extended !== undefined && tier(extended, 10),
      },
    }),
    ({ text }) => text,
    ({ tier, answer }) => `${answer} (${tier})`,
  );
