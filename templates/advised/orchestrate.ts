import { workflow } from "keelson";
import type { Item, Stage } from "./item.ts";

/** The Orchestrate topology: a plan says which stages to run, and what each `needs`. These all run at once. */
export function orchestrated(name: string, stages: readonly Stage[]): Stage {
  const tools = Object.fromEntries(stages.map((each) => [each.name, each]));
  return workflow<Item>(name)
    .step("plan", ({ input }) => ({
      steps: Object.keys(tools).map((tool) => ({ id: tool, tool, input: { ...input, notes: [] } })),
    }))
    .orchestrate("studied", ({ plan }) => plan, tools, { maxSteps: stages.length })
    .done(
      ({ input, studied }): Item => ({
        ...input,
        notes: [...input.notes, ...Object.values(studied).flatMap((each) => (each as Item).notes)],
      }),
      { evidence: "caller" },
    );
}
