import { priceOf } from "../agent/models/prices.ts";
import { resolveModel } from "../agent/models/spec.ts";
import type { Plan } from "../core/plan.ts";
import type { CallPrice } from "../graph/worst-case.ts";
import type { Model, ModelChoice, ModelSetting, Price } from "../ports/model.ts";

/** A price needs only the two halves of a provider's spec, so it needs no key. */
async function modelOf(model: Model | string): Promise<Model> {
  if (typeof model !== "string") return model;
  const [, provider, modelId] = /^(\w+):(?!\/\/)(.+)$/.exec(model) ?? [];
  return provider ? ({ provider, modelId } as Model) : (await resolveModel(model)).model;
}

/** The most that each of a plan's model calls can cost: with the dearest of the models, cached in the dearest way. */
export async function callPriceOf(
  plan: Plan,
  choice: ModelChoice = [],
): Promise<{ models: string[]; price: CallPrice }> {
  const candidates: { model: Model; price?: Price }[] = [];
  for (const each of [choice].flat() as ModelSetting[]) {
    const setting = typeof each === "object" && !("specificationVersion" in each) ? each : { model: each };
    candidates.push({ ...setting, model: await modelOf(setting.model) });
  }
  const prices = new Map<string, number>();
  for (const { agent } of candidates.length > 0 ? plan.flows : []) {
    if (agent?.part !== "turn") continue;
    const { promptTokens: input, outputTokens: output } = agent;
    const each = await Promise.all(
      candidates.flatMap(({ model, price }) =>
        [{}, { cacheWrite: input }, { cacheRead: input }].map((cached) =>
          priceOf(model, price, { input, output, ...cached }),
        ),
      ),
    );
    // A call is charged in whole millionths of a dollar.
    prices.set(`${input} ${output}`, Math.ceil(Math.max(...each.map((usd) => usd ?? Infinity)) * 1e6) / 1e6);
  }
  return {
    models: candidates.map(({ model }) => model.modelId),
    price: (input, output) => prices.get(`${input} ${output}`),
  };
}
