import type { PlanData, PlanStep } from "../../graph/planned-steps.ts";
import type { Random } from "../random.ts";

/** A plan for the tools `read`, `check` and `write`, the last of which requires a check. Some are unsound. */
export function randomSteps(random: Random): PlanData {
  const steps: PlanStep[] = [];
  const add = (tool: string, input: unknown, ...more: string[]): string => {
    const needs = [...steps.filter(() => random.chance(0.3)).map(({ id }) => id), ...more];
    return `s${steps.push({ id: `s${steps.length + 1}`, tool, input, needs })}`;
  };
  for (let count = random.between(0, 3); count > 0; count--) {
    const input = steps.length > 0 && random.chance(0.3) ? { earlier: { $from: "s1" } } : { count };
    if (random.chance(0.5)) add("read", input);
    else add("write", random.chance(0.05) ? "another input" : input, add("check", input));
  }
  const [first, last] = [steps[0], steps.at(-1)];
  if (first && last && random.chance(0.05)) first.needs = [last.id];
  if (last && random.chance(0.03)) last.tool = "unheard";
  if (last && random.chance(0.05)) steps.push({ ...last, id: "twin" });
  return { steps: random.chance(0.3) ? steps.toReversed() : steps };
}
