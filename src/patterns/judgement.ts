import {
  type Context,
  type GenerateOptions,
  generate,
  isWorkflow,
  type ModelChoice,
  type Schema,
  type Workflow,
  workflow,
} from "../index.ts";

/** A judgement made by code. */
export type Rule<Input, Output> = (input: Input, context: Context) => Output | PromiseLike<Output>;

/** Who makes a judgement: a plain function, a model, or any workflow, such as an agent's or a person's. */
export type Judge<Input, Output> = Rule<Input, Output> | ModelChoice | Workflow<Input, Output>;

/** What a model is asked. `output` holds for every kind of judge. */
export interface Question<Input, Output> extends Omit<GenerateOptions<Input, Output>, "model"> {
  instructions: string;
}

/** Whether a judge is a model. None at all stands for the runtime's model. */
export function isModel<Input, Output>(
  judge: Judge<Input, Output> | undefined,
): judge is ModelChoice | undefined {
  return typeof judge !== "function" && !isWorkflow(judge);
}

/** Any judge as a workflow, so that it is journaled, metered and retried as a node of its own. */
export function judgement<Input, Output>(
  name: string,
  judge: Judge<Input, Output> | undefined,
  question: Question<Input, Output>,
): Workflow<Input, Output> {
  if (isModel(judge)) return generate(name, { ...question, model: judge });
  const { output, budget, pattern, retry, timeout } = question;
  const start = workflow<unknown, Schema | undefined>(name, { output, budget, pattern });
  const made =
    typeof judge === "function"
      ? start.done(({ input }, context) => judge(input as Input, context), { retry, timeout })
      : start
          .child("judged", judge as Workflow<unknown>)
          .done(({ judged }) => judged, { evidence: "caller" });
  return made as Workflow<Input, Output>;
}
