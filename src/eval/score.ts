import { messageOf } from "../core/error.ts";
import type { Awaitable } from "../graph/effect.ts";
import type { Workflow } from "../graph/program.ts";
import type { Settings } from "../graph/settings.ts";
import type { RunResult } from "../ports/host.ts";
import type { Case } from "./case.ts";

/** What a scorer is given: a case, and a run of it that ended `done`. */
export interface Sample<Input = unknown, Output = unknown, Expected = unknown> extends Case<Input, Expected> {
  id: string;
  columns: Readonly<Record<string, unknown>>;
  /** Of an agent, its answer. The rest is in `result.output`. */
  output: Output;
  result: RunResult;
  /** Runs a workflow, such as a judge, in the eval's database. Its cost is counted apart from the variant's. */
  run<In, Out>(workflow: Workflow<In, Out>, input: NoInfer<In>): Promise<RunResult<Out>>;
}

export type ScoreFunction<Value, Input = unknown, Output = unknown, Expected = unknown> = (
  sample: Sample<Input, Output, Expected>,
) => Awaitable<Value | { score: Value; reason?: string }>;

/** A function that says yes or no, or one that gives a number, with the least number that passes. */
export type Scorer<Input = unknown, Output = unknown, Expected = unknown> =
  | ScoreFunction<boolean, Input, Output, Expected>
  | { score: ScoreFunction<number, Input, Output, Expected>; passMark: number };

/** One scorer's word on one run. A boolean counts as 1 or 0. */
export type Score =
  | { status: "passed" | "failed"; score: number; reason?: string }
  | { status: "error"; score?: undefined; reason: string };

/** Refuses what is no scorer, before anything is spent. */
export function checkScorers(scorers: unknown, settings: Settings): void {
  if (typeof scorers !== "object" || scorers === null || Array.isArray(scorers))
    settings.refuse("scorers must be an object that holds each scorer under its name.");
  for (const [name, scorer] of Object.entries(scorers)) {
    if (typeof scorer === "function") continue;
    if (typeof scorer?.score !== "function" || !Number.isFinite(scorer.passMark))
      settings.refuse(
        `the scorer "${name}" must be a function, or { score, passMark } with a function and a number.`,
      );
  }
}

/** Only `true`, or a number that reaches its mark, passes. Anything else that is merely truthy is an error. */
export async function applyScorer(scorer: Scorer, sample: Sample): Promise<Score> {
  try {
    const given = await (typeof scorer === "function" ? scorer(sample) : scorer.score(sample));
    const { score, reason } =
      typeof given === "object" && given !== null ? given : { score: given, reason: undefined };
    const [wanted, passMark] = typeof scorer === "function" ? ["boolean", 1] : ["number", scorer.passMark];
    if (typeof score !== wanted || !Number.isFinite(Number(score))) {
      const what = typeof score === "number" ? `the number ${score}` : `a value of type ${typeof score}`;
      const remedy =
        typeof score === "number" && wanted === "boolean" ? " A number needs { score, passMark }." : "";
      return {
        status: "error",
        reason: `It gave ${what}, not a ${wanted === "number" ? "finite " : ""}${wanted}.${remedy}`,
      };
    }
    return {
      status: Number(score) >= passMark ? "passed" : "failed",
      score: Number(score),
      ...(reason !== undefined && { reason: String(reason) }),
    };
  } catch (error) {
    return { status: "error", reason: messageOf(error) };
  }
}
