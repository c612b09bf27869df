import { z } from "zod";
import {
  type Budget,
  type GenerateOptions,
  KeelsonError,
  List,
  type ModelChoice,
  type RunError,
  type Schema,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { type Judge, judgement } from "../judgement.ts";

export type ThinkingEffort = "low" | "medium" | "high";

/** A problem, and the steps taken on it so far. */
export interface ThoughtSoFar<Input> {
  problem: Input;
  steps: List<string>;
}

export interface NextThoughts {
  steps: readonly string[];
  /** The steps are now enough to answer from. */
  ready: boolean;
}

export interface ChainOfThoughtOptions<Input, Output>
  extends Pick<GenerateOptions<Input, Output>, "settings"> {
  /** Gives the next steps. */
  think?: Judge<ThoughtSoFar<Input> & { stepsLeft: number }, NextThoughts>;
  /** Gives the answer that the steps lead to. */
  conclude?: Judge<ThoughtSoFar<Input>, Output>;
  /** For whichever of the two is not set. */
  model?: ModelChoice;
  /** What a model should know of the task. */
  instructions?: string;
  output?: Schema<unknown, Output>;
  /** `medium` unless set. It sets the three limits below. */
  effort?: ThinkingEffort;
  maxSteps?: number;
  /** How many times `think` may be asked. */
  maxRounds?: number;
  /** For each model call. */
  maxOutputTokens?: number;
  budget?: Budget;
}

export interface ReasonedAnswer<Output> {
  answer: Output;
  steps: string[];
}

interface Chain extends ThoughtSoFar<unknown> {
  ready: boolean;
}

const EFFORTS = {
  low: { maxSteps: 5, maxRounds: 1, maxOutputTokens: 1024 },
  medium: { maxSteps: 15, maxRounds: 3, maxOutputTokens: 4096 },
  high: { maxSteps: 50, maxRounds: 10, maxOutputTokens: 8192 },
};
const NEXT_THOUGHTS = z.object({ steps: z.array(z.string().min(1)), ready: z.boolean() });
const THINKING =
  "The message is JSON data: a problem, the steps taken on it so far, and how many more are allowed. Give the next " +
  "steps in order, each one short claim with its grounds. If an earlier step is wrong, say so in a new one. " +
  "Set ready only if the answer follows from the steps.";
const CONCLUDING =
  "The message is JSON data: a problem, and steps of reasoning about it. Give the answer that they lead to, without repeating them.";

function incomplete(name: string, steps: Iterable<string>, reason: string): never {
  throw new KeelsonError("budget_exhausted", `The reasoning of "${name}" is incomplete: ${reason}`, {
    details: { incomplete: true, steps: [...steps] },
  });
}

/** Reasons in explicit steps, which are stored before the answer is asked for and apart from it. */
export function chainOfThought<Input = string, Output = string>(
  name: string,
  options: ChainOfThoughtOptions<Input, Output> = {},
): Workflow<Input, ReasonedAnswer<Output>> {
  const settings: Settings = new Settings(`The chain of thought "${String(name)}"`);
  const known = ["think", "conclude", "model", "instructions", "output", "effort", "settings", "budget"];
  settings.only(options, [...known, ...Object.keys(EFFORTS.low)]);
  const given = options as ChainOfThoughtOptions<unknown, unknown>;
  const { model, think = model, conclude = model, effort = "medium", output, budget } = given;
  if (!Object.hasOwn(EFFORTS, effort))
    settings.refuse(`effort must be "low", "medium" or "high", not "${effort}".`);
  const limit = (option: keyof typeof EFFORTS.low): number =>
    settings.count(given[option] ?? EFFORTS[effort][option], option);
  const maxSteps = limit("maxSteps");
  const asking = (
    task: string,
  ): Pick<typeof given, "settings" | "maxOutputTokens"> & { instructions: string } => ({
    instructions: [given.instructions, task].filter(Boolean).join("\n\n"),
    maxOutputTokens: limit("maxOutputTokens"),
    settings: given.settings,
  });

  const round = workflow<Chain>(`${name}-round`)
    .child("next", judgement(`${name}-think`, think, { ...asking(THINKING), output: NEXT_THOUGHTS }), {
      input: ({ input: { problem, steps } }) => ({ problem, steps, stepsLeft: maxSteps - steps.length }),
    })
    .done(
      ({ input, next }): Chain => {
        const left = maxSteps - input.steps.length;
        const steps = input.steps.concat(next.steps.slice(0, left));
        return { ...input, steps, ready: next.ready && next.steps.length <= left && steps.length > 0 };
      },
      { evidence: "caller" },
    );
  return workflow<unknown>(name, { budget, pattern: "chain-of-thought" })
    .loop("thought", ({ input }): Chain => ({ problem: input, steps: List.of(), ready: false }), round, {
      until: ({ ready, steps }) => ready || steps.length >= maxSteps,
      max: limit("maxRounds"),
      onExhausted: ({ last, message, code }: RunError) =>
        incomplete(
          name,
          (last as Chain | undefined)?.steps ?? [],
          code === "allowance_exhausted" ? "it has used its rounds. Raise effort or maxRounds." : message,
        ),
    })
    .step("steps", ({ thought: { steps, ready } }) =>
      ready ? steps : incomplete(name, steps, `it has used its ${maxSteps} steps. Raise effort or maxSteps.`),
    )
    .child("answer", judgement(`${name}-conclude`, conclude, { ...asking(CONCLUDING), output }), {
      input: ({ input: problem, steps }) => ({ problem, steps }),
      onExhausted: ({ message }, { steps }) => incomplete(name, steps, message),
    })
    .done(({ answer, steps }) => ({ answer, steps: steps.toArray() }), {
      evidence: "caller",
    }) as Workflow<Input, ReasonedAnswer<Output>>;
}
