import { type OpenBuilder, type Workflow, workflow } from "keelson";
import { z } from "zod";

/** One piece of work. Each stage adds to its notes. */
export const Item = z.object({
  id: z.string(),
  text: z.string(),
  notes: z.array(z.string()).default([]),
});
export type Item = { id: string; text: string; notes: readonly string[] };
export type Stage = Workflow<Item, Item>;

/** Gives a pattern its input, and adds what it found to the item's notes. */
export function stage<Input, Output>(
  pattern: Workflow<Input, Output>,
  input: (item: Item) => Input,
  note: (output: Output) => string,
): Stage {
  return workflow<Item>(`${pattern.name}-stage`)
    .child("found", pattern as Workflow<unknown>, { input: (scope) => input(scope.input) })
    .done(
      ({ input: item, found }): Item => ({
        ...item,
        notes: [...item.notes, `${pattern.name}: ${note(found as Output)}`],
      }),
      { evidence: "caller" },
    );
}

/** The Chain topology: each stage gets what the one before it gave. */
export function inTurn(name: string, stages: readonly Stage[]): Stage {
  let flow: OpenBuilder<Item> = workflow<Item>(name).open();
  let last = "input";
  for (const each of stages) {
    const from = last;
    last = each.name;
    flow = flow.child(last, each, { input: (scope) => scope[from] as Item }).open();
  }
  return flow.done((scope) => scope[last] as Item, { evidence: "caller" });
}

/** For an agent, which has no rule to fall back on. */
export function withModel(needy: Stage): Stage {
  return workflow<Item>(`${needy.name}-if-model`)
    .route("done-by", (_, { model }) => (model ? "model" : "nobody"), {
      model: needy,
      nobody: ({ input }): Item => ({
        ...input,
        notes: [...input.notes, `${needy.name}: skipped, with no --model`],
      }),
    })
    .done((scope) => scope["done-by"], { evidence: "caller" });
}

export const isUrgent = (text: string): boolean => /\b(urgent|outage|overdue|leak)/i.test(text);
export const sentencesOf = (text: string): string[] => text.trim().split(/(?<=[.!?])\s+/);
