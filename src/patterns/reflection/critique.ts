import { z } from "zod";
import { type Attempts, type Budget, type Schema, Settings, type Workflow } from "../../index.ts";
import { embed } from "../embed.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";
import { labelled } from "../labels.ts";

/** What a critic is shown. */
export interface Submission<Task = unknown, Draft = unknown> {
  task: Task;
  draft: Draft;
}

/** One thing that a critic found wrong. A blocker fails the draft, whatever its score. */
export interface CritiqueIssue {
  message: string;
  severity: "blocker" | "minor";
  /** The part of the rubric that it offends. */
  criterion?: string;
  path?: string;
  /** Who raised it, where there were several critics. */
  critic?: string;
}

/** A critic's word on one draft. One that has not passed always has a blocker that says why. */
export interface Critique<Draft = unknown> {
  passed: boolean;
  /** From 0 to 1. */
  score: number;
  issues: readonly CritiqueIssue[];
  /** Drafts that the critic would have instead. */
  proposals: readonly Draft[];
  /** Each critic's own word, where there were several. */
  verdicts?: Readonly<Record<string, Critique<Draft>>>;
  /** Why the critic gave no word, if it did not. */
  missing?: string;
}

type Raised = readonly (string | (Partial<CritiqueIssue> & { message: string }))[];

/** What a critic may return: as a validation does, or parts of a critique. An issue is a blocker unless it says not. */
export type Appraisal<Draft = unknown> =
  boolean | Raised | (Partial<Omit<Critique<Draft>, "issues">> & { issues?: Raised });

/** A function, a model, or a workflow such as `critic`, `parallelReflection` or `reflectionRouting` gives. */
export type Critic<Task = unknown, Draft = unknown> = Judge<Submission<Task, Draft>, Appraisal<Draft>>;

/** What a draft is held to: a text, or named criteria, one of which each of a model's issues must cite. */
export type Rubric = string | Readonly<Record<string, string>>;

export interface CriticOptions<Task, Draft> extends Pick<Attempts, "retry" | "timeout"> {
  /** The runtime's model unless set. */
  by?: Critic<Task, Draft>;
  rubric?: Rubric;
  /** More for a model to know. */
  instructions?: string;
  /** The least score that passes; 0.7 unless set, or unless the critic itself says `passed`. */
  threshold?: number;
  /** The schema of a draft. It lets a model propose one. */
  proposes?: Schema<unknown, Draft>;
  budget?: Budget;
}

const USUAL_THRESHOLD = 0.7;
const SCORE = z.number().min(0).max(1);
const SEVERITY = z.enum(["blocker", "minor"]);
const ISSUE = z.preprocess(
  (issue) => (typeof issue === "string" ? { message: issue } : issue),
  z.looseObject({ message: z.string(), severity: SEVERITY.default("blocker") }),
);

// Strict, so that a misspelled `pass: false` or a forgotten return cannot read as no objection.
const APPRAISAL = z.preprocess(
  (given) =>
    typeof given === "boolean" ? { passed: given } : Array.isArray(given) ? { issues: given } : given,
  z
    .strictObject({
      passed: z.boolean().optional(),
      score: SCORE.optional(),
      issues: z.array(ISSUE).optional(),
      proposals: z.array(z.unknown()).optional(),
      verdicts: z.unknown().optional(),
      missing: z.string().optional(),
    })
    .refine(
      ({ passed, score, issues }) => (passed ?? score ?? issues) !== undefined,
      "a critic must give passed, score or issues",
    ),
);

export function isBlocker({ severity }: Pick<CritiqueIssue, "severity">): boolean {
  return severity === "blocker";
}

/** A critique's blockers, in a line. */
export function spellBlockers({ issues }: Pick<Critique, "issues">): string {
  const messages = issues.filter(isBlocker).map(({ message }) => message);
  return [...messages.slice(0, 5), ...(messages.length > 5 ? [`and ${messages.length - 5} more`] : [])].join(
    "; ",
  );
}

/** A critique that fails a draft for one reason. */
export function refusal(message: string): Critique<never> {
  return { passed: false, score: 0, issues: [{ message, severity: "blocker" }], proposals: [] };
}

function completed(given: Partial<Critique>, threshold: number | undefined): Critique {
  const issues = [...(given.issues ?? [])];
  if (given.passed === false && !issues.some(isBlocker))
    issues.push({ message: "The critic did not pass it.", severity: "blocker" });
  const blocked = issues.some(isBlocker);
  const score = given.score ?? (blocked ? 0 : 1);
  const least = threshold ?? (given.passed ? 0 : USUAL_THRESHOLD);
  if (!blocked && score < least)
    issues.push({ message: `It scored ${score}, and needs ${least}.`, severity: "blocker" });
  return { ...given, passed: !issues.some(isBlocker), score, issues, proposals: given.proposals ?? [] };
}

/** Checks a number from 0 to 1. */
export function shareOf(settings: Settings, value: number | undefined, what: string): number | undefined {
  if (value === undefined || SCORE.safeParse(value).success) return value;
  return settings.refuse(`${what} must be a number from 0 to 1, not ${String(value)}.`);
}

/** Any critic as a workflow that gives a whole `Critique`. Use it to give one model a rubric of its own. */
export function critic<Task = unknown, Draft = unknown>(
  name: string,
  options: CriticOptions<Task, Draft> = {},
): Workflow<Submission<Task, Draft>, Critique<Draft>> {
  const settings = new Settings(`The critic "${String(name)}"`);
  settings.only(options, [
    "by",
    "rubric",
    "instructions",
    "threshold",
    "proposes",
    "retry",
    "timeout",
    "budget",
  ]);
  const {
    by,
    rubric = "It does what the task asks, correctly and in full.",
    retry,
    timeout,
    budget,
  } = options;
  const threshold = shareOf(settings, options.threshold, "threshold");
  const proposes = settings.schema(options.proposes, "proposes");
  const criteria = typeof rubric === "string" ? undefined : labelled(settings, rubric, "rubric");
  const cited = criteria && { criterion: z.enum(criteria.map(([label]) => label)) };
  // The issues come first, so that the score is given in the light of them.
  const told = z.object({
    issues: z.array(z.object({ ...cited, message: z.string(), severity: SEVERITY })),
    score: SCORE,
    ...(proposes && { proposals: z.array(embed(proposes)) }),
  });
  const form: z.ZodType = isModel(by) ? told : APPRAISAL;
  return judgement(name, by as Judge<Submission<Task, Draft>, Critique<Draft>>, {
    instructions: instructionsOf(
      "You are a critic. Judge the draft, which was written for the task, by this rubric:",
      criteria?.map(([label, text]) => `- ${label}: ${text}`).join("\n") ?? String(rubric),
      "List what is wrong, each thing so that its author could mend it. A blocker must be mended before the draft is used; anything else is minor. Then score the draft from 0 (unusable) to 1 (nothing to mend).",
      proposes &&
        "If you would have another draft instead, give it in proposals. Otherwise leave that empty.",
      options.instructions,
    ),
    output: form.transform((given) => completed(given as Partial<Critique>, threshold) as Critique<Draft>),
    stream: false,
    retry,
    timeout,
    budget,
  });
}
