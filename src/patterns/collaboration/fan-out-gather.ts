import { z } from "zod";
import {
  type Assertion,
  type Budget,
  type Conflict,
  type Duration,
  type Fact,
  type Joined,
  type MissingBranch,
  type Resolved,
  type Schema,
  Settings,
  type Settlement,
  type Workflow,
  workflow,
} from "../../index.ts";
import { embed } from "../embed.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement, type Rule } from "../judgement.ts";
import { byLabel, labelled } from "../labels.ts";
import {
  byMajority,
  type DisputeArgument,
  type DisputeOptions,
  disputeOf,
  type Heard,
  hearingOf,
} from "./disputes.ts";

type Gatherer<Item, Value> = Judge<Item, readonly Assertion<Value>[]>;

export interface FanOutGatherOptions<Input, Item, Value> extends DisputeOptions<Value> {
  /** Gives one item for each worker. It goes with `worker`, which is the runtime's model unless set. */
  split?: Rule<Input, Iterable<Item>>;
  worker?: Gatherer<Item, Value>;
  /** In place of those two: different workers, each of which is given the whole input. */
  workers?: Readonly<Record<string, Gatherer<Input, Value>>>;
  /** For workers that are models. */
  instructions?: string;
  /** The schema of an assertion's value. Without it a model gives text. */
  value?: Schema<unknown, Value>;
  /** What must be found. One on which no worker speaks is a gap, and a model may speak on no other. */
  subjects?: readonly string[];
  /** Checks an assertion against what its worker was given. One that fails is a gap, and no claim. */
  verify?: (assertion: Assertion<Value>, item: Item) => boolean;
  /** Tried first on each conflict. It may leave one standing, for the debate or the judge. */
  rule?: "majority" | Rule<Conflict<Value>, Settlement<Value> | undefined>;
  /** The run fails unless this many workers finish; 1 unless set. */
  minWorkers?: number;
  concurrency?: number;
  /** A worker that has not finished by then is a gap. */
  within?: Duration;
  /** The envelope of each worker. */
  workerBudget?: Budget;
  budget?: Budget;
}

/** Something that a gathering lacks. `worker` is a label, or an item's index. */
export type GatherGap<Value = unknown> =
  | { kind: "worker"; worker: string; status: MissingBranch["status"]; reason: string }
  | { kind: "unverified"; worker: string; assertion: Assertion<Value> }
  | { kind: "subject"; subject: string };

export interface Gathered<Value> {
  /** Whether there is no conflict and no gap. */
  complete: boolean;
  facts: readonly (Fact<Value> & { arguments?: readonly DisputeArgument[] })[];
  /** `failure` says why a debate or a judge could not be heard. */
  conflicts: readonly (Conflict<Value> & { arguments?: readonly DisputeArgument[]; failure?: string })[];
  gaps: readonly GatherGap<Value>[];
}

type Options = FanOutGatherOptions<unknown, unknown, unknown>;
type Findings = { assertions: readonly Assertion[]; unverified: readonly Assertion[] };

const WORK = ["split", "worker", "workers", "instructions", "value", "subjects", "verify"];
const LIMITS = ["minWorkers", "concurrency", "within", "retry", "timeout", "workerBudget", "budget"];

function workerOf(
  label: string,
  by: Gatherer<unknown, unknown> | undefined,
  options: Options,
): Workflow<unknown, Findings> {
  const { value, subjects, verify = () => true, retry, timeout } = options;
  const assertion = isModel(by)
    ? z.object({
        subject: subjects?.length ? z.enum(subjects) : z.string(),
        sources: z.array(z.object({ uri: z.string(), quote: z.string() })),
        value: embed(value ?? z.string()),
      })
    : z.looseObject({
        subject: z.string(),
        value: embed(value),
        sources: z.array(z.looseObject({ uri: z.string() })),
      });
  const asked = judgement<unknown, readonly Assertion[]>(label, by, {
    instructions: instructionsOf(
      options.instructions,
      "List what the material asserts. For each assertion give its subject, its sources (where it stands, and the exact words) and its value. Leave out whatever the material does not say.",
    ),
    prompt: (material) => JSON.stringify({ material }),
    output: z.array(assertion),
    stream: false,
    retry,
    timeout,
  });
  return workflow<unknown>(label)
    .child("said", asked)
    .done(
      ({ input, said }): Findings => {
        const unverified = new Set(said.filter((each) => verify(each, input) !== true));
        return { assertions: said.filter((each) => !unverified.has(each)), unverified: [...unverified] };
      },
      { evidence: "caller" },
    );
}

function gapsIn(
  found: Joined<unknown, Findings>,
  { facts, conflicts }: Resolved<unknown>,
  subjects: readonly string[],
): GatherGap[] {
  const spoken = new Set([...facts, ...conflicts].map(({ subject }) => subject));
  return [
    ...found.branches.flatMap((branch): GatherGap[] =>
      branch.status === "done"
        ? branch.value.unverified.map((assertion) => ({ kind: "unverified", worker: branch.name, assertion }))
        : [{ kind: "worker", worker: branch.name, status: branch.status, reason: branch.reason }],
    ),
    ...subjects
      .filter((subject) => !spoken.has(subject))
      .map((subject) => ({ kind: "subject" as const, subject })),
  ];
}

function gathered(
  ruled: Resolved<unknown>,
  hearings: Joined<unknown, Heard> | undefined,
  gaps: GatherGap[],
): Gathered<unknown> {
  const facts: Gathered<unknown>["facts"][number][] = [...ruled.facts];
  const conflicts: Gathered<unknown>["conflicts"][number][] = [];
  for (const [index, conflict] of ruled.conflicts.entries()) {
    const hearing = hearings?.branches[index];
    if (hearing?.status === "done") {
      const { settlement, arguments: argued } = hearing.value;
      if (settlement) facts.push({ ...conflict, ...settlement, contested: true, arguments: argued });
      else conflicts.push({ ...conflict, arguments: argued });
    } else conflicts.push(hearing ? { ...conflict, failure: hearing.reason } : conflict);
  }
  return { complete: conflicts.length + gaps.length === 0, facts, conflicts, gaps };
}

/** Isolated workers make assertions, which are gathered into facts, conflicts and gaps. */
export function fanOutGather<Input, Value = string, Item = Input>(
  name: string,
  given: FanOutGatherOptions<Input, Item, Value>,
): Workflow<Input, Gathered<Value>> {
  const settings = new Settings(`The Fan-Out/Gather "${String(name)}"`);
  settings.only(given, [...WORK, "rule", "debate", "judge", ...LIMITS]);
  const options = given as Options;
  const {
    split,
    worker,
    workers,
    subjects = [],
    rule = () => undefined,
    concurrency,
    within,
    budget,
  } = options;
  if (workers ? split || worker : !split) settings.refuse("give split and worker, or else workers.");
  if (!Array.isArray(subjects)) settings.refuse("subjects must be a list.");
  settings.schema(options.value, "value");
  if (options.verify !== undefined) settings.function(options.verify, "verify");
  const settle = rule === "majority" ? byMajority : settings.function(rule, 'rule, unless it is "majority",');
  const least = settings.count(options.minWorkers ?? 1, "minWorkers", 0);
  const hearing = hearingOf(settings, options);

  const start = workflow<unknown>(name, { pattern: "fan-out-gather", budget });
  const join = { join: "partial" as const, concurrency, within, budget: options.workerBudget };
  const mapped = () => {
    const items = settings.function(split, "split");
    return start.map(
      "found",
      ({ input }, context) => items(input, context),
      workerOf("worker", worker, options),
      join,
    );
  };
  const named = () =>
    byLabel(labelled(settings, workers, "workers"), (by, label) => workerOf(label, by, options));
  const ruled = (
    workers ? (start.parallel("found", named(), join) as unknown as ReturnType<typeof mapped>) : mapped()
  )
    .validate("enough", {
      of: "found",
      check: ({ branches, missing }) =>
        branches.length - missing.length >= least || [
          `${branches.length - missing.length} of ${branches.length} workers finished, and minWorkers is ${least}.`,
          ...missing.slice(0, 3).map((branch) => `${branch.name}: ${branch.reason}`),
        ],
    })
    .resolve("ruled", {
      of: "found",
      by: (conflict: Conflict<unknown>, _, context) => settle(conflict, context),
    });
  const finished = hearing
    ? ruled
        .map("hearings", ({ ruled }) => ruled.conflicts.map(disputeOf), hearing, {
          join: "partial",
          concurrency,
        })
        .done(({ found, ruled, hearings }) => gathered(ruled, hearings, gapsIn(found, ruled, subjects)), {
          evidence: "caller",
        })
    : ruled.done(({ found, ruled }) => gathered(ruled, undefined, gapsIn(found, ruled, subjects)), {
        evidence: "caller",
      });
  return finished as Workflow<Input, Gathered<Value>>;
}
