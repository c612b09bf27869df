import { z } from "zod";
import {
  type Attempts,
  type Budget,
  KeelsonError,
  type Schema,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";
import { type Critic, critic, isBlocker, type Rubric } from "../reflection/critique.ts";
import {
  type Brief,
  briefOf,
  briefsOf,
  type DelegatedItem,
  type DelegationReport,
  inGroups,
  overlapsIn,
  reportOfLevel,
  reportOfWorkers,
} from "./coverage.ts";

/** The terms on which work is handed down, and taken back. */
interface Terms<Task, Work> extends Pick<Attempts, "retry" | "timeout"> {
  /** Judges each piece of work before it counts. With a `rubric` alone, the runtime's model does. */
  accept?: Critic<Task, Work>;
  rubric?: Rubric;
  /** How many times work that is not accepted is sent back, with the issues in `context.rework`; none unless set. */
  rework?: number;
  /** How many work at once under one manager; 4 unless set. */
  concurrency?: number;
  /** The envelope of each, which is set aside from its manager's. */
  budget?: Budget;
  instructions?: string;
}

/** A level of managers. `accept` is shown the ids in a brief, and the report on them. */
export interface DelegationLevel<Item, Result> extends Terms<readonly string[], DelegationReport<Result>> {
  name: string;
  /** The most items in the brief of each. */
  size?: number;
  /** In place of `size`: groups the ids into briefs. With neither, the runtime's model does. */
  split?: Judge<readonly DelegatedItem<Item>[], readonly (readonly string[])[]>;
  /** What a model that splits is told of an item, beside its id; its first 200 characters unless set. */
  describe?: (item: Item) => string;
}

export interface DelegationWorker<Item, Result> extends Terms<Item, Result> {
  /** It is given one item, and nothing else. The runtime's model unless set. */
  by?: Judge<Item, Result>;
  output?: Schema<unknown, Result>;
}

export interface HierarchicalDelegationOptions<Item, Result> {
  /** An item's id; its index unless set. */
  id?: (item: Item, index: number) => string;
  /** The managers between the top and the workers, from the highest down. */
  levels: readonly DelegationLevel<Item, NoInfer<Result>>[];
  worker: DelegationWorker<Item, Result>;
  /** The run fails if more items than this are not covered; none unless set. It may be `Infinity`. */
  maxGaps?: number;
  budget?: Budget;
}

type Manager = Workflow<Brief, DelegationReport>;
type AnyTerms = Terms<never, never>;

const PATTERN = "hierarchical-delegation";
const MOST_LEVELS = 8;
const TERMS = ["accept", "rubric", "rework", "concurrency", "budget", "instructions", "retry", "timeout"];

/** Work that counts only once its manager has accepted it. */
function accepted<Input, Work>(
  settings: Settings,
  work: Workflow<Input, Work>,
  { accept, rubric, rework = 0, retry, timeout }: AnyTerms,
  taskOf: (input: Input) => unknown,
): Workflow<Input, Work> {
  const max = settings.count(rework, "rework", 0);
  if (accept === undefined && rubric === undefined)
    return max === 0 ? work : settings.refuse(`rework for "${work.name}" needs accept or a rubric.`);
  return workflow<unknown>(work.name)
    .child("work", work as Workflow<unknown>)
    .child("critique", critic("accept", { by: accept as Critic, rubric, retry, timeout }), {
      input: ({ input, work }) => ({ task: taskOf(input as Input), draft: work }),
    })
    .validate("accepted", {
      of: "work",
      check: (_, { critique }) => critique.issues.filter(isBlocker),
      rework: max > 0 ? { to: "work", max } : undefined,
    })
    .done(({ work }) => work, { evidence: "caller" }) as Workflow<Input, Work>;
}

function joinOf({ concurrency = 4, budget }: AnyTerms): {
  join: "partial";
  concurrency: number;
  budget?: Budget;
} {
  return { join: "partial", concurrency, budget };
}

function managerOfWorkers(
  settings: Settings,
  name: string,
  worker: DelegationWorker<unknown, unknown>,
): Manager {
  settings.only(worker, ["by", "output", ...TERMS], "the worker's settings");
  const { by, instructions = "Do the work that the item calls for.", output, retry, timeout } = worker;
  const work = judgement("worker", by, {
    instructions: instructionsOf(instructions),
    prompt: (item) => JSON.stringify({ item }),
    stream: false,
    output,
    retry,
    timeout,
  });
  const each = accepted(settings, work, worker as AnyTerms, (item) => item);
  return workflow<Brief>(name, { pattern: PATTERN })
    .map("workers", ({ input }) => input.map(({ item }) => item), each, joinOf(worker as AnyTerms))
    .done(({ input, workers }) => reportOfWorkers(input, workers), { evidence: "caller" });
}

function opening(item: unknown): string {
  return (typeof item === "string" ? item : JSON.stringify(item ?? null)).slice(0, 200);
}

function managerOfLevel(
  settings: Settings,
  name: string,
  level: DelegationLevel<unknown, unknown>,
  below: Manager,
): Manager {
  const { size, split, describe = opening, retry, timeout } = level;
  if (size !== undefined && split !== undefined)
    settings.refuse(`give "${level.name}" a size or a split, not both.`);
  if (size !== undefined) settings.count(size, `the size of "${level.name}"`);
  settings.function(describe, "describe");
  const by = size === undefined ? split : (brief: Brief) => inGroups(brief, size);
  const splitter = judgement("split", by, {
    instructions: instructionsOf(
      "Group these items into briefs, each a list of ids. Put every id in exactly one brief.",
      level.instructions,
    ),
    prompt: (brief) => JSON.stringify(brief.map(({ id, item }) => ({ id, about: describe(item) }))),
    output: z.array(z.array(z.string())).transform((groups) => groups.filter((ids) => ids.length > 0)),
    stream: false,
    retry,
    timeout,
  });
  const each = accepted(settings, below, level as AnyTerms, (brief) => brief.map(({ id }) => id));
  return workflow<Brief>(name, { pattern: PATTERN })
    .child("briefs", splitter)
    .validate("disjoint", {
      of: "briefs",
      check: (groups, { input }) => overlapsIn(groups, input),
      rework: isModel(by) ? { to: "briefs", max: 2 } : undefined,
    })
    .map("reports", ({ input, briefs }) => briefsOf(briefs, input), each, joinOf(level as AnyTerms))
    .done(({ input, briefs, reports }) => reportOfLevel(level.name, input, briefs, reports), {
      evidence: "caller",
    });
}

/** Hands a list down through managers to a worker for each item, and accounts for every item on the way back. */
export function hierarchicalDelegation<Item, Result = string>(
  name: string,
  given: HierarchicalDelegationOptions<Item, Result>,
): Workflow<readonly Item[], DelegationReport<Result>> {
  const settings = new Settings(`The Hierarchical Delegation "${String(name)}"`);
  settings.only(given, ["id", "levels", "worker", "maxGaps", "budget"]);
  const {
    id = (_, index) => String(index),
    levels,
    worker,
    maxGaps = 0,
    budget,
  } = given as HierarchicalDelegationOptions<unknown, unknown>;
  settings.function(id, "id");
  if (maxGaps !== Infinity) settings.count(maxGaps, "maxGaps", 0);
  if (!Array.isArray(levels) || levels.length > MOST_LEVELS)
    settings.refuse(`levels must be a list of at most ${MOST_LEVELS}.`);
  for (const level of levels) {
    settings.only(level, ["name", "size", "split", "describe", ...TERMS], "a level's settings");
    settings.name(level.name, "a level's name");
  }
  const nameAt = (depth: number): string => levels[depth - 1]?.name ?? name;
  const top = levels.reduceRight<Manager>(
    (below, level, depth) => managerOfLevel(settings, nameAt(depth), level, below),
    managerOfWorkers(settings, nameAt(levels.length), worker),
  );
  return workflow<unknown>(name, { pattern: PATTERN, budget })
    .child("report", top, { input: ({ input }) => briefOf(input, id) })
    .done(
      ({ report }) => {
        const [first] = report.gaps;
        if (!first || report.gaps.length <= maxGaps) return report;
        const message = `"${name}" left ${report.gaps.length} of its items uncovered, and maxGaps is ${maxGaps}. The first is ${JSON.stringify(first.id)}: ${first.reason}`;
        throw new KeelsonError("invalid", message, { details: { gaps: report.gaps } });
      },
      { evidence: "caller" },
    ) as Workflow<readonly Item[], DelegationReport<Result>>;
}
