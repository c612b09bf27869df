import type { LanguageModelV3 } from "@ai-sdk/provider";

/** A language model from any AI SDK provider package, version 6 or later. */
export interface Model {
  readonly specificationVersion: "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

/** Dollars for a million tokens. Cached tokens cost as input unless set. */
export interface Price {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** Calls are spaced evenly to stay under it, by every run and process that shares the database. */
export interface RateLimit {
  requestsPerMinute?: number;
  tokensPerMinute?: number;
  /** Models with one name share one limit. The default is the provider and the model's id. */
  name?: string;
}

/** A model, or a spec such as `openai:gpt-5`, with what Keelson cannot know of it. */
export type ModelSetting = Model | string | { model: Model | string; price?: Price; rateLimit?: RateLimit };

/** One model, or several: after a failed attempt, the next in the list is tried. */
export type ModelChoice = ModelSetting | readonly ModelSetting[];

export interface Tokens {
  /** All of the prompt, cached or not. */
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
  /** Part of `output`. */
  reasoning?: number;
}

/** A model whose every call is paced, reserved and settled. The AI SDK's functions take it as it is. */
export type MeteredModel = LanguageModelV3 & {
  /** What a call would cost in dollars, if its price is known. */
  priceOf(tokens: Tokens): Promise<number | undefined>;
};

/** What is journaled with a model call's reservation. */
export type CallPlan = {
  model: string;
  /** Another program makes the calls, and may never say what they used. */
  outside?: true;
  /** A short digest of its instructions and its tools' names and descriptions, by which a replay sees them change. */
  briefing?: string;
  /** For each cause, the estimated tokens that are sent for the first time, and those sent again. */
  causes: Record<string, [first: number, again: number]>;
};

/** What is journaled once the call has ended. */
export type CallUse = Pick<Tokens, keyof Tokens> & {
  usd?: number;
  /** The part of `usd` that the input cost. */
  inputUsd?: number;
  estimated?: true;
};

/** An embedding model from any AI SDK provider package, version 6 or later. */
export interface EmbeddingModel extends Pick<Model, "specificationVersion" | "provider" | "modelId"> {
  readonly maxEmbeddingsPerCall: PromiseLike<number | undefined> | number | undefined;
  doEmbed(options: never): PromiseLike<unknown>;
}

/** A reranking model from any AI SDK provider package, version 6 or later. */
export interface RerankingModel extends Pick<Model, "specificationVersion" | "provider" | "modelId"> {
  doRerank(options: never): PromiseLike<unknown>;
}

/** An embedding or reranking model, with what Keelson cannot know of it. */
export interface SearchModel<Kind> {
  model: Kind;
  /** Dollars for a million tokens. */
  price?: Pick<Price, "input">;
  rateLimit?: RateLimit;
  providerOptions?: Readonly<Record<string, Readonly<Record<string, unknown>>>>;
}
