import type { Plan } from "../core/plan.ts";
import type { Figure, WorstCase } from "../graph/worst-case.ts";
import { indent, table } from "./terminal.ts";

function listed(names: readonly string[]): string {
  return names.map((name) => `"${name}"`).join(", ");
}

function spell({ most, maps }: Figure, dollars = false): string {
  if (most === Infinity) return maps.length > 0 ? "unbounded" : "not known";
  // Rounded up, so that it stays a bound.
  return dollars
    ? `$${(Math.ceil(Math.round(most * 1e6) / 1e4) / 100).toFixed(2)}`
    : most.toLocaleString("en");
}

/** What makes a figure unbounded, and what would bound it. */
function remedies(worst: WorstCase): string[] {
  const { attempts, modelCalls, toolCalls, tokens, sends } = worst;
  const spending = [...new Set([modelCalls, toolCalls, tokens].flatMap(({ maps }) => maps))];
  const working = [...new Set([attempts, ...Object.values(sends)].flatMap(({ maps }) => maps))];
  return [
    ...working.map(
      (map) =>
        `"${map}" maps over a list that is known only at run time, so only that list's length bounds its attempts and sends. A loop with a max would bound them in the plan.`,
    ),
    ...spending.map(
      (map) =>
        `"${map}" runs an agent for each item. To bound its calls, tokens and dollars, put a budget of calls on a workflow that holds it. A budget on the map itself is for each item.`,
    ),
  ];
}

/** What the figures rest on, and what they leave out. */
export function caveatsOf(plan: Plan, worst: WorstCase, models: string[], priced: boolean): string[] {
  const { tokens, microUsd, calls } = plan.flows[0]?.budget ?? {};
  const open = Object.entries({ calls, tokens, dollars: microUsd }).flatMap(([name, limit]) =>
    limit === undefined ? name : [],
  );
  const notes = remedies(worst);
  notes.push(
    `A step that calls context.model or context.reserve shows only through budgets.${
      open.length > 0
        ? ` The workflow's own budget does not limit ${open.join(" or ")}, so such a step can use more.`
        : ""
    }`,
  );
  if (worst.raisable.length > 0)
    notes.push(
      `The budget of ${listed(worst.raisable)} waits, so the figures hold only until a person raises it.`,
    );
  if (worst.toolCalls.most > 0 && calls === undefined)
    notes.push(
      "Outside a budget of calls, a reply is taken to ask for one tool call with each of its tokens.",
    );
  if (worst.modelCalls.most > 0) {
    notes.push(
      priced
        ? `Dollars are at the price of ${models.join(" or ")}. An agent that names a dearer model of its own can cost more.`
        : `${models.length > 0 ? `No price is known for ${models.join(" or ")}` : "No model is named"}, so only budgets bound dollars. Give --model, or a price in the file's options.`,
      "Prompts are sized by an estimate, and a thinking budget comes on top of maxOutputTokens.",
    );
  }
  notes.push(
    "Not counted: attempts that are lost or wait their turn, and work that a person asks for again.",
  );
  return notes;
}

export function describeWorstCase(worst: WorstCase, caveats: string[]): string {
  const { withBudgets } = worst;
  const rows = [
    ["attempts", spell(worst.attempts)],
    ...Object.entries(worst.sends).map(([effect, figure]) => [`sends of ${effect}`, spell(figure)]),
    ["agents' model calls", spell(worst.modelCalls)],
    ["agents' tool calls", spell(worst.toolCalls)],
    ["agents' tokens", spell(worst.tokens)],
    ["agents' dollars", spell(worst.usd, true)],
  ];
  const together = {
    calls: worst.modelCalls.most + worst.toolCalls.most,
    tokens: worst.tokens.most,
    usd: worst.usd.most,
  };
  for (const name of ["calls", "tokens", "usd"] as const) {
    if (withBudgets[name].most === together[name]) continue;
    rows.push([
      `all ${name === "usd" ? "dollars" : name}, with budgets used up`,
      spell(withBudgets[name], name === "usd"),
    ]);
  }
  return `The most that one run can use:\n${indent(table(rows))}\n\n${caveats.map((note) => `- ${note}`).join("\n")}`;
}
