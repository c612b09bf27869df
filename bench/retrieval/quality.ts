import type { EmbedFunction, Runtime } from "../../src/index.ts";
import type { Abstract, Question } from "./cranfield.ts";

const MODEL = "Xenova/all-MiniLM-L6-v2";
const DEPTH = 10;
const TARGETS = { lexical: 0.37, vector: undefined, fused: 0.41 } as const;

async function miniLm(): Promise<EmbedFunction> {
  const { pipeline } = await import("@huggingface/transformers").catch((cause) => {
    const remedy = "Run npm ci --ignore-scripts --prefix bench/retrieval, or ask for the part named lexical.";
    throw new Error(`The model's runtime cannot be loaded. ${remedy}`, { cause });
  });
  const extract = await pipeline("feature-extraction", MODEL, { dtype: "fp32" });
  return async (texts) => {
    const vectors: Float32Array[] = [];
    // One at a time, since a batch is padded to its longest text.
    for (const text of texts)
      vectors.push((await extract(text, { pooling: "mean", normalize: true })).data as Float32Array);
    return vectors;
  };
}

/** With binary relevance. */
function ndcg(ranked: readonly number[], relevant: readonly number[]): number {
  const gain = (ids: readonly number[]): number =>
    ids.slice(0, DEPTH).reduce((sum, id, at) => sum + Number(relevant.includes(id)) / Math.log2(at + 2), 0);
  return gain(ranked) / gain(relevant);
}

/** Prints nDCG@10 for each mode, with every setting left as it comes, and says whether the targets are met. */
export async function measureQuality(
  runtime: Runtime,
  { abstracts, questions }: { abstracts: Abstract[]; questions: Question[] },
  withModel: boolean,
): Promise<boolean> {
  const index = runtime.index("cranfield", { embedding: withModel ? await miniLm() : undefined });
  await index.sync(abstracts.map(({ id, title, text }) => ({ source: String(id), title, text })));
  console.log(`nDCG@${DEPTH} of ${questions.length} queries over ${abstracts.length} abstracts`);
  let met = true;
  for (const mode of withModel ? (["lexical", "vector", "fused"] as const) : (["lexical"] as const)) {
    let total = 0;
    for (const { text, relevant } of questions) {
      // An abstract ranks where its best chunk does.
      const chunks = await index.search(text, { mode, limit: 3 * DEPTH });
      total += ndcg([...new Set(chunks.map(({ source }) => Number(source)))], relevant);
    }
    const [score, target] = [total / questions.length, TARGETS[mode]];
    const verdict = target === undefined ? "" : `${score >= target ? "meets" : "MISSES"} ${target}`;
    console.log(`  ${mode.padEnd(8)}${score.toFixed(4)}  ${verdict}`);
    met &&= score >= (target ?? 0);
  }
  return met;
}
