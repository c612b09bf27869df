import { z } from "zod";
import type { Unread } from "../../documents/index.ts";
import {
  type Attempts,
  type Budget,
  type Context,
  type Duration,
  generate,
  isWorkflow,
  KeelsonError,
  type Schema,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { holdsEffect } from "../effects.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";
import { rankByKeywords } from "../keywords.ts";
import { type Critic, type Critique, critic, type Rubric } from "./critique.ts";
import { evidenceFrom, succeeded, wordsOf } from "./outcome.ts";
import { rereadSkills, type Skill, type SkillCache, type SkillCase } from "./skill-folder.ts";
import {
  type Contender,
  matchesExpected,
  type SkillRequest,
  type SkillStanding,
  Standings,
  trialOf,
} from "./skill-trials.ts";

/** What a chooser is shown: the verified skills that match, the nearest first. */
export interface SkillChoice<Task = unknown> {
  task: Task;
  skills: readonly Pick<Skill, "name" | "description">[];
}

export interface SkillPackageOptions<Task, Result> extends Pick<Attempts, "retry" | "timeout"> {
  /** Where the skills' folders are. It is looked at in each run. */
  folder: string;
  /** Does a task by a skill. The runtime's model unless set, which is told the skill's instructions. */
  perform?: Judge<SkillRequest<Task>, Result>;
  /** Stands in for `perform` on a skill's cases. It is needed if that has effects. */
  rehearse?: Judge<SkillRequest<Task>, Result>;
  output?: Schema<unknown, Result>;
  /** Judges the result of a case. Unless set, it must equal what is expected. */
  grade?: Critic<SkillCase, Result>;
  /** How a real task went. The runtime's model unless set. */
  outcome?: Critic<Task, Result>;
  rubric?: Rubric;
  /** Names a skill, or gives `null`; `{}` is the runtime's model. Without it the nearest is taken. */
  choose?: { by?: Judge<SkillChoice<Task>, { skill: string | null }> };
  /** Does a task for which there is no skill. Without it the run fails. */
  fallback?: Judge<Task, Result>;
  /** The words by which a task is matched; all of it unless set. */
  describe?: (task: Task) => string;
  /** The most skills that are weighed for one task; 5 unless set. */
  maxCandidates?: number;
  /** The bad outcomes in a row that demote a skill; 3 unless set. */
  maxFailures?: number;
  /** When a version that failed or was demoted is on trial again; a day later unless set. */
  retrialAfter?: Duration;
  /** The memory space of the standings; the pattern's name unless set. */
  space?: string;
  budget?: Budget;
}

export interface SkillPackageResult<Result> {
  result: Result;
  outcome: Critique;
  /** Absent if the fallback did the work. */
  skill?: Pick<Skill, "name" | "version" | "digest">;
  /** The skills that matched and could not be chosen. */
  passedOver: readonly (SkillStanding & { name: string })[];
  skipped: readonly Unread[];
}

type Options = SkillPackageOptions<unknown, unknown>;

const OPTIONS = [
  "folder",
  "perform",
  "rehearse",
  "output",
  "grade",
  "outcome",
  "rubric",
  "choose",
  "fallback",
];
const LIMITS = ["maxCandidates", "maxFailures", "retrialAfter", "retry", "timeout", "budget"];

/** Whole words between spaces. In scripts that use no spaces, each character is a word. */
function spaced(text: string): string {
  const apart = text
    .normalize("NFKC")
    .replace(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu, " $& ");
  return ` ${
    apart
      .toLowerCase()
      .match(/[\p{L}\p{N}\p{M}]+|[^\s]/gu)
      ?.join(" ") ?? ""
  } `;
}

/** The skills with a trigger in the task, the longest first; then those that have none, by their descriptions. */
function matching<Each extends Skill>(skills: readonly Each[], task: string): Each[] {
  const words = spaced(task);
  const triggered = skills
    .map((skill) => ({
      skill,
      length: Math.max(
        0,
        ...skill.triggers.map(spaced).map((each) => (words.includes(each) ? each.length : 0)),
      ),
    }))
    .filter(({ length }) => length > 0)
    .sort((a, b) => b.length - a.length);
  const others = skills.filter(({ triggers }) => triggers.length === 0);
  return [
    ...triggered.map(({ skill }) => skill),
    ...rankByKeywords(task, others, ({ name, description }) => `${name} ${description}`),
  ];
}

function performerOf(
  name: string,
  by: Options["perform"],
  { output, retry, timeout }: Options,
): Workflow<SkillRequest> {
  if (!isModel(by)) return judgement(name, by, { instructions: "", output, retry, timeout });
  return generate<SkillRequest, unknown>(name, {
    model: by,
    instructions: ({ skill }) => instructionsOf("Do the task by this procedure:", skill.instructions),
    prompt: ({ task }) => JSON.stringify({ task }),
    stream: name === "perform",
    output,
    retry,
    timeout,
  });
}

function chooserOf({ choose, retry, timeout }: Options): Workflow<SkillChoice, { skill: string | null }> {
  const nearest = ({ skills }: SkillChoice) => ({ skill: skills[0]?.name ?? null });
  return judgement("choose", choose ? choose.by : nearest, {
    instructions: instructionsOf("Give the name of the skill that fits the task, or null if none does."),
    output: z.object({ skill: z.string().nullable() }),
    stream: false,
    retry,
    timeout,
  });
}

function noSkill(
  name: string,
  { passedOver, skipped }: Pick<SkillPackageResult<unknown>, "passedOver" | "skipped">,
): never {
  const reasons = [
    ...passedOver.map(({ name, status, reason }) => `"${name}" (${status}): ${reason}`),
    ...skipped.map(({ file, reason }) => `${file} was skipped: ${reason}.`),
  ];
  const message = [
    `"${name}" has no verified skill for the task, and no fallback.`,
    ...reasons.slice(0, 5),
  ].join(" ");
  throw new KeelsonError("not_found", message, { details: { passedOver, skipped } });
}

/** Routes a task to a written procedure that has passed its cases, and demotes one that keeps failing. */
export function skillPackage<Task = string, Result = string>(
  name: string,
  given: SkillPackageOptions<Task, Result>,
): Workflow<Task, SkillPackageResult<Result>> {
  const settings = new Settings(`The Skill Package "${String(name)}"`);
  settings.only(given, [...OPTIONS, "describe", "space", ...LIMITS]);
  const options = given as Options;
  const {
    folder,
    perform,
    rehearse = perform,
    fallback,
    describe = wordsOf,
    rubric,
    retry,
    timeout,
  } = options;
  if (typeof folder !== "string" || !folder)
    settings.refuse("folder must be the path of a folder of skills.");
  if (isWorkflow(rehearse) && holdsEffect(rehearse))
    settings.refuse("a skill's cases would have real effects. Give a rehearse that has none.");
  settings.only(options.choose ?? {}, ["by"], "the settings of choose");
  settings.function(describe, "describe");
  const maxCandidates = settings.count(options.maxCandidates ?? 5, "maxCandidates");
  const maxFailures = settings.count(options.maxFailures ?? 3, "maxFailures");
  const standings = new Standings(
    settings.name(options.space ?? name, "space"),
    settings.duration(options.retrialAfter ?? "1d", "retrialAfter") ?? 0,
  );
  const grade = critic<SkillCase>("grade", { by: options.grade ?? matchesExpected, retry, timeout });
  const cache: SkillCache = new Map();

  const shortlist = async ({ input }: { input: unknown }, context: Context) => {
    const { skills, skipped } = await rereadSkills(folder, cache, context.signal);
    const contenders: Contender[] = [];
    const barred: (SkillStanding & { name: string })[] = [];
    for (const { cases, ...skill } of matching(skills, describe(input))) {
      if (contenders.length === maxCandidates) break;
      const standing = await standings.of(skill, context);
      if (cases.length === 0) barred.push({ name: skill.name, status: "trial", reason: "It has no cases." });
      else if (standing.status === "verified") contenders.push({ skill, standing, cases: [] });
      else if (standing.status === "trial") contenders.push({ skill, standing, cases });
      else barred.push({ name: skill.name, ...standing });
    }
    return { contenders, barred, skipped };
  };
  const onTrial = (contenders: readonly Contender[]): Contender[] =>
    contenders.filter(({ cases }) => cases.length > 0);
  const unskilled =
    fallback === undefined
      ? undefined
      : workflow<{ task: unknown }>("fallback")
          .child(
            "result",
            judgement("fallback", fallback, {
              instructions: "Do the task.",
              output: options.output,
              retry,
              timeout,
            }),
            { input: ({ input }) => input.task },
          )
          .done(({ result }) => result, { evidence: "caller" });

  return workflow<unknown>(name, { pattern: "skill-package", budget: options.budget })
    .step("listed", shortlist, { retry, timeout })
    .map(
      "trials",
      ({ listed }) => onTrial(listed.contenders),
      trialOf(performerOf("rehearse", rehearse, options), grade, standings),
    )
    .step("field", ({ listed: { contenders, barred, skipped }, trials }) => {
      const verdicts = new Map(
        onTrial(contenders).map(({ skill }, index) => [skill.name, trials.results[index]]),
      );
      const all = contenders.map(({ skill, standing }) => ({
        skill,
        standing: verdicts.get(skill.name) ?? standing,
      }));
      const unfit = all.filter(({ standing }) => standing.status !== "verified");
      return {
        verified: all.filter((each) => !unfit.includes(each)).map(({ skill }) => skill),
        report: {
          passedOver: [...barred, ...unfit.map(({ skill, standing }) => ({ name: skill.name, ...standing }))],
          skipped,
        },
      };
    })
    .route(
      "choice",
      ({ field }) => (field.verified.length > 0 ? "some" : "none"),
      { some: chooserOf(options), none: () => ({ skill: null }) },
      {
        input: ({ input, field }) => ({
          task: input,
          skills: field.verified.map(({ name, description }) => ({ name, description })),
        }),
      },
    )
    .step("skill", ({ field, choice }) => field.verified.find((each) => each.name === choice.skill))
    .route(
      "result",
      ({ skill }) => (skill ? "skilled" : "unskilled"),
      {
        skilled: performerOf("perform", perform, options),
        unskilled: unskilled ?? (({ field }) => noSkill(name, field.report)),
      },
      { input: ({ input, skill }) => ({ task: input, skill }) as SkillRequest },
    )
    .child("outcome", critic("outcome", { by: options.outcome, rubric, retry, timeout }), {
      input: ({ input, result }) => ({ task: input, draft: result }),
    })
    .step(
      "noted",
      ({ skill, outcome }, context) => skill && standings.afterUse(skill, outcome, maxFailures, context),
    )
    .done(
      ({ result, outcome, skill, field }): SkillPackageResult<unknown> =>
        succeeded(name, {
          result,
          outcome,
          ...(skill && { skill: { name: skill.name, version: skill.version, digest: skill.digest } }),
          ...field.report,
        }),
      { evidence: evidenceFrom(options.outcome) },
    ) as Workflow<Task, SkillPackageResult<Result>>;
}
