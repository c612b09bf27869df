// Reads a plan that arrives as data, whoever wrote it, and fills in the references of its steps' inputs.
import { KeelsonError } from "../core/error.ts";
import type { PlannedStep, StepProblem } from "../core/steps.ts";
import { digestOf } from "../values/digest.ts";
import { oneLine } from "../values/one-line.ts";
import { inspect, type Schema, spellIssues } from "./schema.ts";
import { isName } from "./settings.ts";

/** One step of a plan. Anywhere in `input`, `{ "$from": "id.field" }` stands for the output of another step. */
export interface PlanStep {
  id: string;
  tool: string;
  input?: unknown;
  /** Steps that must be done first, besides those that `input` refers to. */
  needs?: readonly string[];
}

/** A plan as data. */
export interface PlanData {
  steps: readonly PlanStep[];
}

export interface ReadPlan {
  steps: PlannedStep[];
  inputs: unknown[];
  problems: StepProblem[];
}

const FIELDS = ["id", "tool", "input", "needs"];

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** A copy of an input, with each reference replaced. */
function substitute(input: unknown, replace: (reference: Record<string, unknown>) => unknown): unknown {
  if (Array.isArray(input)) return input.map((item) => substitute(item, replace));
  if (!isRecord(input)) return input;
  if (Object.hasOwn(input, "$from")) return replace(input);
  return Object.fromEntries(Object.entries(input).map(([key, field]) => [key, substitute(field, replace)]));
}

/** A step's input, given the outputs of the steps that it needs. */
export function fillIn(input: unknown, outputs: Readonly<Record<string, unknown>>): unknown {
  return substitute(input, ({ $from }) =>
    String($from)
      .split(".")
      .reduce((value: unknown, key) => {
        if (typeof value === "object" && value !== null && Object.hasOwn(value, key))
          return Reflect.get(value, key);
        const message = `The step's input refers to "${oneLine(String($from))}", and there is no "${oneLine(key)}" there.`;
        throw new KeelsonError("invalid_input", message, { details: { retryable: false } });
      }, outputs),
  );
}

/** The step, or what is wrong with its form. */
function readStep(step: unknown): (PlannedStep & { input: unknown; literal: boolean }) | string {
  if (!isRecord(step)) return "is not an object";
  const { id, tool, input } = step;
  const needs = step.needs ?? [];
  const stranger = Object.keys(step).find((key) => !FIELDS.includes(key));
  if (stranger !== undefined)
    return `has "${oneLine(stranger, 100)}", which is not one of ${FIELDS.join(", ")}`;
  if (!isName(id)) return 'needs an id of 1 to 100 letters, digits, "_" or "-"';
  if (typeof tool !== "string") return "names no tool";
  if (!Array.isArray(needs) || needs.some((need) => typeof need !== "string"))
    return "has needs that are not a list of ids";
  const references: Record<string, unknown>[] = [];
  substitute(input, (reference) => references.push(reference));
  if (references.some((each) => typeof each.$from !== "string" || Object.keys(each).length > 1))
    return 'has a reference that is not of the form { "$from": "id.field" }';
  const all: string[] = [...needs, ...references.map(({ $from }) => String($from).split(".", 1)[0])];
  return {
    id,
    tool: isName(tool) ? tool : `${oneLine(tool, 100)}…`,
    needs: [...new Set(all.map((need) => (isName(need) ? need : `${oneLine(need, 100)}…`)))],
    digest: digestOf(input),
    input,
    literal: references.length === 0,
  };
}

/** Checks a plan's form, and each input that is already whole. The core checks the rest. */
export async function readPlan(
  data: unknown,
  maxSteps: number,
  schemas: ReadonlyMap<string, Schema | undefined>,
): Promise<ReadPlan> {
  const read: ReadPlan = { steps: [], inputs: [], problems: [] };
  const refused = (...problems: StepProblem[]): ReadPlan => ({ steps: [], inputs: [], problems });
  const steps = isRecord(data) ? data.steps : undefined;
  if (!Array.isArray(steps))
    return refused({ code: "malformed", message: 'A plan is an object whose "steps" is a list.' });
  if (steps.length > maxSteps)
    return refused({
      code: "too_many_steps",
      message: `It has ${steps.length} steps, and may have ${maxSteps}.`,
    });

  const malformed: StepProblem[] = [];
  for (const [index, given] of steps.entries()) {
    const found = readStep(given);
    if (typeof found === "string") {
      malformed.push({ code: "malformed", message: `Step ${index + 1} ${found}.` });
      continue;
    }
    const { input, literal, ...step } = found;
    read.steps.push(step);
    read.inputs.push(input);
    const schema = literal ? schemas.get(step.tool) : undefined;
    const verdict = schema && (await inspect(schema, input));
    if (!verdict || "value" in verdict) continue;
    const message = `The input of "${step.id}" does not fit "${step.tool}": ${spellIssues(verdict.issues)}.`;
    read.problems.push({ code: "invalid_input", step: step.id, message });
  }
  return malformed.length > 0 ? refused(...malformed) : read;
}
