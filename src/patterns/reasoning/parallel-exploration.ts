import { z } from "zod";
import {
  type Attempts,
  type Budget,
  type Duration,
  type Joined,
  KeelsonError,
  List,
  quorum,
  type Schema,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { instructionsOf } from "../instructions.ts";
import { type Judge, judgement } from "../judgement.ts";
import { byLabel, labelled } from "../labels.ts";
import { type Critic, critic, type Rubric, spellBlockers } from "../reflection/critique.ts";
import {
  byScore,
  byVote,
  type ExploredBranch,
  type ExploredPath,
  passing,
  type Selection,
} from "./candidates.ts";

/** What one branch is given. It sees nothing of any other. */
export interface BranchRequest<Task = unknown, Answer = unknown> {
  task: Task;
  branch: string;
  approach?: string;
  /** In a beam search, the steps that led here, and how many are left to take, counting this one. */
  steps: readonly Answer[];
  stepsLeft: number;
}

type Solver<Task, Answer> = Judge<BranchRequest<Task, Answer>, Answer>;

export interface ParallelExplorationOptions<Task, Answer> extends Pick<Attempts, "retry" | "timeout"> {
  /** What makes each differ: an approach to take, a solver of its own, or both. */
  branches: Readonly<Record<string, { approach?: string; by?: Solver<Task, Answer> }>>;
  /** For the branches that have none of their own; the runtime's model unless set. */
  solver?: Solver<Task, Answer>;
  instructions?: string;
  output?: Schema<unknown, Answer>;
  /** `vote` unless set: most of the branches agree. Or a judge picks, the best `score` wins, or the `first` to pass. */
  select?: "vote" | "judge" | "score" | "first";
  /** What must be equal for two answers to be one vote; the whole answer unless set. */
  key?: (answer: Answer) => unknown;
  /** The votes that a winner needs; more than half of all unless set. A tie has no winner. */
  votes?: number;
  /** Gives the `path` of the best candidate, or `null` if none will do. */
  judge?: Judge<
    { task: Task; candidates: readonly ExploredPath<Answer>[] },
    { path: string | null; reason: string }
  >;
  /** Scores each answer. One that it does not pass cannot win. Its task holds the steps that led to the answer. */
  critic?: Critic<{ task: Task; steps: readonly Answer[] }, Answer>;
  rubric?: Rubric;
  threshold?: number;
  /** Takes `depth` steps. After each but the last, the `width` best paths go on down every branch. */
  beam?: { depth: number; width: number };
  /** For each step. A branch that is late is missing. */
  within?: Duration;
  concurrency?: number;
  branchBudget?: Budget;
  budget?: Budget;
}

export interface ExplorationResult<Answer> extends ExploredPath<Answer> {
  reason: string;
  /** Every other path that was tried, at any depth, and what became of it. */
  others: readonly ExploredBranch<Answer>[];
}

type Options = ParallelExplorationOptions<unknown, unknown>;

/** A path that is about to be taken one step further. */
interface Lead extends BranchRequest {
  path: string;
}

interface Search {
  task: unknown;
  depth: number;
  /** The paths that are still in the running, and those that are not. */
  live: readonly ExploredPath[];
  others: List<ExploredBranch>;
}

const SOLVING = ["branches", "solver", "instructions", "output", "critic", "rubric", "threshold", "beam"];
const LIMITS = ["within", "concurrency", "retry", "timeout", "branchBudget", "budget"];
const MOST_PATHS = 10_000;
/** Each path holds all its steps, so storage grows with the square of the depth. */
const MOST_DEPTH = 100;

function branchOf(settings: Settings, options: Options, scored: boolean): Workflow<Lead, ExploredPath> {
  const { output, rubric, threshold, retry, timeout } = options;
  const solvers = byLabel(labelled(settings, options.branches, "branches"), (branch, label) => {
    settings.only(branch, ["approach", "by"], `the settings of "${label}"`);
    const instructions = instructionsOf(
      options.instructions ?? "Solve the task.",
      branch.approach && `Take this approach: ${branch.approach}`,
      options.beam && "Go on from `steps` by one step. When `stepsLeft` is 1, give the final answer.",
    );
    return judgement(label, branch.by ?? options.solver, {
      instructions,
      output,
      stream: false,
      retry,
      timeout,
    });
  });
  const solved = workflow<Lead>("branch").route("answer", ({ input }) => input.branch, solvers, {
    input: ({ input: { path: _, ...request } }) => request,
  });
  const pathOf = ({ input, answer }: { input: Lead; answer: unknown }): ExploredPath => ({
    path: input.path,
    steps: [...input.steps, answer],
    answer,
  });
  if (!scored) return solved.done(pathOf, { evidence: "caller" });
  return solved
    .child(
      "critique",
      critic("critic", { by: options.critic as Critic, rubric, threshold, retry, timeout }),
      {
        input: ({ input: { task, steps }, answer }) => ({ task: { task, steps }, draft: answer }),
      },
    )
    .done(
      (scope) => {
        const { critique } = scope;
        const found = { ...pathOf(scope), critique };
        if (critique.passed || options.select !== "first" || scope.input.stepsLeft > 1) return found;
        // A race is won by the first branch that is done, so one that did not pass must not be.
        throw new KeelsonError("invalid", spellBlockers(critique), { details: { rejected: found } });
      },
      { evidence: "caller" },
    );
}

/** Sorts what a step's branches gave into the paths that go on and those that do not. */
function stepped(
  search: Search,
  leads: readonly Lead[],
  { branches }: Joined<unknown, ExploredPath>,
): Search {
  const ends = branches.map((branch, index): ExploredPath | ExploredBranch => {
    const found =
      branch.status === "done" ? branch.value : (branch.error?.rejected as ExploredPath | undefined);
    if (found) return passing(found) ? found : { ...found, fate: "rejected" };
    return {
      path: leads[index]?.path ?? "",
      fate: "missing",
      reason: "reason" in branch ? branch.reason : "",
    };
  });
  return {
    ...search,
    depth: search.depth + 1,
    live: ends.filter((end) => !("fate" in end)) as ExploredPath[],
    others: search.others.concat(ends.filter((end) => "fate" in end)),
  };
}

function selectorOf(options: Options): Workflow<Search, Selection> {
  const { select = "vote", key, votes, retry, timeout } = options;
  const start = workflow<Search>("select");
  if (select === "first")
    return start.done(({ input }) => ({ path: input.live[0]?.path, reason: "It was the first to pass." }));
  if (select === "score")
    return start.done(({ input }) => ({ path: byScore(input.live)[0]?.path, reason: "It scored highest." }));
  if (select === "vote")
    return start.done(({ input }) => byVote(input.live, input.others.toArray(), input.depth, { key, votes }));
  const judge = judgement("judge", options.judge, {
    instructions: instructionsOf(
      "Compare the candidates. Give your reason, then the `path` of the one that best solves the task, or null if none does.",
    ),
    output: z.object({ reason: z.string(), path: z.string().nullable() }),
    stream: false,
    retry,
    timeout,
  });
  return start
    .child("ruling", judge, { input: ({ input }) => ({ task: input.task, candidates: input.live }) })
    .done(({ ruling }) => ({ path: ruling.path ?? undefined, reason: ruling.reason }), {
      evidence: "caller",
    });
}

function check(settings: Settings, options: Options): void {
  const { select = "vote", beam, key, votes, judge } = options;
  if (!["vote", "judge", "score", "first"].includes(select))
    settings.refuse('select must be "vote", "judge", "score" or "first".');
  if (select !== "vote" && (key !== undefined || votes !== undefined))
    settings.refuse('key and votes need select: "vote".');
  if (select !== "judge" && judge !== undefined) settings.refuse('a judge needs select: "judge".');
  if (key !== undefined) settings.function(key, "key");
  if (votes !== undefined) settings.count(votes, "votes");
  if (beam === undefined) return;
  settings.only(beam, ["depth", "width"], "the beam's settings");
  const paths =
    settings.count(beam.depth, "beam.depth") *
    settings.count(beam.width, "beam.width") *
    labelled(settings, options.branches, "branches").length;
  if (beam.depth > MOST_DEPTH) settings.refuse(`beam.depth may be at most ${MOST_DEPTH}.`);
  if (paths > MOST_PATHS)
    settings.refuse(`the beam could try ${paths} paths, and the limit is ${MOST_PATHS}.`);
}

/** Tries a task in several isolated ways at once, picks one answer, and keeps the others. */
export function parallelExploration<Task = string, Answer = string>(
  name: string,
  given: ParallelExplorationOptions<Task, Answer>,
): Workflow<Task, ExplorationResult<Answer>> {
  const settings = new Settings(`The Parallel Exploration "${String(name)}"`);
  settings.only(given, [...SOLVING, "select", "key", "votes", "judge", ...LIMITS]);
  const options = given as Options;
  check(settings, options);
  const { select, beam: { depth, width } = { depth: 1, width: 1 }, within, concurrency, budget } = options;
  const criticised = [options.critic, options.rubric, options.threshold].some(
    (option) => option !== undefined,
  );
  const branch = branchOf(
    settings,
    options,
    criticised || depth > 1 || select === "score" || select === "first",
  );
  const limits = { within, concurrency, budget: options.branchBudget };

  const leadsOf = (search: Search): Lead[] =>
    (search.depth === 0 ? [undefined] : search.live).flatMap((from) =>
      Object.entries(options.branches).map(([label, { approach }]) => ({
        task: search.task,
        branch: label,
        approach,
        steps: from?.steps ?? [],
        stepsLeft: depth - search.depth,
        path: from ? `${from.path}/${label}` : label,
      })),
    );
  const narrowing = workflow<Search>("step")
    .map("tried", ({ input }) => leadsOf(input), branch, { ...limits, join: "partial" })
    .done(
      ({ input, tried }): Search => {
        const next = stepped(input, leadsOf(input), tried);
        const ranked = byScore(next.live);
        const pruned = ranked.slice(width).map((path) => ({ ...path, fate: "pruned" as const }));
        return { ...next, live: ranked.slice(0, width), others: next.others.concat(pruned) };
      },
      { evidence: "caller" },
    );
  const alive = (search: Search): Search => {
    if (search.depth === 0 || search.live.length > 0) return search;
    return undecided(name, `no path passed step ${search.depth}.`, search.others.toArray());
  };
  const root = ({ input }: { input: unknown }): Search => ({
    task: input,
    depth: 0,
    live: [],
    others: List.of(),
  });
  const start = workflow<unknown>(name, { pattern: "parallel-exploration", budget });
  const narrowed =
    depth === 1
      ? start.step("beam", root)
      : start.loop("beam", root, narrowing, {
          until: (search) => search.depth === depth - 1 || search.live.length === 0,
          max: depth - 1,
        });
  return narrowed
    .map("tried", ({ beam }) => leadsOf(alive(beam)), branch, {
      ...limits,
      join: select === "first" ? quorum(1) : "partial",
    })
    .step("found", ({ beam, tried }) => alive(stepped(beam, leadsOf(beam), tried)))
    .child("selected", selectorOf(options), { input: ({ found }) => found })
    .done(
      ({ found, selected: { path, reason, agreeing = [] } }): ExplorationResult<unknown> => {
        const winner = found.live.find((each) => each.path === path);
        const losers = found.live.filter((each) => each !== winner);
        const agreed = new Set(agreeing);
        const others = [
          ...found.others.toArray(),
          ...losers.map((each) => ({
            ...each,
            fate: agreed.has(each.path) ? ("agreed" as const) : ("lost" as const),
          })),
        ];
        if (winner) return { ...winner, reason, others };
        return undecided(
          name,
          path === undefined ? reason : `the judge chose ${JSON.stringify(path)}, which is no candidate.`,
          others,
        );
      },
      { evidence: "caller" },
    ) as Workflow<Task, ExplorationResult<Answer>>;
}

function undecided(name: string, why: string, others: readonly ExploredBranch[]): never {
  throw new KeelsonError("invalid", `"${name}" has no winner: ${why}`, { details: { others } });
}
