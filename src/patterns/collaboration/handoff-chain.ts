import type { StandardSchemaV1 } from "@standard-schema/spec";
import { z } from "zod";
import { type Attempts, type Budget, type Schema, Settings, type Workflow, workflow } from "../../index.ts";
import { embed } from "../embed.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";
import { byLabel, labelled } from "../labels.ts";

type Schemas = Readonly<Record<string, Schema>>;
type Known<Facts extends Schemas> = { [Name in keyof Facts]: StandardSchemaV1.InferOutput<Facts[Name]> };
type Offered<Facts extends Schemas> = {
  [Name in keyof Facts]?: StandardSchemaV1.InferInput<Facts[Name]> | null;
};

/** One stage of a handoff chain. It is shown the facts that it needs, and no others. */
export interface HandoffStage<Facts extends Schemas = Schemas, Needs = string>
  extends Pick<Attempts, "retry" | "timeout"> {
  needs: readonly (Needs & keyof Facts)[];
  supplies: readonly (keyof Facts)[];
  /** The runtime's model unless set. */
  by?: Judge<Pick<Known<Facts>, NoInfer<Needs> & keyof Facts>, Offered<Facts>>;
  instructions?: string;
  /** How many times it is sent back for a missing fact, which it finds in `context.rework`; none unless set. */
  rework?: number;
  budget?: Budget;
}

export interface HandoffChainOptions<Facts extends Schemas, Given, Needs> {
  /** The schema of every fact. Each is given, or is supplied by exactly one stage. */
  facts: Facts;
  /** The facts that are the input. */
  given: readonly Given[];
  /** They run in this order. */
  stages: { [Stage in keyof Needs]: HandoffStage<NoInfer<Facts>, Needs[Stage]> };
  budget?: Budget;
}

export interface HandoffResult<Facts> {
  facts: Facts;
  /** Each fact in the order in which it came, with the stage that supplied it, or `input`. */
  packet: readonly { fact: keyof Facts; value: unknown; from: string }[];
}

type Values = Readonly<Record<string, unknown>>;

const STAGE_OPTIONS = ["needs", "supplies", "by", "instructions", "rework", "retry", "timeout", "budget"];

/** Who supplies each fact, in order. It refuses a chain in which a fact could never arrive, or would arrive twice. */
function suppliersOf(
  settings: Settings,
  facts: Schemas,
  given: readonly string[],
  stages: [string, HandoffStage][],
): Map<string, string> {
  const suppliers = new Map<string, string>();
  for (const [label, { needs, supplies }] of [
    ["input", { needs: [], supplies: given }] as const,
    ...stages,
  ]) {
    if (!Array.isArray(needs) || !Array.isArray(supplies))
      settings.refuse(
        label === "input" ? "given must be a list of facts." : `"${label}" must list its needs and supplies.`,
      );
    for (const fact of needs)
      if (!suppliers.has(fact))
        settings.refuse(`"${label}" needs "${fact}", which nothing before it supplies.`);
    for (const fact of supplies) {
      if (!Object.hasOwn(facts, fact))
        settings.refuse(`"${label}" supplies "${fact}", which is not one of the facts.`);
      if (suppliers.has(fact))
        settings.refuse(`"${label}" would replace "${fact}", which "${suppliers.get(fact)}" supplies.`);
      suppliers.set(fact, label);
    }
  }
  const orphan = Object.keys(facts).find((fact) => !suppliers.has(fact));
  return orphan === undefined ? suppliers : settings.refuse(`nothing supplies "${orphan}".`);
}

function stageOf(label: string, stage: HandoffStage, facts: Schemas): Workflow<Values, Values> {
  const { by, supplies, retry, timeout, budget } = stage;
  const shapes = supplies.map((fact) => [fact, embed(facts[fact])] as const);
  return judgement<Values, Values>(label, by, {
    instructions: instructionsOf(
      stage.instructions,
      `From the facts in the message, establish these: ${supplies.join(", ")}. Give null for one that you cannot establish.`,
    ),
    // A model that had to fill every field would invent what it does not know.
    output: isModel(by)
      ? z.object(byLabel(shapes, (shape) => shape.nullable()))
      : z.looseObject(byLabel(shapes, (shape) => shape.nullish())),
    retry,
    timeout,
    budget,
  });
}

function breaches(label: string, supplies: readonly string[], handed: Values): string[] {
  const missing = supplies.filter((fact) => (handed[fact] ?? null) === null);
  const others = Object.keys(handed).filter((fact) => !supplies.includes(fact));
  return [
    ...missing.map((fact) => `"${label}" did not supply "${fact}".`),
    ...others.map((fact) => `"${label}" may not supply "${fact}".`),
  ];
}

/** Stages that pass on a packet of facts, to which each may only add. Every handoff is checked. */
export function handoffChain<
  Facts extends Schemas,
  Given extends keyof Facts,
  Needs extends Record<string, keyof Facts>,
>(
  name: string,
  options: HandoffChainOptions<Facts, Given, Needs>,
): Workflow<{ [Name in Given]: StandardSchemaV1.InferInput<Facts[Name]> }, HandoffResult<Known<Facts>>> {
  const settings = new Settings(`The Handoff Chain "${String(name)}"`);
  settings.only(options, ["facts", "given", "stages", "budget"]);
  const { facts, budget } = options;
  for (const [fact, schema] of labelled(settings, facts, "facts"))
    settings.schema(schema ?? null, `"${fact}"`);
  const stages = labelled(settings, options.stages as Record<string, HandoffStage>, "stages");
  for (const [label, stage] of stages) {
    settings.only(stage, STAGE_OPTIONS, `the settings of "${label}"`);
    if (/^\d+$/.test(label))
      settings.refuse(`the stage "${label}" needs a name: JavaScript reorders keys that are numbers.`);
  }
  const given = options.given as readonly string[];
  const suppliers = suppliersOf(settings, facts, given, stages);
  const read = (scope: Values, fact: string): unknown => (scope[suppliers.get(fact) ?? ""] as Values)[fact];
  const pick = (scope: Values, names: readonly string[]): Values =>
    Object.fromEntries(names.map((fact) => [fact, read(scope, fact)]));

  const input = z.object(Object.fromEntries(given.map((fact) => [fact, embed(facts[fact])])));
  let chain = workflow(name, { pattern: "handoff-chain", input, budget }).open();
  for (const [label, stage] of stages) {
    const max = settings.count(stage.rework ?? 0, `the rework of "${label}"`, 0);
    chain = chain
      .child(label, stageOf(label, stage, facts), { input: (scope) => pick(scope, stage.needs) })
      .validate(`${label}-handoff` as string, {
        of: label,
        check: (handed: unknown) => breaches(label, stage.supplies, handed as Values),
        rework: max > 0 ? { to: label, max } : undefined,
      })
      .open();
  }
  return chain.done(
    (scope): HandoffResult<Values> => ({
      facts: pick(scope, [...suppliers.keys()]),
      packet: Array.from(suppliers, ([fact, from]) => ({ fact, value: read(scope, fact), from })),
    }),
    { evidence: "caller" },
  ) as never;
}
