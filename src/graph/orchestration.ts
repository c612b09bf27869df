import { type PlannedTool, RESOURCES } from "../core/plan.ts";
import type { Context } from "./context.ts";
import { Drafter } from "./drafts.ts";
import type { Awaitable, Effect, Receipt } from "./effect.ts";
import { type Given, inputDraft } from "./node-drafter.ts";
import type { Attempts, DenialRoutes, Undo, Verdict } from "./options.ts";
import { fillIn, readPlan } from "./planned-steps.ts";
import {
  definitionOf,
  type FlowDraft,
  isWorkflow,
  type NodeDraft,
  type OfScope,
  type Workflow,
} from "./program.ts";
import type { Schema } from "./schema.ts";
import { type Budget, Settings } from "./settings.ts";

interface PlanToolTerms<Input> extends Attempts {
  /** For whoever writes the plan. */
  description?: string;
  /** A workflow's own unless set. An input with no references is checked before any step runs. */
  input?: Schema<unknown, Input>;
  /** Other tools. A step of each must have passed this step's very input, and serves no other step. */
  requires?: readonly string[];
  /** The envelope of each of its steps; a workflow's own unless set. The plan's must hold their sum. */
  budget?: Budget;
}

interface RunningTool<Input, Output> extends PlanToolTerms<Input> {
  run: ((input: Input, context: Context) => Awaitable<Output>) | Workflow<Input, Output>;
  undo?: Undo<Input, Output>;
}

interface SendingTool<Input, Output> extends PlanToolTerms<Input> {
  effect: Effect<Input, Output> | Effect<Input, Output>["send"];
  undo?: Undo<Input, Receipt<Output>>;
}

interface CheckingTool<Input> extends PlanToolTerms<Input> {
  check: (input: Input, context: Context) => Awaitable<Verdict>;
}

/** What the steps of a plan may use: work that is safe to repeat, a workflow, an effect or a check. */
export type PlanTool<Input = never, Output = unknown> =
  RunningTool<Input, Output> | SendingTool<Input, Output> | CheckingTool<Input>;

/** A tool whose types are no longer known. */
export type AnyPlanTool = Omit<PlanToolTerms<unknown>, "input"> & { input?: Schema } & (
    | { run: object; undo?: object }
    | { effect: object; undo?: object }
    | { check: object }
  );

export type PlanTools = Readonly<Record<string, AnyPlanTool | Workflow>>;

/** Declares a tool for plans, inferring its types from its schema. */
export function planTool<Input, Output>(definition: SendingTool<Input, Output>): PlanTool<Input, Output>;
export function planTool<Input, Output>(
  definition: RunningTool<Input, Output> | CheckingTool<Input>,
): PlanTool<Input, Output>;
export function planTool(definition: AnyPlanTool): AnyPlanTool {
  return definition;
}

export interface OrchestrateOptions<S, Name> extends DenialRoutes<S, Name> {
  /** 100 unless set, and at most 10,000. */
  maxSteps?: number;
  /** How many steps run at once; 16 unless set. */
  concurrency?: number;
  /** The envelope of the whole plan. */
  budget?: Budget;
}

const MAX_STEPS = 10_000;
const KINDS = ["run", "effect", "check"] as const;
const TOOL_PARTS = [
  ...KINDS,
  "description",
  "input",
  "requires",
  "budget",
  "undo",
  "retry",
  "timeout",
  "idleTimeout",
];

type Tool = Omit<PlannedTool, "flow"> & { draft: FlowDraft; schema?: Schema };

/** The schema that the input of a workflow, or of a plan's tool, must fit. */
export function inputSchemaOf(tool: AnyPlanTool | Workflow): Schema | undefined {
  if (isWorkflow(tool)) return definitionOf(tool).code[0]?.[0]?.schema;
  return tool.input ?? ("run" in tool && isWorkflow(tool.run) ? inputSchemaOf(tool.run) : undefined);
}

/** A step's flow is given its input as planned, and the outputs of the steps that it needs. */
function toolOf(label: string, given: AnyPlanTool | Workflow, labels: string[], owner: string): Tool {
  const settings = new Settings(`The tool "${label}" of "${owner}"`);
  const tool = (isWorkflow(given) ? { run: given } : given) as PlanToolTerms<unknown> &
    Pick<Given, "undo"> & { run?: unknown; effect?: Effect<unknown>; check?: unknown };
  settings.only(tool, TOOL_PARTS, "a tool's parts");
  if (KINDS.filter((kind) => tool[kind] !== undefined).length !== 1)
    settings.refuse("it must have exactly one of run, effect and check.");
  const { run, effect, check, input, requires = [], budget, description: _, ...options } = tool;
  if (!Array.isArray(requires)) settings.refuse("requires must be a list of tools' names.");
  for (const guard of requires.filter((each) => each === label || !labels.includes(each)))
    settings.refuse(`it requires "${guard}", which is not another of the tools.`);

  const at = (node: string, settings?: Given): Drafter => new Drafter(label, node, settings);
  const call = (code: unknown, what: string): ((value: unknown, context: Context) => unknown) =>
    settings.function(code as (value: unknown, context: Context) => unknown, what);
  const argued: OfScope = (scope) => {
    const { planned, outputs } = Object(scope.input);
    return fillIn(planned, outputs);
  };
  const nodes = [inputDraft(), at("arguments", { output: settings.schema(input, "input") }).step(argued)];
  let output: OfScope = (scope) => scope.call;
  if (effect) {
    nodes.push(at("call", { ...options, of: "arguments", tool: label }).effect(effect));
    output = (scope) => Object(scope.call).value;
  } else if (check) {
    const judge = call(check, "check");
    const verdict: Given["check"] = (value, _, context) => judge(value, context);
    nodes.push(at("call", { ...options, of: "arguments", check: verdict }).validate());
    output = (scope) => scope.arguments;
  } else if (isWorkflow(run)) {
    nodes.push(at("call", { ...options, input: (scope) => scope.arguments }).child(run));
  } else {
    const work = call(run, "run");
    const step: OfScope = (scope, context) => work(scope.arguments, context);
    nodes.push(at("call", { ...options, tool: label }).step(step, "arguments"));
  }
  nodes.push(at("done", { evidence: "caller" }).done(output));

  const own = isWorkflow(run) ? definitionOf(run).draft.budget : undefined;
  const limits =
    settings.budget(budget) ?? (own && Object.fromEntries(RESOURCES.map((each) => [each, own[each]])));
  return {
    label,
    requires: [...new Set(requires)],
    budget: limits,
    draft: { name: label, nodes },
    schema: inputSchemaOf(given),
  };
}

/** A plan runs as a child, so its finished steps have been undone by the time that its node goes wrong. */
export function orchestration(
  workflow: string,
  name: string,
  plan: OfScope,
  given: PlanTools,
  { maxSteps = 100, concurrency = 16, ...options }: Given & { maxSteps?: number } = {},
): NodeDraft {
  const drafter = new Drafter(workflow, name, { ...options, input: plan });
  drafter.function(plan, "the plan");
  if (options.input || options.undo) drafter.refuse("a plan takes neither input nor undo. Its tools do.");
  const labelled = drafter.labelled(given, "tools");
  const labels = labelled.map(([label]) => label);
  if (labels.length === 0) drafter.refuse("a plan needs at least one tool.");
  const tools = labelled.map(([label, tool]) => toolOf(label, tool as AnyPlanTool, labels, name));
  const max = drafter.count(maxSteps, "maxSteps");
  if (max > MAX_STEPS) drafter.refuse(`maxSteps may be at most ${MAX_STEPS}.`);
  const atOnce = drafter.count(concurrency === Infinity ? max : concurrency, "concurrency");

  const schemas = new Map(tools.map(({ label, schema }) => [label, schema]));
  const steps: NodeDraft = {
    compile: (place) => ({
      kind: "orchestrate",
      name: "steps",
      prepares: true,
      join: { kind: "all" },
      losers: "cancel",
      concurrency: atOnce,
      max,
      tools: tools.map(({ label, requires, budget, draft }) => ({
        label,
        requires,
        budget,
        flow: place(draft),
      })),
    }),
    code: { readPlan: (data, most) => readPlan(data, most, schemas) },
  };
  const results: OfScope = (scope) => Object(scope.steps).results;
  const done = new Drafter(name, "done", { evidence: "caller" }).done(results);
  return drafter.childFlow({ name, nodes: [inputDraft(), steps, done] });
}
