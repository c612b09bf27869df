import { z } from "zod";
import {
  type Attempts,
  type Awaitable,
  type Budget,
  type Context,
  inputSchemaOf,
  isWorkflow,
  jsonSchemaOf,
  List,
  type PlanData,
  type PlanTools,
  type RunError,
  Settings,
  type StepStatus,
  type Verdict,
  type Workflow,
  workflow,
} from "../../index.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";
import { giveUp } from "../otherwise.ts";

/** A plan that was refused, or that failed and was undone. */
export interface FailedPlan {
  plan: PlanData;
  error: RunError;
}

/** What a planner is given. A tool's `input` is a JSON Schema. */
export interface PlanRequest<Task = unknown> {
  task: Task;
  tools: readonly {
    name: string;
    description?: string;
    input?: object;
    requires?: readonly string[];
    budget?: Budget;
  }[];
  maxSteps: number;
  /** The envelope of one plan. */
  budget?: Budget;
  failed: readonly FailedPlan[];
}

export interface PlanAndExecuteOptions<Task> extends Pick<Attempts, "retry" | "timeout"> {
  tools: PlanTools;
  /** The runtime's model unless set. It can be a cheaper one than the tools use. */
  planner?: Judge<PlanRequest<Task>, PlanData>;
  /** For a model that plans. */
  instructions?: string;
  /** The most plans, counting the first; 3 unless set. */
  maxPlans?: number;
  /** The most steps in a plan; 20 unless set. */
  maxSteps?: number;
  concurrency?: number;
  /** The envelope of each plan. */
  planBudget?: Budget;
  /** The envelope of all planning and all plans. */
  budget?: Budget;
  /** The acceptance check. If it fails, the plan is undone. Without it, a caller must have one for any effects. */
  evidence?: (result: PlanAndExecuteResult, context: Context) => Awaitable<Verdict>;
}

export interface PlanAndExecuteResult {
  plan: PlanData;
  /** Each step's, by its id. */
  outputs: Readonly<Record<string, unknown>>;
  failed: readonly FailedPlan[];
}

interface Planning {
  task: unknown;
  failed: List<FailedPlan>;
  finished?: Omit<PlanAndExecuteResult, "failed">;
}

const OPTIONS = ["tools", "planner", "instructions", "maxPlans", "maxSteps", "concurrency", "planBudget"];
const MORE_OPTIONS = ["budget", "evidence", "retry", "timeout"];

const FORM = `Plan the task as steps that use the tools. Steps run at the same time unless one needs another.
Each step has an id of letters, digits, "_" or "-", a tool, the tool's input as JSON text, and the ids of the steps that it needs.
Anywhere in an input, {"$from": "id"} stands for that step's output, and {"$from": "id.field"} for a part of it.
If a tool requires another, its step must need a step of its own that uses the other tool on the very same input.
"failed" has earlier plans and why they failed. Whatever they did has been undone, so plan the whole task.`;

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Providers' structured output has no type for any JSON, so an input comes as text. */
const WrittenPlan = z.object({
  steps: z.array(
    z.object({
      id: z.string(),
      tool: z.string(),
      input: z
        .preprocess(
          (input) => (typeof input === "string" ? input : JSON.stringify(input ?? null)),
          z.string(),
        )
        .transform(parsed),
      needs: z.preprocess((needs) => needs ?? [], z.array(z.string())),
    }),
  ),
});

async function describe(name: string, tool: PlanTools[string]): Promise<PlanRequest["tools"][number]> {
  const schema = inputSchemaOf(tool);
  // A schema that cannot be told still checks the plan.
  const input = schema && (await jsonSchemaOf(schema, name).catch(() => undefined));
  if (isWorkflow(tool)) return { name, input };
  const { description, requires, budget } = tool;
  return { name, description, input, requires, budget };
}

/** Whether a step that got this far may have changed the world in a way that nothing has undone. */
function leavesSomething(tool: PlanTools[string] | undefined, reached: StepStatus): boolean {
  if (!tool || reached === "not started") return false;
  if ("effect" in tool) return !tool.undo && reached !== "failed";
  const work = "run" in tool ? tool.run : tool;
  if (!isWorkflow(work) || (reached === "done" && "undo" in tool && tool.undo)) return false;
  const { flows } = work.plan;
  const undos = new Set(flows.flatMap(({ nodes }) => nodes.map(({ undo }) => undo)));
  return flows.some(
    ({ nodes }, index) =>
      !undos.has(index) &&
      nodes.some(
        (node) => (node.kind === "effect" && node.undo === undefined) || (node.kind === "done" && node.final),
      ),
  );
}

/** Has a planner write a plan, checks it, runs it, and plans again if it is refused or fails and is undone. */
export function planAndExecute<Task = string>(
  name: string,
  given: PlanAndExecuteOptions<Task>,
): Workflow<Task, PlanAndExecuteResult> {
  const settings = new Settings(`The Plan-and-Execute "${String(name)}"`);
  settings.only(given, [...OPTIONS, ...MORE_OPTIONS]);
  const options = given as PlanAndExecuteOptions<unknown>;
  const { tools, concurrency, planBudget, budget, evidence, retry, timeout } = options;
  const maxPlans = settings.count(options.maxPlans ?? 3, "maxPlans");
  const maxSteps = settings.count(options.maxSteps ?? 20, "maxSteps");

  const planner = judgement<PlanRequest, PlanData>("planner", options.planner, {
    instructions: instructionsOf(options.instructions, FORM),
    output: isModel(options.planner) ? WrittenPlan : undefined,
    retry,
    timeout,
  });
  const request = async ({ input }: { input: Planning }): Promise<PlanRequest> => ({
    task: input.task,
    tools: await Promise.all(Object.entries(tools).map(([label, tool]) => describe(label, tool))),
    maxSteps,
    budget: planBudget,
    failed: input.failed.toArray(),
  });
  /** Another plan would do again whatever this one has left behind. */
  const setback = (error: RunError, { plan }: { plan: PlanData }): { error: RunError } => {
    const steps = error.code === "plan_refused" ? [] : plan.steps;
    const left = steps.find(({ id, tool }) => leavesSomething(tools[tool], error.steps?.[id] ?? "stopped"));
    if (!left) return { error };
    const message = `${error.message} There is no new plan, since the step "${left.id}" may have happened and cannot be undone.`;
    throw Object.assign(new Error(message), { name: error.name, cause: error, steps: error.steps });
  };

  const execution = workflow<PlanData>("execution")
    .orchestrate("work", ({ input }) => input, tools, { maxSteps, concurrency, budget: planBudget })
    .done(({ work }) => ({ outputs: work }), { evidence: "caller" });
  const round = workflow<Planning>("round")
    .child("plan", planner, { input: request })
    .child("outcome", execution, { input: ({ plan }) => plan, onError: setback })
    .done(
      ({ input, plan, outcome }): Planning =>
        "error" in outcome
          ? { ...input, failed: input.failed.append({ plan, ...outcome }) }
          : { ...input, finished: { plan, ...outcome } },
      { evidence: "caller" },
    );

  const resultOf = ({ plans: { finished, failed } }: { plans: Planning }): PlanAndExecuteResult => {
    if (finished) return { ...finished, failed: failed.toArray() };
    const message = `"${name}" found no plan that works in ${maxPlans} tries. ${failed.at(-1)?.error.message}`;
    return giveUp(message, { failed: failed.toArray() });
  };
  const planning = workflow<unknown>(name, { pattern: "plan-and-execute", budget }).loop(
    "plans",
    ({ input }): Planning => ({ task: input, failed: List.of() }),
    round,
    { until: ({ finished, failed }) => finished !== undefined || failed.length >= maxPlans, max: maxPlans },
  );
  return (
    evidence
      ? planning.done(resultOf, { evidence: (result, _, context) => evidence(result, context) })
      : planning.done(resultOf, { evidence: "caller" })
  ) as Workflow<Task, PlanAndExecuteResult>;
}
