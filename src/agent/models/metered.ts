import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
  LanguageModelV3Usage,
} from "@ai-sdk/provider";
import { KeelsonError } from "../../core/error.ts";
import type { CallSite } from "../../executor/assignment.ts";
import type { MeteredModel, Model, Price, RateLimit, Tokens } from "../../ports/model.ts";
import { BYTES_PER_TOKEN, causesOf, tokensIn } from "./estimate.ts";
import { errorOf, troubleOf } from "./failures.ts";
import { priceOf } from "./prices.ts";

/** What is reserved for a reply whose caller sets no limit. */
export const USUAL_OUTPUT_TOKENS = 4096;
/** A call is not worth making with less room for its reply than this. */
const MIN_OUTPUT_TOKENS = 256;

export interface Candidate {
  model: Model;
  price?: Price;
  rateLimit?: RateLimit;
  keyVariable?: string;
}

/** One call, from its reservation to its settlement. */
interface Call {
  options: LanguageModelV3CallOptions;
  /** Settles with what the provider reported, or with an estimate if it reported nothing. */
  finish(usage: LanguageModelV3Usage | undefined, replyTokens: number): Promise<void>;
  /** Settles a call that failed, and gives the error to throw. */
  fail(error: unknown, replyTokens: number): Promise<unknown>;
}

async function begin(
  site: CallSite,
  candidate: Candidate,
  hasFallback: boolean,
  asked: LanguageModelV3CallOptions,
): Promise<Call> {
  const { model, price, rateLimit = {}, keyVariable } = candidate;
  const { context } = site;
  const name = `${model.provider}:${model.modelId}`;
  const causes = causesOf(asked);
  const input = Object.values(causes).reduce((total, [first, again]) => total + first + again, 0);
  const wanted = asked.maxOutputTokens ?? USUAL_OUTPUT_TOKENS;
  const usd = await priceOf(model, price, { input, output: wanted });
  if (usd === undefined && context.remaining().usd !== Infinity) {
    const message = `The price of ${model.modelId} is not known, so a budget in usd cannot hold it. Give it as { model, price: { input, output } }, or limit tokens instead.`;
    throw new KeelsonError("invalid_option", message);
  }

  const { requestsPerMinute = Infinity, tokensPerMinute = Infinity, name: limit = name } = rateLimit;
  await site.pace(limit, 60_000 * Math.max(1 / requestsPerMinute, (input + wanted) / tokensPerMinute));
  const left = context.remaining();
  const output = Math.min(wanted, Math.max(MIN_OUTPUT_TOKENS, left.tokens - input));
  const amounts = {
    tokens: input + output,
    usd: output === wanted ? usd : await priceOf(model, price, { input, output }),
    calls: 1,
  };
  const settle = await site.reserve(amounts, { model: name, causes });
  const charge = async (tokens: Tokens, estimated: boolean): Promise<void> =>
    settle({ ...tokens, usd: await priceOf(model, price, tokens), estimated: estimated || undefined });

  const limited = left.tokens !== Infinity || left.usd !== Infinity;
  const abortSignal = asked.abortSignal
    ? AbortSignal.any([asked.abortSignal, context.signal])
    : context.signal;
  return {
    options: { ...asked, abortSignal, maxOutputTokens: limited ? output : asked.maxOutputTokens },
    // Providers count cached tokens inside or beside the rest; their packages all give the whole in `total`.
    finish: (usage, replyTokens) => {
      const { total, cacheRead, cacheWrite } = usage?.inputTokens ?? {};
      const { total: written, reasoning } = usage?.outputTokens ?? {};
      return charge(
        {
          input: total || input,
          output: total ? (written ?? replyTokens) : replyTokens,
          cacheRead,
          cacheWrite,
          reasoning,
        },
        !total,
      );
    },
    fail: async (error, replyTokens) => {
      const trouble = troubleOf(error, model, keyVariable);
      await charge(
        trouble.unbilled ? { input: 0, output: 0 } : { input, output: replyTokens },
        !trouble.unbilled,
      );
      if (trouble.retryAfterMs) await site.holdOff(limit, trouble.retryAfterMs);
      return abortSignal.aborted ? abortSignal.reason : errorOf(trouble, hasFallback);
    },
  };
}

/** A provider's package closes a stream that was cut with a finish whose reason the provider never gave. */
function isCutOff({ unified, raw }: LanguageModelV3FinishReason): boolean {
  return unified === "error" || (unified === "other" && !raw);
}

async function* watched(
  stream: ReadableStream<LanguageModelV3StreamPart>,
  call: Call,
  site: CallSite,
): AsyncGenerator<LanguageModelV3StreamPart> {
  let bytes = 0;
  let settled = false;
  const replyTokens = (): number => Math.ceil(bytes / BYTES_PER_TOKEN);
  try {
    for await (const part of stream) {
      if (part.type === "error") throw part.error;
      if (part.type === "finish") {
        if (isCutOff(part.finishReason)) break;
        await call.finish(part.usage, replyTokens());
        settled = true;
      }
      // Keep-alives and empty deltas are no sign that the model is getting anywhere.
      const text =
        "delta" in part ? part.delta : part.type === "tool-call" || part.type === "file" ? part.type : "";
      if (text) site.context.progress();
      bytes += Buffer.byteLength(text);
      yield part;
    }
    if (!settled) throw new Error("Its stream stopped with no finish reason.");
  } catch (error) {
    settled = true;
    throw await call.fail(error, replyTokens());
  } finally {
    // The reader gave up.
    if (!settled) await call.finish(undefined, replyTokens());
  }
}

/**
 * Wraps the model whose turn it is: each failed attempt of the task moves on to the next. It never retries,
 * and what it throws is no error that the AI SDK would retry, so the node's policy is the only one.
 */
export function meter(candidates: readonly Candidate[], site: CallSite): MeteredModel {
  const candidate = candidates[site.failures % candidates.length] as Candidate;
  const hasFallback = site.failures + 1 < candidates.length;
  // The two versions of the interface differ only in parts that pass through untouched.
  const model = candidate.model as LanguageModelV3;
  const attempt = async <T>(call: Call, work: () => PromiseLike<T>): Promise<T> => {
    try {
      return await work();
    } catch (error) {
      throw await call.fail(error, 0);
    }
  };
  return {
    specificationVersion: model.specificationVersion,
    provider: model.provider,
    modelId: model.modelId,
    get supportedUrls() {
      return model.supportedUrls;
    },
    priceOf: (tokens) => priceOf(model, candidate.price, tokens),
    doGenerate: async (options) => {
      const call = await begin(site, candidate, hasFallback, options);
      const result = await attempt(call, () => model.doGenerate(call.options));
      await call.finish(result.usage, tokensIn(result.content));
      return result;
    },
    doStream: async (options) => {
      const call = await begin(site, candidate, hasFallback, options);
      const result = await attempt(call, () => model.doStream(call.options));
      const parts = watched(result.stream, call, site);
      const stream = new ReadableStream<LanguageModelV3StreamPart>({
        pull: async (controller) => {
          const next = await parts.next();
          if (next.done) controller.close();
          else controller.enqueue(next.value);
        },
        cancel: async () => void (await parts.return(undefined)),
      });
      return { ...result, stream };
    },
  };
}
