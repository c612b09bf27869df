import { KeelsonError } from "../core/error.ts";
import type { EmbedFunction, IndexOptions, RerankFunction } from "../graph/search.ts";
import type { Settings } from "../graph/settings.ts";
import type { EmbeddingModel, RerankingModel, SearchModel } from "../ports/model.ts";
import { digestOf } from "../values/digest.ts";

const MAX_DIMENSIONS = 8192;
const PROBE = "A keelson is a beam that runs along the inside of a hull, 12 metres from bow to stern.";
/** One model on two machines differs in its last digits, and no more. */
const SAME_MODEL = 0.999;

/** Makes the calls to AI SDK models. */
export interface SearchModels {
  embed(model: SearchModel<EmbeddingModel>, texts: string[], signal?: AbortSignal): Promise<number[][]>;
  /** One score for each text. */
  rerank(
    model: SearchModel<RerankingModel>,
    query: string,
    texts: string[],
    signal?: AbortSignal,
  ): Promise<number[]>;
}

export interface Embedder {
  embed(texts: string[], call: Parameters<EmbedFunction>[1]): Promise<Float32Array[]>;
  /** The text that stands for its model: `stored`, if that is the same model. */
  identity(stored: string | undefined, signal?: AbortSignal): Promise<string>;
}

function settingOf<Kind>(
  given: unknown,
  what: string,
  method: string,
  settings: Settings,
): SearchModel<Kind> {
  const isSetting = typeof given === "object" && given !== null && !("specificationVersion" in given);
  const setting = (isSetting ? given : { model: given }) as SearchModel<Kind>;
  settings.only(setting, ["model", "price", "rateLimit", "providerOptions"], `the settings of ${what}`);
  const { price, rateLimit = {} } = setting;
  const model = Object(setting.model);
  if (!["v3", "v4"].includes(model.specificationVersion) || typeof model[method] !== "function")
    settings.refuse(
      `${what} must be a function, or a V3 or V4 model with ${method}, from AI SDK 6 or later.`,
    );
  if (price && !(price.input >= 0)) settings.refuse("a price needs input, in dollars for a million tokens.");
  settings.rateLimit(rateLimit);
  return setting;
}

function faulty(problem: string): never {
  throw new KeelsonError("invalid_output", problem);
}

function vectorsOf(given: readonly ArrayLike<number>[], count: number): Float32Array[] {
  if (!Array.isArray(given) || given.length !== count)
    faulty(`The embedding model must give one vector for each of ${count} texts, and gave ${given?.length}.`);
  const vectors = given.map((vector) => Float32Array.from(vector ?? []));
  for (const vector of vectors) {
    const { length } = vector;
    if (
      length === 0 ||
      length > MAX_DIMENSIONS ||
      length !== vectors[0]?.length ||
      !vector.every(Number.isFinite)
    )
      faulty(
        `The embedding model must give vectors of one length, of 1 to ${MAX_DIMENSIONS} finite numbers.`,
      );
  }
  return vectors;
}

function isAlike(a: number[], b: unknown): boolean {
  if (!Array.isArray(b) || a.length !== b.length) return false;
  const dot = (x: number[], y: number[]): number => x.reduce((sum, each, at) => sum + each * (y[at] ?? 0), 0);
  const norms = Math.sqrt(dot(a, a) * dot(b, b));
  return norms === 0 ? dot(a, a) === dot(b, b) : dot(a, b) / norms >= SAME_MODEL;
}

const probes = new WeakMap<EmbedFunction, number[]>();

export function embedderOf(
  given: NonNullable<IndexOptions["embedding"]>,
  models: SearchModels,
  settings: Settings,
): Embedder {
  if (typeof given !== "function") {
    const setting = settingOf<EmbeddingModel>(given, "embedding", "doEmbed", settings);
    const { model, providerOptions = {} } = setting;
    return {
      embed: async (texts, { signal }) => vectorsOf(await models.embed(setting, texts, signal), texts.length),
      identity: async () => JSON.stringify(`${model.provider}:${model.modelId} ${digestOf(providerOptions)}`),
    };
  }
  const embed: Embedder["embed"] = async (texts, call) => vectorsOf(await given(texts, call), texts.length);
  return {
    embed,
    // A function has no name to go by, so it is known by what it makes of one sentence.
    identity: async (stored, signal) => {
      const probe = probes.get(given) ?? [
        ...((await embed([PROBE], { purpose: "document", signal }))[0] ?? []),
      ];
      probes.set(given, probe);
      return stored !== undefined && isAlike(probe, JSON.parse(stored)) ? stored : JSON.stringify(probe);
    },
  };
}

export function rerankerOf(
  given: NonNullable<IndexOptions["reranker"]>,
  models: SearchModels,
  settings: Settings,
): (...call: Parameters<RerankFunction>) => Promise<number[]> {
  const setting =
    typeof given === "function" ? given : settingOf<RerankingModel>(given, "reranker", "doRerank", settings);
  return async (query, texts, call) => {
    const scores = Array.from(
      (await (typeof setting === "function"
        ? setting(query, texts, call)
        : models.rerank(setting, query, texts, call.signal))) ?? [],
    );
    if (scores.length === texts.length && scores.every(Number.isFinite)) return scores;
    return faulty(`The reranker must give one finite score for each of ${texts.length} texts.`);
  };
}

/** What a model is shown of a chunk. */
export function shownOf({ heading, text }: { heading: string; text: string }): string {
  return heading ? `${heading}\n\n${text}` : text;
}
