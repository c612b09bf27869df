import {
  type Context,
  goto,
  KeelsonError,
  type OpenBuilder,
  type RunError,
  type Schema,
  type Settings,
  type Workflow,
  workflow,
} from "../../../index.ts";
import { DESIGNS, type Design, type Gated, type GateResult } from "./design.ts";
import { type Examined, lane } from "./lane.ts";
import { denial, type Finding, type Layer, stops, UNEXAMINED } from "./layer.ts";

/** Each set of gates that may ask needs a lane of its own. */
const MAX_ASKING = 4;

/** Asks the layers in order, up to the first that stops the payload. */
function examination(name: string, layers: readonly Layer[]): Workflow<unknown, Finding[]> {
  let flow: OpenBuilder<unknown> = workflow<unknown>(`${name}-examination`).open();
  for (const layer of layers) {
    const node: string = `${layer.name}-finding`;
    flow = (layer.examine ? flow.child(node, layer.examine) : flow.step(node, () => UNEXAMINED)).open();
    if (!layer.examine || layer === layers.at(-1)) continue;
    const choose = (scope: Record<string, unknown>): "stop" | "on" =>
      stops(scope[node] as Finding) ? "stop" : "on";
    flow = flow.route(`${layer.name}-next` as string, choose, { stop: goto("done"), on: () => {} }).open();
  }
  return flow.done((scope) => layers.flatMap((layer) => (scope[`${layer.name}-finding`] as Finding) ?? []));
}

function withholding(layer: Layer, child: NonNullable<Layer["withhold"]>): Workflow<Examined> {
  return workflow<Examined>(`${layer.name}-withheld`)
    .child("instead", child, {
      input: ({ input }, { run }) => ({
        id: run,
        payload: input.payload,
        facts: input.findings.at(-1)?.facts,
      }),
    })
    .done(
      ({ input }): GateResult<unknown, unknown> => ({
        status: "withheld",
        payload: input.payload,
        approvedBy: [],
        reasons: [`${layer.name}: ${input.findings.at(-1)?.reason}`],
      }),
    );
}

function labelOf(asking: readonly Layer[]): string {
  return asking.length === 0 ? "unasked" : `ask-${asking.map(({ name }) => name).join("-")}`;
}

/** Tells the layers of a failure or a denial, and passes it on. */
function hearing(layers: readonly Layer[]): object {
  if (!layers.some(({ trouble }) => trouble)) return {};
  const tell = async (error: RunError, { findings }: { findings: Finding[] }, context: Context) => {
    for (const [index, { facts }] of findings.entries())
      await layers[index]?.trouble?.(error, facts, context);
  };
  return {
    onError: async (...given: Parameters<typeof tell>): Promise<never> => {
      await tell(...given);
      throw Object.assign(new Error(given[0].message), given[0]);
    },
    onDeny: async (...given: Parameters<typeof tell>): Promise<never> => {
      await tell(...given);
      throw new KeelsonError("unauthorized", given[0].message, { cause: given[0] });
    },
  };
}

/** The workflow of a design: it examines the payload, and takes the one lane that the findings call for. */
export function gate<Payload, Value>(
  name: string,
  pattern: string,
  settings: Settings,
  design: Design,
): Gated<Payload, Value> {
  const { layers, input, budget } = design;
  const askers = layers.filter(({ approvers }) => approvers);
  if (askers.length > MAX_ASKING) settings.refuse(`at most ${MAX_ASKING} gates that ask a person may nest.`);
  const examine = examination(name, layers);
  const lanes: Record<string, unknown> = {
    denied: ({ findings }: { findings: Finding[] }): never => {
      throw denial(layers[findings.length - 1]?.name ?? name, findings.at(-1)?.reason ?? "");
    },
  };
  const subsets = askers.reduce<Layer[][]>(
    (sets, next) => sets.flatMap((set) => [set, [...set, next]]),
    [[]],
  );
  for (const asking of subsets.filter((set) =>
    askers.every((each) => set.includes(each) || !each.asksAlways),
  ))
    lanes[labelOf(asking)] = lane(
      `${name}-${asking.length > 0 ? "asked" : "unasked"}`,
      design,
      asking,
      examine,
    );
  for (const layer of layers)
    if (layer.withhold) lanes[`withheld-${layer.name}`] = withholding(layer, layer.withhold);

  const choose = ({ findings }: { findings: readonly Finding[] }): string => {
    const { verdict } = findings.at(-1) as Finding;
    if (verdict === "deny") return "denied";
    if (verdict === "withhold") return `withheld-${layers[findings.length - 1]?.name}`;
    return labelOf(layers.filter((_, index) => findings[index]?.verdict === "ask"));
  };
  const handlers = hearing(layers);
  const routed = workflow(name, { input: input as Schema, budget, pattern })
    .child("findings", examine)
    .route("lane", choose, lanes as Record<string, Workflow<Examined>>, {
      input: ({ input: payload, findings }) => ({ payload, findings }),
      ...handlers,
    });
  // Handlers make the plan ask for a second check, but these only ever throw, so the lane's own has passed.
  const accepted = "onError" in handlers && (design.evidence || layers.some(({ verify }) => verify));
  const made = accepted
    ? routed.done(({ lane }) => lane, { evidence: (result) => result !== undefined })
    : routed.done(({ lane }) => lane, { evidence: "caller" });
  DESIGNS.set(made, design);
  return made as Gated<Payload, Value>;
}
