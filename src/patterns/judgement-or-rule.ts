import { type Workflow, workflow } from "../index.ts";
import { type Judge, judgement, type Question, type Rule } from "./judgement.ts";

/** As `judgement`, except that with no judge given, and no model on the runtime, `rule` decides. */
export function judgementOrRule<Input, Output>(
  name: string,
  judge: Judge<Input, Output> | undefined,
  rule: Rule<Input, Output>,
  question: Question<Input, Output>,
): Workflow<Input, Output> {
  if (judge !== undefined) return judgement(name, judge, question);
  return workflow<unknown>(`${name}-judge`)
    .route("judged", (_, { model }) => (model ? "model" : "rule"), {
      model: judgement(name, undefined, question) as Workflow<unknown>,
      rule: ({ input }, context) => rule(input as Input, context),
    })
    .done(({ judged }) => judged, { evidence: "caller" }) as Workflow<Input, Output>;
}
