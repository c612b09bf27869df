import { randomBytes } from "node:crypto";
import type { AgentResult } from "../agent/options.ts";
import { shapeOf } from "../core/shape.ts";
import type { RuntimeOptions } from "../create-runtime.ts";
import { createRuntime } from "../create-runtime.ts";
import { isWorkflow, type Workflow } from "../graph/program.ts";
import { Settings } from "../graph/settings.ts";
import type { Runtime } from "../runtime/options.ts";
import { withoutPassword } from "../values/database-url.ts";
import { digestOf } from "../values/digest.ts";
import type { Case } from "./case.ts";
import { EVAL_DATABASE } from "./database.ts";
import { nameOfModel } from "./model-name.ts";
import { Runner, refuseEffects, type Terms } from "./runner.ts";
import { checkScorers, type Scorer } from "./score.ts";
import { type Comparison, compare, summarise, type VariantSummary } from "./summary.ts";
import type { Trial } from "./trial.ts";

const MAX_KEY_LENGTH = 200;
const MAX_TRIALS = 1_000_000;
const OPTIONS = [
  "variants",
  "cases",
  "scorers",
  "repeats",
  "concurrency",
  "db",
  "key",
  "sendEffects",
  "approve",
  "signal",
  "onStart",
  "onTrial",
];

/** What scorers see of a workflow's output: of an agent's, its answer. */
export type Answer<Output> = Output extends AgentResult<infer Given> ? Given : Output;

/** A workflow, with the settings of the runtime that it runs on. */
export interface Variant<Input = never, Output = unknown>
  extends Omit<RuntimeOptions, "db" | "workflows" | "adopt"> {
  workflow: Workflow<Input, Output>;
  /** The workflow's name and its model's, unless set. */
  name?: string;
}

export interface EvalOptions<Input, Output, Expected> {
  /** One to measure, or two to compare: the baseline and then the candidate. */
  variants: readonly Variant<Input, Output>[];
  cases: readonly Case<NoInfer<Input>, Expected>[];
  /** By name. With none, every run that ends `done` is accepted. */
  scorers?: Readonly<Record<string, Scorer<NoInfer<Input>, NoInfer<Answer<Output>>, NoInfer<Expected>>>>;
  /** Runs of each case by each variant; 1 unless set. */
  repeats?: number;
  /** Trials at a time, over both variants; 4 unless set. */
  concurrency?: number;
  /** `.keelson/evals.db` unless set. */
  db?: string;
  /** The same key takes up the same runs, even if the code has changed, and scores them again. New unless set. */
  key?: string;
  /** Allows a workflow that has effects, which are then really sent. */
  sendEffects?: boolean;
  /** Approves every review unread. Otherwise a run that reaches one counts as `waiting`. */
  approve?: boolean;
  /** Stops the eval, which then rejects. Its runs are kept under its key. */
  signal?: AbortSignal;
  /** Hears the key, once every check has passed and before the first run. */
  onStart?: (key: string) => void;
  /** Hears each trial as it ends. */
  onTrial?: (trial: Trial<Input, Answer<Output>, Expected>) => void;
}

export interface EvalReport<Input = unknown, Output = unknown, Expected = unknown> {
  key: string;
  db: string;
  cases: number;
  repeats: number;
  variants: VariantSummary[];
  /** Set when there are two variants. */
  comparison?: Comparison;
  /** In order of case, repeat and variant. */
  trials: Trial<Input, Output, Expected>[];
}

/** A case, with what tells its runs from those of the others wherever it stands in the list. */
interface Entry {
  tried: Case & { id: string };
  identity: string;
}

export function newEvalKey(): string {
  return `eval_${randomBytes(6).toString("hex")}`;
}

function entriesOf(cases: readonly Case[], settings: Settings): Entry[] {
  if (!Array.isArray(cases) || cases.length === 0)
    settings.refuse("cases must be a list of at least one case.");
  const ids = new Set<string>();
  const twins = new Map<string, number>();
  return cases.map((each: Case, index) => {
    if (!("input" in Object(each))) settings.refuse(`case #${index + 1} has no input.`);
    const id = String(each.id ?? `#${index + 1}`);
    if (ids.has(id)) settings.refuse(`two cases have the id ${JSON.stringify(id)}.`);
    ids.add(id);
    const digest = digestOf(each.input, { name: `the input of ${id}` });
    twins.set(digest, (twins.get(digest) ?? 0) + 1);
    return { tried: { ...each, id }, identity: `${digest} ${twins.get(digest)}` };
  });
}

function namesOf(variants: readonly Variant[]): string[] {
  const names = variants.map(
    ({ name, workflow, model }) =>
      name ?? (model ? `${workflow.name} on ${nameOfModel(model)}` : workflow.name),
  );
  return names[0] === names[1] ? names.map((name, index) => `${name} (${index + 1})`) : names;
}

/** Does each job, a few at a time. The first failure, or the signal, ends the wait and starts no more. */
async function inTurn(
  jobs: (() => Promise<void>)[],
  concurrency: number,
  signal?: AbortSignal,
): Promise<void> {
  signal?.throwIfAborted();
  const queue = jobs.values();
  let stopped = false;
  let abort = (): void => {};
  const aborted = new Promise<never>((_, reject) => {
    abort = () => reject(signal?.reason);
  });
  signal?.addEventListener("abort", abort);
  const work = async (): Promise<void> => {
    for (const job of queue) {
      if (stopped || signal?.aborted) return;
      await job();
    }
  };
  try {
    await Promise.race([
      aborted,
      Promise.all(Array.from({ length: Math.min(concurrency, jobs.length) }, work)),
    ]);
  } finally {
    stopped = true;
    signal?.removeEventListener("abort", abort);
  }
}

/** Runs one or two variants over the same cases, scores each run, and compares them. */
export function evaluate<Input, Output, Expected = unknown>(
  options: EvalOptions<Input, Output, Expected>,
): Promise<EvalReport<Input, Answer<Output>, Expected>>;
export async function evaluate(options: EvalOptions<unknown, unknown, unknown>): Promise<EvalReport> {
  const settings = new Settings("evaluate", "invalid_option");
  settings.only(options, OPTIONS);
  const {
    variants,
    scorers = {},
    db = EVAL_DATABASE,
    key = newEvalKey(),
    signal,
    onStart,
    onTrial,
  } = options;
  if (![1, 2].includes(variants?.length) || !variants.every((variant) => isWorkflow(variant?.workflow)))
    settings.refuse("variants must be a list of one or two, each as in { workflow }.");
  if (typeof key !== "string" || key === "" || key.length > MAX_KEY_LENGTH)
    settings.refuse(`a key is text of 1 to ${MAX_KEY_LENGTH} characters.`);
  checkScorers(scorers, settings);
  const terms: Terms = {
    scorers,
    sendEffects: options.sendEffects === true,
    approve: options.approve === true,
  };
  for (const { workflow } of variants) refuseEffects(workflow, terms);
  const repeats = settings.count(options.repeats ?? 1, "repeats");
  const concurrency = settings.count(options.concurrency ?? 4, "concurrency");
  const entries = entriesOf(options.cases, settings);
  if (entries.length * repeats * variants.length > MAX_TRIALS)
    settings.refuse(
      `that is more than ${MAX_TRIALS.toLocaleString("en-US")} runs. Use fewer cases or repeats.`,
    );

  const names = namesOf(variants);
  const runtimes: Runtime[] = [];
  const sides: { runner: Runner; identity: string; place: number }[] = [];
  const trials: Trial[] = [];
  try {
    for (const [place, { workflow, name: _, ...given }] of variants.entries()) {
      const name = names[place] as string;
      // Two variants often have one name and shape, so neither runtime may take up the other's runs.
      const runtime = await createRuntime({ ...given, db, workflows: [workflow], adopt: false });
      runtimes.push(runtime);
      const identity = digestOf([
        name,
        given.model && nameOfModel(given.model),
        shapeOf(workflow.plan),
        terms.approve,
      ]);
      sides.push({ runner: new Runner(name, workflow, runtime, terms), identity, place });
    }
    const jobs: (() => Promise<void>)[] = [];
    for (const [index, { tried, identity }] of entries.entries()) {
      for (let repeat = 1; repeat <= repeats; repeat++) {
        const round = index * repeats + repeat - 1;
        // They take turns to go first, so that a warm cache or a slow minute favours neither.
        for (const side of round % 2 === 0 ? sides : sides.toReversed()) {
          jobs.push(async () => {
            const runKey = `${key}:${digestOf([side.identity, identity, repeat]).slice(0, 24)}`;
            const trial = await side.runner.trial(tried, repeat, runKey);
            trials[round * sides.length + side.place] = trial;
            if (!signal?.aborted) onTrial?.(trial);
          });
        }
      }
    }
    onStart?.(key);
    await inTurn(jobs, concurrency, signal);
  } finally {
    await Promise.all(runtimes.map((runtime) => runtime.close({ grace: "2s" })));
  }

  const summaries = names.map((name) =>
    summarise(
      name,
      trials.filter(({ variant }) => variant === name),
      Object.keys(scorers),
    ),
  );
  const [first, second] = summaries;
  const comparison = first && second && compare(first, second, trials);
  return {
    key,
    db: withoutPassword(db),
    cases: entries.length,
    repeats,
    variants: summaries,
    comparison,
    trials,
  };
}
