import { type Flow, flowsOf, known, type Plan, type PlanNode } from "../core/plan.ts";
import type { Workflow } from "../graph/program.ts";
import { CATALOGUE } from "./catalogue.ts";
import { bound, type Job } from "./job.ts";
import { bandOf, countsIn, type Law, spanOf } from "./laws.ts";
import { select } from "./selection.ts";

/** A place where a workflow goes against a law. It may have its reasons. */
export interface LawWarning {
  law: Law;
  message: string;
  /** The nodes that lead to it, from the root. */
  path?: string;
}

/** What holds for a flow because of the nodes above it. */
interface Above {
  path: string[];
  /** A step of a plan that must have passed other tools. */
  guarded: boolean;
  undone: boolean;
  /** The node that may run it many times in one run. */
  repeatedBy?: string;
}

/** The paper's own cases pass the first law's counts by two. */
const SPARE_PATTERNS = 2;
const REPEATING: readonly PlanNode["kind"][] = ["map", "loop", "orchestrate"];

function isCapped(plan: Plan, flow: Flow): boolean {
  // A gate reserves its impact in a child, just before the effect.
  return flow.nodes.some(
    (node) => node.kind === "child" && plan.flows[node.flow]?.pattern === "blast-radius-control",
  );
}

function effectWarning(plan: Plan, flow: Flow, node: PlanNode, above: Above): string | undefined {
  if (node.kind !== "effect") return undefined;
  if (node.requires.length === 0 && !above.guarded && !above.undone && node.undo === undefined)
    return `The effect "${node.name}" has no guard and no undo. If it cannot be taken back, make it require a validation or a review, or use guardrailSandwich.`;
  const reviewed = flow.nodes.some(({ kind, name }) => kind === "review" && node.requires.includes(name));
  if (above.repeatedBy === undefined || reviewed || isCapped(plan, flow)) return undefined;
  return `"${above.repeatedBy}" can send "${node.name}" many times unasked, and nothing caps what the sends add up to. Use blastRadiusControl, or a review.`;
}

/** Walks each flow once for each way in which it can be placed. */
function placeWarnings(plan: Plan, timeMs: number | undefined): LawWarning[] {
  const warnings = new Map<string, LawWarning>();
  const seen = new Set<string>();
  const hurried = timeMs !== undefined && bandOf(timeMs).name === "seconds" ? spanOf(timeMs) : undefined;
  const visit = (index: number, above: Above): void => {
    const placing = [index, above.guarded, above.undone, above.repeatedBy !== undefined].join();
    if (seen.has(placing)) return;
    seen.add(placing);
    const flow = known(plan.flows[index], "a flow");
    for (const node of flow.nodes) {
      // The builder puts a plan in a child, which has the name that the user gave.
      const path = node.kind === "orchestrate" ? above.path : [...above.path, node.name];
      const name = path.at(-1);
      const warn = (law: Law, message: string | undefined): void => {
        const key = [index, node.name, law].join();
        if (message !== undefined && !warnings.has(key))
          warnings.set(key, { law, message, path: path.join("/") });
      };
      warn(2, effectWarning(plan, flow, node, above));
      if (hurried && node.kind === "orchestrate")
        warn(
          1,
          `"${name}" runs a plan, which is work for hours, inside a budget of ${hurried}. Use fixed steps.`,
        );
      // An undo passes no gate, by design.
      for (const child of flowsOf(node).filter((each) => each !== node.undo))
        visit(child, {
          path,
          guarded:
            above.guarded ||
            (node.kind === "orchestrate" &&
              node.tools.some((tool) => tool.flow === child && tool.requires.length > 0)),
          undone: above.undone || node.undo !== undefined,
          repeatedBy: above.repeatedBy ?? (REPEATING.includes(node.kind) ? name : undefined),
        });
    }
  };
  visit(0, { path: [], guarded: false, undone: false });
  return [...warnings.values()];
}

/**
 * Where a workflow goes against the laws. A plan shows its effects, its patterns and its time budget. With a `job`, it is
 * also held to what that job's authority, errors and volume require.
 */
export function lawWarnings({ plan }: Pick<Workflow, "plan">, job?: Job): LawWarning[] {
  const bounds = job && bound(job);
  const timeMs = plan.flows[0]?.budget?.timeMs ?? bounds?.timeMs;
  const named = new Set(plan.flows.map(({ pattern }) => pattern));
  const used = CATALOGUE.filter(({ id }) => named.has(id));
  const warnings = placeWarnings(plan, timeMs);
  const band = bandOf(timeMs ?? Infinity);
  if (timeMs !== undefined && used.length > band.most + SPARE_PATTERNS)
    warnings.push({
      law: 1,
      message: `It has ${used.length} patterns and ${spanOf(timeMs)}, which suit ${countsIn(band)}. Drop a pattern before you tune any.`,
    });
  for (const [id, { law, because, hold }] of bounds ? select(bounds) : []) {
    const missing = hold === "required" && !named.has(id) && CATALOGUE.find((entry) => entry.id === id);
    if (missing) warnings.push({ law, message: `It has no ${missing.name}. ${because}` });
  }
  return warnings.sort((a, b) => a.law - b.law);
}
