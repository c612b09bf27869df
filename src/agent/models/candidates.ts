import type { CallSite } from "../../executor/assignment.ts";
import type { Model, Price, RateLimit } from "../../ports/model.ts";

/** One model of a list. */
export interface Candidate {
  model: Model;
  price?: Price;
  rateLimit?: RateLimit;
  keyVariable?: string;
}

/** The interface does not say where a model is served, but providers' packages keep it in one of two ways. */
export function endpointOf(model: Model): string | undefined {
  const { baseURL, url } = Object(Object(model).config);
  try {
    const { origin, pathname } = new URL(baseURL ?? url({ path: "", modelId: model.modelId }));
    return origin + pathname.replace(/\/$/, "");
  } catch {
    return undefined;
  }
}

/** The name of a model's rate limit. Two servers share no quota, whatever they call their models. */
export function limitOf({ model, rateLimit }: Candidate): string {
  const endpoint = endpointOf(model);
  return rateLimit?.name ?? `${model.provider}:${model.modelId}${endpoint ? ` (${endpoint})` : ""}`;
}

/** From a place in a list on, the first model that has not asked to be left alone, or else the first to be back. */
export async function firstWilling(
  candidates: readonly Candidate[],
  from: number,
  site: CallSite,
  suits: (candidate: Candidate) => boolean,
): Promise<number> {
  let soonest = { place: from, heldMs: Infinity };
  for (const [place, candidate] of from + 1 < candidates.length ? candidates.entries() : []) {
    if (place < from || !suits(candidate)) continue;
    const heldMs = await site.heldOffMs(limitOf(candidate));
    if (heldMs === 0) return place;
    if (heldMs < soonest.heldMs) soonest = { place, heldMs };
  }
  return soonest.place;
}
