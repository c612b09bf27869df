import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
  LanguageModelV3StreamResult,
  LanguageModelV3Usage,
} from "@ai-sdk/provider";
import type { Allowance, CallSite } from "../../executor/assignment.ts";
import type { Context } from "../../graph/context.ts";
import type { MeteredModel, Tokens } from "../../ports/model.ts";
import { sha256 } from "../../values/digest.ts";
import { Tariff, thinkingTokens } from "./afford.ts";
import { type Candidate, firstWilling, limitOf } from "./candidates.ts";
import { BYTES_PER_TOKEN, causesOf, tokensIn } from "./estimate.ts";
import { errorOf, troubleOf } from "./failures.ts";
import { priceOf, unpriced } from "./prices.ts";

/** What is reserved for a reply whose caller sets no limit. */
export const USUAL_OUTPUT_TOKENS = 4096;
/** A call is not worth making with less room for its reply than this. */
const MIN_OUTPUT_TOKENS = 256;

/** One call, from its reservation to its settlement. */
interface Call {
  options: LanguageModelV3CallOptions;
  /** Settles with what the provider reported, or with an estimate if it reported nothing. */
  finish(usage: LanguageModelV3Usage | undefined, replyTokens: number): Promise<void>;
  /** Settles a call that failed, and gives the error to throw. */
  fail(error: unknown, replyTokens: number, headers?: Record<string, string>): Promise<unknown>;
}

function adviceOn(input: number, output: number, wanted: number, thinking: number): string {
  const reply = output < wanted ? `at least ${output} for its reply` : `all of maxOutputTokens (${wanted})`;
  const thought = thinking > 0 ? `, ${thinking} for thinking` : "";
  return `Until it ends, a model call reserves its prompt (about ${input} tokens)${thought} and ${reply}. Lower maxOutputTokens, run fewer calls at once, or raise the budget.`;
}

function briefingOf({ prompt, tools = [] }: LanguageModelV3CallOptions): string {
  const instructions = prompt.filter(({ role }) => role === "system").map(({ content }) => content);
  return sha256(
    JSON.stringify([instructions, tools.map((tool) => [tool.name, Object(tool).description])]),
  ).slice(0, 12);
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
  const thinking = thinkingTokens(model, asked.providerOptions);
  const usd = await priceOf(model, price, { input, output: wanted + thinking });
  if (usd === undefined && context.remaining().usd !== Infinity) throw unpriced(model, "{ input, output }");

  const { requestsPerMinute = Infinity, tokensPerMinute = Infinity } = rateLimit;
  const limit = limitOf(candidate);
  await site.pace(
    limit,
    60_000 * Math.max(1 / requestsPerMinute, (input + wanted + thinking) / tokensPerMinute),
  );
  const tariff = await Tariff.at(input, thinking, (tokens) => priceOf(model, price, tokens));
  const output = Math.min(wanted, Math.max(MIN_OUTPUT_TOKENS, tariff.longestReply(site.allowance(), input)));
  const amounts = {
    tokens: input + output + thinking,
    usd: output === wanted ? usd : await priceOf(model, price, { input, output: output + thinking }),
    calls: 1,
  };
  const left = context.remaining();
  const settle = await site.reserve(
    amounts,
    { model: name, briefing: briefingOf(asked), causes },
    adviceOn(input, output, wanted, thinking),
  );
  const charge = async (tokens: Tokens, estimated: boolean): Promise<void> =>
    settle({
      ...tokens,
      usd: await priceOf(model, price, tokens),
      inputUsd: await priceOf(model, price, { ...tokens, output: 0 }),
      estimated: estimated || undefined,
    });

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
    fail: async (error, replyTokens, headers) => {
      const trouble = troubleOf(error, model, keyVariable, headers);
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
  { stream, response }: LanguageModelV3StreamResult,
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
    // If nothing came at all, the headers may show that it was no stream.
    throw await call.fail(error, replyTokens(), bytes === 0 ? response?.headers : undefined);
  } finally {
    // The reader gave up.
    if (!settled) await call.finish(undefined, replyTokens());
  }
}

const preparations = new WeakMap<MeteredModel, () => Promise<Allowance>>();

/** Settles which model of a list this one is, before a prompt is written for it, and says what it may spend. */
export async function prepare(model: MeteredModel, context: Context): Promise<Allowance> {
  return preparations.get(model)?.() ?? context.remaining();
}

/**
 * Wraps the model whose turn it is: each failed attempt of the task moves on to the next, past any that is
 * being left alone. It never retries, and what it throws is no error that the AI SDK would retry, so the
 * node's policy is the only one.
 */
export function meter(candidates: readonly Candidate[], site: CallSite): MeteredModel {
  let place = site.failures % candidates.length;
  let choosing: Promise<number> | undefined;
  const candidate = (): Candidate => candidates[place] as Candidate;
  // The two versions of the interface differ only in parts that pass through untouched.
  const model = (): LanguageModelV3 => candidate().model as LanguageModelV3;
  const choose = async (suits: (other: Candidate) => boolean): Promise<void> => {
    choosing ??= firstWilling(candidates, place, site, suits);
    place = await choosing;
  };
  const start = async (options: LanguageModelV3CallOptions): Promise<Call> => {
    // The prompt is already written, in the form of one version.
    await choose((other) => other.model.specificationVersion === model().specificationVersion);
    return begin(site, candidate(), Math.max(site.failures, place) + 1 < candidates.length, options);
  };
  const attempt = async <T>(call: Call, work: () => PromiseLike<T>): Promise<T> => {
    try {
      return await work();
    } catch (error) {
      throw await call.fail(error, 0);
    }
  };
  const metered: MeteredModel = {
    get specificationVersion() {
      return model().specificationVersion;
    },
    get provider() {
      return model().provider;
    },
    get modelId() {
      return model().modelId;
    },
    get supportedUrls() {
      return model().supportedUrls;
    },
    priceOf: (tokens) => priceOf(model(), candidate().price, tokens),
    doGenerate: async (options) => {
      const call = await start(options);
      const result = await attempt(call, () => model().doGenerate(call.options));
      await call.finish(result.usage, tokensIn(result.content));
      return result;
    },
    doStream: async (options) => {
      const call = await start(options);
      const result = await attempt(call, () => model().doStream(call.options));
      const parts = watched(result, call, site);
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
  preparations.set(metered, () => choose(() => true).then(() => site.allowance()));
  return metered;
}
