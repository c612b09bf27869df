import type { Workflow } from "../index.ts";

/** Whether a workflow, or any beneath it, declares an effect. */
export function holdsEffect({ plan }: Workflow<never>): boolean {
  return plan.flows.some(({ nodes }) => nodes.some(({ kind }) => kind === "effect"));
}
