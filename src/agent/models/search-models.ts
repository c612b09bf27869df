import type { EmbeddingModelV3, RerankingModelV3, SharedV3ProviderOptions } from "@ai-sdk/provider";
import type { SearchSite } from "../../executor/assignment.ts";
import type { EmbeddingModel, Model, RerankingModel, SearchModel } from "../../ports/model.ts";
import type { SearchModels } from "../../retrieval/relevance.ts";
import { limitOf } from "./candidates.ts";
import { tokensIn } from "./estimate.ts";
import { errorOf, troubleOf } from "./failures.ts";
import { priceOf, unpriced } from "./prices.ts";

/** Indexing makes many calls in one attempt, so a passing failure must not use up the node's retries. */
const TRIES = 4;
const FIRST_DELAY_MS = 500;
/** A longer wait is left to the node's retry policy, whose timer is durable. */
const MAX_DELAY_MS = 30_000;

/** One call, paced, reserved and settled. `work` gives its result, and the tokens that the provider counted. */
async function call<Result>(
  site: SearchSite,
  setting: SearchModel<EmbeddingModel | RerankingModel>,
  { cause, input, signal }: { cause: string; input: number; signal?: AbortSignal },
  work: () => Promise<[Result, number?]>,
): Promise<Result> {
  const { rateLimit = {} } = setting;
  const { requestsPerMinute = Infinity, tokensPerMinute = Infinity } = rateLimit;
  // Of a model, what follows reads only its names and its address.
  const model = setting.model as unknown as Model;
  const price = setting.price && { ...setting.price, output: 0 };
  const cost = (tokens: number): Promise<number | undefined> =>
    priceOf(model, price, { input: tokens, output: 0 });
  const limit = limitOf({ model, rateLimit });
  const usd = await cost(input);
  if (usd === undefined && site.allowance().usd !== Infinity) throw unpriced(model, "{ input }");
  for (let tries = 1; ; tries++) {
    signal?.throwIfAborted();
    await site.pace(limit, 60_000 * Math.max(1 / requestsPerMinute, input / tokensPerMinute));
    const settle = await site.reserve(
      { tokens: input, usd, calls: 1 },
      { model: `${model.provider}:${model.modelId}`, causes: { [cause]: [input, 0] } },
    );
    const charge = async (tokens: number, estimated: boolean): Promise<void> =>
      settle({ input: tokens, output: 0, usd: await cost(tokens), estimated: estimated || undefined });
    try {
      const [result, counted] = await work();
      await charge(counted || input, !counted);
      return result;
    } catch (error) {
      const trouble = troubleOf(error, model);
      await charge(trouble.unbilled ? 0 : input, !trouble.unbilled);
      signal?.throwIfAborted();
      const delayMs = trouble.retryAfterMs ?? FIRST_DELAY_MS * 2 ** (tries - 1);
      const again = trouble.retryable && tries < TRIES && delayMs <= MAX_DELAY_MS;
      if (again || trouble.retryAfterMs) await site.holdOff(limit, delayMs);
      if (!again) throw errorOf(trouble, false);
    }
  }
}

function tokensOf(texts: readonly string[]): number {
  return texts.reduce((total, text) => total + tokensIn(text), 0);
}

/** Calls embedding and reranking models. The two versions of their interfaces do not differ in what is used here. */
export function searchModels(site: SearchSite): SearchModels {
  return {
    embed: async (setting, texts, signal) => {
      const model = setting.model as EmbeddingModelV3;
      const providerOptions = setting.providerOptions as SharedV3ProviderOptions;
      const most = (await model.maxEmbeddingsPerCall) || texts.length;
      const vectors: number[][] = [];
      for (let from = 0; from < texts.length; from += most) {
        const values = texts.slice(from, from + most);
        const terms = { cause: "embedded text", input: tokensOf(values), signal };
        const some = await call(site, setting, terms, async () => {
          const { embeddings, usage } = await model.doEmbed({ values, providerOptions, abortSignal: signal });
          return [embeddings, usage?.tokens];
        });
        vectors.push(...some);
      }
      return vectors;
    },
    rerank: (setting, query, values, signal) => {
      const input = tokensOf(values) + values.length * tokensIn(query);
      return call(site, setting, { cause: "reranked text", input, signal }, async () => {
        const { ranking } = await (setting.model as RerankingModelV3).doRerank({
          query,
          documents: { type: "text", values },
          topN: values.length,
          providerOptions: setting.providerOptions as SharedV3ProviderOptions,
          abortSignal: signal,
        });
        const scores = new Map(ranking.map(({ index, relevanceScore }) => [index, relevanceScore]));
        // What a provider leaves out, it thought the least of.
        const least = Math.min(0, ...scores.values()) - 1;
        return [values.map((_, index) => scores.get(index) ?? least)];
      });
    },
  };
}
