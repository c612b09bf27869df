import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3GenerateResult,
} from "@ai-sdk/provider";
import { KeelsonError, messageOf } from "../core/error.ts";
import type { Context } from "../graph/context.ts";
import type { Model } from "../ports/model.ts";
import { priceOf, type Tokens } from "./prices.ts";

/** Fewer bytes than a token usually takes, so that estimates err on the high side. */
const BYTES_PER_TOKEN = 3;
/** A call is not worth making with less room for its reply than this. */
const MIN_OUTPUT_TOKENS = 256;

type Request = Omit<LanguageModelV3CallOptions, "abortSignal"> & { maxOutputTokens: number };

function estimate(value: unknown): number {
  return Math.ceil(Buffer.byteLength(JSON.stringify(value)) / BYTES_PER_TOKEN);
}

/** A provider's error carries the whole request, which must not be journaled. */
function failureOf(error: unknown, model: Model): KeelsonError {
  const { statusCode, isRetryable } = Object(error);
  return new KeelsonError("model_unavailable", `The model ${model.modelId} failed: ${messageOf(error)}`, {
    details: { statusCode, retryable: isRetryable !== false },
  });
}

/** A provider that reports nothing, or zero, has still been used. */
function tokensOf({ usage, content }: LanguageModelV3GenerateResult, estimatedInput: number): Tokens {
  return {
    input: usage?.inputTokens?.total || estimatedInput,
    output: usage?.outputTokens?.total || estimate(content),
    cacheRead: usage?.inputTokens?.cacheRead,
    cacheWrite: usage?.inputTokens?.cacheWrite,
  };
}

/** Makes one call, with its tokens and price reserved before and settled after. It never retries. */
export async function callModel(
  model: Model,
  request: Request,
  context: Context,
): Promise<LanguageModelV3GenerateResult> {
  const input = estimate([request.prompt, request.tools]);
  const left = context.remaining();
  const output = Math.min(request.maxOutputTokens, Math.max(MIN_OUTPUT_TOKENS, left.tokens - input));
  const usd = await priceOf(model, { input, output });
  if (usd === undefined && left.usd !== Infinity) {
    throw new KeelsonError(
      "invalid_option",
      `The price of ${model.modelId} is not known, so a budget in usd cannot hold it. Limit tokens instead.`,
    );
  }
  const reservation = await context.reserve({ tokens: input + output, usd, calls: 1 });
  let result: LanguageModelV3GenerateResult;
  try {
    result = await (model as LanguageModelV3).doGenerate({
      ...request,
      maxOutputTokens: output,
      abortSignal: context.signal,
    });
  } catch (error) {
    // A request that the provider turned down was not billed. Any other may have been.
    if (Object(error).statusCode >= 400) reservation.settle({ tokens: 0, usd: 0 });
    throw failureOf(error, model);
  }
  const used = tokensOf(result, input);
  reservation.settle({ tokens: used.input + used.output, usd: await priceOf(model, used) });
  return result;
}
