import type { Job } from "../advisor/job.ts";
import { type LawWarning, lawWarnings } from "../advisor/warnings.ts";
import { type Problem, unacceptedEffect } from "../core/check.ts";
import { KeelsonError, messageOf } from "../core/error.ts";
import { known } from "../core/plan.ts";
import { hasEnded } from "../core/ref.ts";
import { shapeDifference, shapeOf } from "../core/shape.ts";
import { worstCaseOf } from "../graph/worst-case.ts";
import type { RunSummary } from "../ports/host.ts";
import { Catalog } from "../runtime/catalog.ts";
import { counted } from "../values/one-line.ts";
import { callPriceOf } from "./call-price.ts";
import { everyRun } from "./every-run.ts";
import type { CommonFlags, Invocation } from "./invocation.ts";
import { indent, table } from "./terminal.ts";
import { invariantsIn, loadWorkflowFile, type WorkflowFile } from "./workflow-file.ts";
import { caveatsOf, describeWorstCase } from "./worst-case-report.ts";

export interface CheckFlags extends CommonFlags {
  model?: string[];
}

type Stranded = Pick<RunSummary, "id" | "status"> & { difference: string };

/** Loads a file, and refuses all that a runtime would. A fault in the plan has `problems` in its details. */
async function loadRunnable(file: string): Promise<WorkflowFile> {
  const loaded = await loadWorkflowFile(file);
  const { workflow, options } = loaded;
  const catalog = new Catalog();
  try {
    catalog.add(workflow);
  } catch (error) {
    const effect = unacceptedEffect(workflow.plan, known(workflow.plan.flows[0], "a root flow"));
    if (!effect) throw error;
    const problem: Problem = {
      code: "evidence_missing",
      message: messageOf(error),
      path: `${effect.name} -> done`,
    };
    throw new KeelsonError("invalid_workflow", `${problem.message}\n  path: ${problem.path}`, {
      details: { problems: [problem] },
    });
  }
  for (const other of options.workflows ?? []) catalog.declare(other);
  return loaded;
}

/** The unfinished runs that no workflow of the file could carry on, and how many are unfinished in all. */
async function strandedBy(
  invocation: Invocation,
  { workflow, options }: WorkflowFile,
): Promise<{ unfinished: number; stranded: Stranded[] }> {
  const runtime = await invocation.reader();
  const shapes = new Set([workflow, ...(options.workflows ?? [])].map(({ plan }) => shapeOf(plan)));
  const stranded: Stranded[] = [];
  let unfinished = 0;
  // Not listed by status, since a run that moves between two could slip through.
  for await (const { id, status } of everyRun(runtime, { workflow: workflow.name })) {
    if (hasEnded(status)) continue;
    unfinished++;
    const pinned = await runtime.plan(id, { current: true });
    if (!shapes.has(shapeOf(pinned)))
      stranded.push({ id, status, difference: shapeDifference(pinned, workflow.plan) });
  }
  return { unfinished, stranded };
}

function describeStranded({ unfinished, stranded }: { unfinished: number; stranded: Stranded[] }): string {
  const runs = counted(unfinished, "unfinished run");
  if (stranded.length === 0) return `The database has ${runs} of it, and this code strands none.`;
  const rows = table(stranded.map(({ id, status, difference }) => [id, status, difference]));
  return `This code would strand ${stranded.length} of ${runs}:\n${indent(rows)}\nLet them end first, keep the old workflow in the file's options.workflows, or move them with keelson migrate.`;
}

function describeWarning({ law, message, path }: LawWarning): string {
  return `warning (law ${law}): ${message}${path === undefined ? "" : `\n  at: ${path}`}`;
}

export async function check(invocation: Invocation, file: string, flags: CheckFlags): Promise<number> {
  const { terminal } = invocation;
  let loaded: WorkflowFile;
  try {
    loaded = await loadRunnable(file);
  } catch (error) {
    const problems = error instanceof KeelsonError && error.details?.problems;
    if (!problems) throw error;
    terminal.result({ sound: false, problems }, () => messageOf(error));
    return 1;
  }
  const { name, plan } = loaded.workflow;
  const invariants = Object.keys(invariantsIn(loaded) ?? {});
  const { models, price } = await callPriceOf(plan, flags.model ?? loaded.options.model);
  const worstCase = worstCaseOf(plan, price);
  const priced = plan.flows.every(
    ({ agent }) => agent?.part !== "turn" || Number.isFinite(price(agent.promptTokens, agent.outputTokens)),
  );
  const caveats = caveatsOf(plan, worstCase, models, priced);
  const warnings = lawWarnings(loaded.workflow, loaded.exported.constraints as Job | undefined);
  const runs = flags.db === undefined ? undefined : await strandedBy(invocation, loaded);
  terminal.result(
    { workflow: name, sound: true, problems: [], warnings, worstCase, caveats, invariants, ...runs },
    () =>
      [
        `"${name}" passes the plan checks.`,
        ...warnings.map(describeWarning),
        describeWorstCase(worstCase, caveats),
        ...(runs ? [describeStranded(runs)] : []),
      ].join("\n\n"),
  );
  return runs?.stranded.length ? 1 : 0;
}
