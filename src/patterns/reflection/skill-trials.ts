import { type Context, digestOf, type Joined, type Workflow, workflow } from "../../index.ts";
import { type Critique, type Submission, spellBlockers } from "./critique.ts";
import type { Skill, SkillCase } from "./skill-folder.ts";

/** What is known of one version of a skill. Only one that is `verified` can be chosen. */
export interface SkillStanding {
  status: "trial" | "verified" | "failed" | "demoted";
  reason?: string;
  /** Its bad outcomes in a row. */
  failures?: number;
  /** When it failed or was demoted. */
  at?: number;
}

/** What does the work is given. */
export interface SkillRequest<Task = unknown> {
  task: Task;
  skill: Skill;
}

export interface Contender {
  skill: Skill;
  standing: SkillStanding;
  /** Those that are still to be run. */
  cases: readonly SkillCase[];
}

/** Old versions go in time, and a model that has drifted meets the cases again. */
const KEPT = { expires: "30d" } as const;
const ON_TRIAL: SkillStanding = { status: "trial" };

/** The standings in one memory space. */
export class Standings {
  readonly #space: string;
  readonly #retrialMs: number;

  constructor(space: string, retrialMs: number) {
    this.#space = space;
    this.#retrialMs = retrialMs;
  }

  async of(skill: Skill, context: Context): Promise<SkillStanding> {
    return this.#present(await context.memory<SkillStanding>(this.#space).get(keyOf(skill)), context);
  }

  /** The first verdict holds, so that a slow trial cannot overturn a demotion. */
  afterTrial(skill: Skill, verdict: SkillStanding, context: Context): Promise<SkillStanding> {
    return context.memory<SkillStanding>(this.#space).update(
      keyOf(skill),
      (kept) => {
        const present = this.#present(kept, context);
        return present.status === "trial" ? verdict : present;
      },
      KEPT,
    );
  }

  async afterUse(skill: Skill, outcome: Critique, maxFailures: number, context: Context): Promise<void> {
    await context
      .memory<SkillStanding>(this.#space)
      .update(keyOf(skill), (kept): SkillStanding | undefined => {
        if (kept?.status !== "verified") return kept;
        const failures = outcome.passed ? 0 : (kept.failures ?? 0) + 1;
        if (failures < maxFailures) return { status: "verified", failures };
        return { status: "demoted", failures, reason: spellBlockers(outcome), at: context.now() };
      });
  }

  #present(kept: SkillStanding | undefined, context: Context): SkillStanding {
    return !kept || context.now() >= (kept.at ?? Infinity) + this.#retrialMs ? ON_TRIAL : kept;
  }
}

function keyOf({ name, digest }: Skill): string {
  return `${name}@${digest}`;
}

/** The usual grade. A CSV cell is text, so any other value is compared with it as JSON. */
export function matchesExpected({ task: { expected }, draft }: Submission<SkillCase>): true | string[] {
  const spelled = (value: unknown): string =>
    typeof value === "string" ? value.trim() : String(JSON.stringify(value));
  if (digestOf(draft) === digestOf(expected) || spelled(draft) === spelled(expected)) return true;
  return [`It gave ${spelled(draft).slice(0, 200)}, not ${spelled(expected).slice(0, 200)}.`];
}

/** A case that could not be run says nothing of the skill, which stays on trial. */
function verdictOf({ branches, missing }: Joined<unknown, Critique>, at: number): SkillStanding {
  for (const [index, branch] of branches.entries())
    if (branch.status === "done" && !branch.value.passed)
      return { status: "failed", reason: `Case ${index + 1}: ${spellBlockers(branch.value)}`, at };
  const [lost] = missing;
  return lost
    ? { status: "trial", reason: `A case could not be run: ${lost.reason}` }
    : { status: "verified" };
}

/** Runs a skill's cases, and records its standing. */
export function trialOf(
  rehearse: Workflow<SkillRequest>,
  grade: Workflow<Submission<SkillCase>, Critique>,
  standings: Standings,
): Workflow<Contender, SkillStanding> {
  const oneCase = workflow<SkillRequest & SkillCase>("case")
    .child("result", rehearse, { input: ({ input: { task, skill } }) => ({ task, skill }) })
    .child("grade", grade, {
      input: ({ input: { task, expected }, result }) => ({ task: { task, expected }, draft: result }),
    })
    .done(({ grade }) => grade, { evidence: "caller" });
  return workflow<Contender>("trial")
    .map("cases", ({ input: { skill, cases } }) => cases.map((each) => ({ ...each, skill })), oneCase, {
      join: "partial",
      concurrency: 4,
    })
    .done(
      ({ input, cases }, context) => {
        const verdict = verdictOf(cases, context.now());
        return verdict.status === "trial" ? verdict : standings.afterTrial(input.skill, verdict, context);
      },
      { evidence: "caller" },
    );
}
