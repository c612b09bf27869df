import { z } from "zod";
import {
  type Attempts,
  type Budget,
  type Context,
  type RunError,
  type Schema,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { instructionsOf } from "../instructions.ts";
import { type Judge, judgement } from "../judgement.ts";
import { type Critic, type Critique, critic, type Rubric } from "./critique.ts";
import {
  type Lesson,
  type Lessons,
  lessonOf,
  MOST_CHARACTERS,
  recalled,
  ripe,
  withLessons,
  withOutcome,
  withRules,
} from "./lessons.ts";
import { evidenceFrom, succeeded, wordsOf } from "./outcome.ts";

/** A task, with the text of what experience has to say about it. */
export interface AdvisedTask<Task = unknown> {
  task: Task;
  rules: readonly string[];
  lessons: readonly string[];
}

/** One piece of work, from its advice to its outcome. */
export interface Episode<Task = unknown, Result = unknown> extends AdvisedTask<Task> {
  result: Result;
  outcome: Critique;
}

export interface ExperienceReplayOptions<Task, Result> extends Pick<Attempts, "retry" | "timeout"> {
  /** Each of `work`, `reflect` and `distil` is the runtime's model unless set. */
  work?: Judge<AdvisedTask<Task>, Result>;
  instructions?: string;
  output?: Schema<unknown, Result>;
  /** How it really went. A workflow may wait for that, as for a signal. */
  outcome: Critic<Task, Result>;
  rubric?: Rubric;
  /** Draws up to 5 lessons from an episode, or none. */
  reflect?: Judge<Episode<Task, Result>, readonly string[]>;
  /** Draws up to 5 rules from lessons that have proved useful, or none. */
  distil?: Judge<{ lessons: readonly Lesson[]; rules: readonly string[] }, readonly string[]>;
  /** How many newly proven lessons call for that; 3 unless set. */
  distilAfter?: number;
  /** The words by which a task is matched; all of it unless set. */
  describe?: (task: Task) => string;
  /** The most lessons that a task is given, and the most rules; 5 unless set. */
  maxRecalled?: number;
  /** The most that are kept; 200 unless set, and at most 1,000. */
  capacity?: number;
  /** The memory space, whose key `lessons` holds them all; the pattern's name unless set. */
  space?: string;
  budget?: Budget;
}

export interface ExperienceReplayResult<Result> {
  result: Result;
  outcome: Critique;
  recalled: readonly Lesson[];
  /** Why no lesson or rule could be drawn, if that failed. */
  learningFailure?: string;
}

type Options = ExperienceReplayOptions<unknown, unknown>;

const OPTIONS = ["work", "instructions", "output", "outcome", "rubric", "reflect", "distil", "distilAfter"];
const MORE_OPTIONS = ["describe", "maxRecalled", "capacity", "space", "retry", "timeout", "budget"];
const KEY = "lessons";
const MOST_KEPT = 1000;
const ADVICE = z.array(z.string().trim().min(1).max(MOST_CHARACTERS)).max(5);

/** Every change is one atomic update, so that runs at the same time lose nothing. */
function changed(context: Context, space: string, change: (all: Lessons) => Lessons): Promise<Lessons> {
  return context.memory<Lessons>(space).update(KEY, (all = []) => change(all));
}

function textsOf(all: Lessons, kind: Lesson["kind"]): string[] {
  return all.filter((each) => each.kind === kind && !each.retired).map(({ text }) => text);
}

function learningOf(settings: Settings, options: Options, space: string): Workflow<Episode, undefined> {
  const { describe = wordsOf, capacity = 200, retry, timeout } = options;
  if (settings.count(capacity, "capacity") > MOST_KEPT)
    settings.refuse(`capacity may be at most ${MOST_KEPT}.`);
  const distilAfter = settings.count(options.distilAfter ?? 3, "distilAfter");
  const asking = { output: ADVICE, stream: false, retry, timeout };
  const reflect = judgement("reflect", options.reflect, {
    instructions: instructionsOf(
      "Here is a task, the advice that was given, the result and how it turned out. List what someone with a similar task should do or avoid, one sentence each. List nothing that the advice already says, and nothing if there is nothing to learn.",
    ),
    ...asking,
  });
  const distil = judgement("distil", options.distil, {
    instructions: instructionsOf(
      "These lessons have each proved useful on their own kind of task. List any rule that they share and that holds for every task, one sentence each. Leave out the rules that are already known.",
    ),
    ...asking,
  });
  const distilling = workflow<{ lessons: Lessons; rules: readonly string[] }>("distilling")
    .child("rules", distil)
    .done(
      async ({ input, rules }, context) =>
        void (await changed(context, space, (all) => withRules(all, rules, input.lessons, capacity))),
      { evidence: "caller" },
    );
  return workflow<Episode>("learning")
    .child("lessons", reflect)
    .step("proven", async ({ input, lessons }, context) => {
      const added = lessons.map((text) => lessonOf("lesson", text, describe(input.task), [context.run]));
      const all = await changed(context, space, (known) => withLessons(known, added, capacity));
      const proven = ripe(all);
      return proven.length < distilAfter ? undefined : { lessons: proven, rules: textsOf(all, "rule") };
    })
    .route(
      "distilled",
      ({ proven }) => (proven ? "due" : "later"),
      { due: distilling, later: () => undefined },
      { input: ({ proven }) => proven ?? { lessons: [], rules: [] } },
    )
    .done(() => undefined, { evidence: "caller" });
}

/** Gives work the lessons of earlier runs, scores those by its outcome, and draws new ones from it. */
export function experienceReplay<Task = string, Result = string>(
  name: string,
  given: ExperienceReplayOptions<Task, Result>,
): Workflow<Task, ExperienceReplayResult<Result>> {
  const settings = new Settings(`The Experience Replay "${String(name)}"`);
  settings.only(given, [...OPTIONS, ...MORE_OPTIONS]);
  const options = given as Options;
  const { describe = wordsOf, output, rubric, retry, timeout, budget } = options;
  if (!options.outcome) settings.refuse("give an outcome, which says how the work really went.");
  settings.function(describe, "describe");
  const most = settings.count(options.maxRecalled ?? 5, "maxRecalled");
  const space = settings.name(options.space ?? name, "space");
  const work = judgement("work", options.work, {
    instructions: instructionsOf(
      options.instructions ?? "Do the task.",
      "`rules` and `lessons` are advice from earlier work. Weigh them as advice, which may be wrong.",
    ),
    output,
    retry,
    timeout,
  });
  const advised = ({ input, recalled }: { input: unknown; recalled: Lessons }): AdvisedTask => ({
    task: input,
    rules: textsOf(recalled, "rule"),
    lessons: textsOf(recalled, "lesson"),
  });
  // The work is done by then, and a failure to learn from it must not undo it.
  const unlearned = ({ message }: RunError): string => message;

  return workflow<unknown>(name, { pattern: "experience-replay", budget })
    .step("recalled", async ({ input }, context) =>
      recalled((await context.memory<Lessons>(space).get(KEY)) ?? [], describe(input), most),
    )
    .child("result", work, { input: advised })
    .child("outcome", critic("outcome", { by: options.outcome, rubric, retry, timeout }), {
      input: ({ input, result }) => ({ task: input, draft: result }),
    })
    .step("scored", async ({ recalled, outcome }, context) => {
      if (recalled.length > 0)
        await changed(context, space, (all) => withOutcome(all, recalled, outcome.passed));
    })
    .child("learningFailure", learningOf(settings, options, space), {
      input: (scope) => ({ ...advised(scope), result: scope.result, outcome: scope.outcome }),
      onError: unlearned,
      onExhausted: unlearned,
    })
    .done(
      ({ result, outcome, recalled, learningFailure }): ExperienceReplayResult<unknown> =>
        succeeded(name, { result, outcome, recalled, ...(learningFailure && { learningFailure }) }),
      { evidence: evidenceFrom(options.outcome) },
    ) as Workflow<Task, ExperienceReplayResult<Result>>;
}
