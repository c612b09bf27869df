import { KeelsonError } from "../../core/error.ts";
import type { Model, Price, Tokens } from "../../ports/model.ts";

/** `shape` is the price that the model needs, as it is written. */
export function unpriced({ modelId }: Model, shape: string): KeelsonError {
  const message = `The price of ${modelId} is not known, so a budget in usd cannot hold it. Give it as { model, price: ${shape} }, or limit tokens instead.`;
  return new KeelsonError("invalid_option", message);
}

/** What a call costs in dollars: at the price given, or else from the list that ships with the package. */
export async function priceOf(
  model: Model,
  price: Price | undefined,
  tokens: Tokens,
): Promise<number | undefined> {
  const { input, output, cacheRead = 0, cacheWrite = 0 } = tokens;
  if (price) {
    const cached =
      cacheRead * (price.cacheRead ?? price.input) + cacheWrite * (price.cacheWrite ?? price.input);
    return (Math.max(0, input - cacheRead - cacheWrite) * price.input + cached + output * price.output) / 1e6;
  }
  const { calcPrice } = await import("@pydantic/genai-prices");
  const usage = {
    input_tokens: input,
    output_tokens: output,
    cache_read_tokens: cacheRead,
    cache_write_tokens: cacheWrite,
  };
  try {
    return calcPrice(usage, model.modelId, { providerId: model.provider.split(".")[0] })?.total_price;
  } catch {
    // The list refuses counts that contradict each other, and some providers report such counts.
    return cacheRead + cacheWrite > 0 ? priceOf(model, price, { input, output }) : undefined;
  }
}
