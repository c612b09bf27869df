import {
  type Budget,
  type Context,
  type GenerateOptions,
  type ModelChoice,
  type OpenBuilder,
  type Schema,
  Settings,
  type Verdict,
  type Workflow,
  workflow,
} from "../../index.ts";
import { asText } from "../delimited.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";

/** What a step is given: the chain's input, the output of the step before, and each earlier output by name. */
export type ChainScope<Scope, Previous> = Scope & { previous: Previous };

export interface ChainStep<Given, Output>
  extends Omit<GenerateOptions<Given, Output>, "model" | "instructions" | "pattern"> {
  /** A model, which needs `instructions`, or a function or a workflow. The chain's model unless set. */
  by?: Judge<Given, Output>;
  instructions?: string;
  /** Only an output that passes goes on. Its issues are given to the next try. */
  check?: (output: NoInfer<Output>, given: Given, context: Context) => Verdict | PromiseLike<Verdict>;
  /** How many more tries a failed check may ask for; the chain's unless set. */
  maxRetries?: number;
}

declare const OUTPUT: unique symbol;

/** The steps of a chain so far. */
export interface PromptChain<Input, Scope = { input: Input }, Previous = Input> {
  step<Name extends string, Output = string>(
    name: Name,
    step: ChainStep<ChainScope<Scope, Previous>, Output>,
  ): PromptChain<Input, Scope & { [K in Name]: Output }, Output>;
  /** Only for the type checker. */
  readonly [OUTPUT]: Previous;
}

export interface PromptChainingOptions<Input, Output> {
  /** Adds the steps, in order. Without an `input` schema, give its parameter's type as `PromptChain<Input>`. */
  steps: (chain: PromptChain<Input>) => { readonly [OUTPUT]: Output };
  input?: Schema<unknown, Input>;
  /** The runtime's model unless set. */
  model?: ModelChoice;
  /** For each step; 2 unless set. */
  maxRetries?: number;
  budget?: Budget;
}

type Given = Record<string, unknown>;
type Link = [name: string, step: ChainStep<Given, unknown>];

const STEP_OPTIONS =
  `by instructions check maxRetries prompt output maxRepairs maxOutputTokens contextTokens settings
  stream budget retry timeout idleTimeout`.split(/\s+/);

function chainOf(links: readonly Link[]): object {
  return { links, step: (...link: Link) => chainOf([...links, link]) };
}

/** Fixed steps, each fed by the one before and followed by a check in code. Its output is the last step's. */
export function promptChaining<Input = string, Output = string>(
  name: string,
  options: PromptChainingOptions<Input, Output>,
): Workflow<Input, Output> {
  const settings: Settings = new Settings(`The prompt chain "${String(name)}"`);
  settings.only(options, ["steps", "input", "model", "maxRetries", "budget"]);
  const { links = [] }: { links?: Link[] } = Object(
    settings.function(options.steps, "steps")(chainOf([]) as never),
  );
  if (links.length === 0) settings.refuse("steps must return the chain, with at least one step added.");

  const { input, budget } = options;
  let flow = workflow(name, {
    input: input as Schema,
    budget,
    pattern: "prompt-chaining",
  }).open() as OpenBuilder<unknown>;
  const names = ["input"];
  for (const [stepName, step] of links) {
    settings.only(step, STEP_OPTIONS, `the options of the step "${stepName}"`);
    if (stepName === "previous") settings.refuse('no step may be named "previous".');
    const {
      by = options.model,
      check,
      maxRetries = options.maxRetries ?? 2,
      instructions = "",
      ...rest
    } = step;
    if (isModel(by) && !instructions && !rest.prompt)
      settings.refuse(`the step "${stepName}" asks a model, so it needs instructions or a prompt.`);
    const earlier = [...names];
    const given = (scope: Given): Given => ({
      ...Object.fromEntries(earlier.map((each) => [each, scope[each]])),
      previous: scope[earlier.at(-1) as string],
    });
    const made = judgement(stepName, by, {
      prompt: ({ previous }) => asText(previous),
      ...rest,
      instructions,
    });
    flow = flow.child(stepName, made, { input: given }).open();
    names.push(stepName);
    const max = settings.count(maxRetries, "maxRetries", 0);
    if (check === undefined) continue;
    settings.function(check, `the check of the step "${stepName}"`);
    flow = flow
      .validate(`${stepName}-check`, {
        of: stepName,
        check: async (output, scope, context) => check(output, given(scope), context),
        rework: max > 0 ? { to: stepName, max } : undefined,
      })
      .open();
  }
  return flow.done((scope) => scope[names.at(-1) as string], { evidence: "caller" }) as Workflow<
    Input,
    Output
  >;
}
