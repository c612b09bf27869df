import type { TaskResult } from "../core/events.ts";
import type { Plan } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import { flowOf, type Scope } from "../core/state.ts";
import type { NodeCode, ScopeView } from "../graph/program.ts";
import type { Environment } from "./assignment.ts";
import { readValue } from "./resolve.ts";
import { scopeView } from "./scope-view.ts";

/** An exit test is quick if it gives a boolean within this time. */
const QUICK_MS = 2;

const quick = new WeakSet<NodeCode>();

/** Calls a loop's exit test, and notes whether it was quick. One that takes the context never counts as quick. */
export function callExitTest(code: NodeCode, { machine }: Environment, call: () => unknown): unknown {
  quick.delete(code);
  const began = machine.elapsed();
  const exit = call();
  if (typeof exit === "boolean" && Number(code.until?.length) < 3 && machine.elapsed() - began < QUICK_MS)
    quick.add(code);
  return exit;
}

export const verdictOf = (exit: unknown): TaskResult => ({ label: exit ? "exit" : "again" });

/** What stands for the context, so that a test which reaches for it through its arguments goes the usual way. */
const NO_CONTEXT = new Proxy({} as never, {
  get(): never {
    throw new Error("It needs an attempt of its own.");
  },
});

/**
 * The result of a scope's exit test, if that was quick the last time and is so again. It can then be committed with the
 * pass that it judges, as the check of an output's schema is, which halves the commits of a loop. Otherwise there is
 * none, and the test is called again in an attempt of its own.
 */
export function quickExitTest(
  { run, plan, code, environment }: { run: string; plan: Plan; code: NodeCode[][]; environment: Environment },
  scope: Scope,
): TaskResult | undefined {
  const { visit } = scope;
  const own = visit?.task?.role === "until" ? code[scope.flow]?.[visit.node] : undefined;
  const last = visit?.loop?.last;
  if (!visit || !own || !last || !quick.has(own)) return undefined;
  const read = (ref: Ref): unknown => readValue(environment.vault, run, ref);
  const view: ScopeView = scopeView(flowOf(plan, scope), scope.values, visit.node, read);
  try {
    const exit = callExitTest(own, environment, () => own.until?.(read(last), view, NO_CONTEXT));
    if (typeof exit === "boolean") return verdictOf(exit);
    Promise.resolve(exit).catch(() => {});
  } catch {
    // Its own attempt will record the error.
  }
  return undefined;
}
