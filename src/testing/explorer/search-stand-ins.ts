import type { SearchModels } from "../../retrieval/relevance.ts";
import { queryTerms } from "../../retrieval/terms.ts";
import { sha256 } from "../../values/digest.ts";

function vectorOf(text: string): number[] {
  const vector = new Array<number>(256).fill(0);
  for (const term of queryTerms(text)) vector[Number.parseInt(sha256(term).slice(0, 2), 16)] = 1;
  return vector;
}

/** In place of embedding and reranking models: texts that share words are near, and the order stays as it is. */
export const SEARCH_STAND_INS: SearchModels = {
  embed: async (_, texts) => texts.map(vectorOf),
  rerank: async (_, __, texts) => texts.map((_, place) => -place),
};
