import type { Model } from "../ports/model.ts";

export interface Tokens {
  /** All of the prompt, cached or not. */
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** What a call costs in dollars, from the price list that ships with the package; nothing if unknown. */
export async function priceOf(model: Model, tokens: Tokens): Promise<number | undefined> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  const usage = {
    input_tokens: tokens.input,
    output_tokens: tokens.output,
    cache_read_tokens: tokens.cacheRead,
    cache_write_tokens: tokens.cacheWrite,
  };
  try {
    return calcPrice(usage, model.modelId, { providerId: model.provider.split(".")[0] })?.total_price;
  } catch {
    // The list refuses counts that contradict each other, and some providers report such counts.
    return tokens.cacheRead || tokens.cacheWrite
      ? priceOf(model, { input: tokens.input, output: tokens.output })
      : undefined;
  }
}
