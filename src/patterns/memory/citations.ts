import { z } from "zod";
import { estimateTokens, KeelsonError, type SearchResult } from "../../index.ts";

/** A search result, with the id by which it is cited: `c1` for the best that was kept. */
export interface RetrievedChunk extends SearchResult {
  id: string;
}

/** All that an answerer sees of a chunk. Metadata may say who can read it, so it stays behind. */
export type ShownChunk = Pick<RetrievedChunk, "id" | "source" | "heading" | "text">;

export interface CitedAnswer {
  /** `null` if the chunks do not answer the question. */
  answer: string | null;
  citations: readonly { id: string; quote: string }[];
}

export const CITED_ANSWER = z.object({
  answer: z.string().trim().min(1).nullable(),
  citations: z.array(z.object({ id: z.string(), quote: z.string() })),
});

const MARK = /(?<=\[(?:c\d{1,9}, ?){0,20})c\d+(?=[,\]])/g;

export function shownOf({ id, source, heading, text }: RetrievedChunk): ShownChunk {
  return { id, source, heading, text };
}

/** Takes each result that fits, best first. A copy of a text that is already kept would only use up room. */
export function fitted(results: readonly SearchResult[], tokens: number): RetrievedChunk[] {
  const kept = new Map<string, RetrievedChunk>();
  let left = tokens;
  for (const result of results) {
    const chunk = { id: `c${kept.size + 1}`, ...result };
    const key = JSON.stringify([chunk.heading, chunk.text]);
    const cost = estimateTokens(JSON.stringify(shownOf(chunk)));
    if (cost > left || kept.has(key)) continue;
    kept.set(key, chunk);
    left -= cost;
  }
  if (kept.size > 0 || results.length === 0) return [...kept.values()];
  const message = `None of the chunks that were found fits in ${tokens} tokens. Raise tokens, or lower chunkSize.`;
  throw new KeelsonError("context_overflow", message);
}

/** A model copies words faithfully, but not line breaks or the shapes of quotation marks. */
function levelled(text: string): string {
  return text.normalize("NFC").replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/\s+/g, " ").trim();
}

/** What is wrong with the citations of an answer that was given these chunks. */
export function faultsOf({ answer, citations }: CitedAnswer, chunks: readonly ShownChunk[]): string[] {
  const texts = new Map(chunks.map(({ id, text }) => [id, levelled(text)]));
  const faults = citations.flatMap(({ id, quote }) => {
    const text = texts.get(id);
    if (text === undefined) return `No chunk that you were given has the id ${JSON.stringify(id)}.`;
    if (quote.trim() !== "" && text.includes(levelled(quote))) return [];
    return `${id} does not hold the words ${JSON.stringify(quote.slice(0, 200))}. Copy them exactly.`;
  });
  if (answer === null) return faults;
  if (citations.length === 0) faults.push("Cite a chunk, or give null for the answer.");
  // A document may have such marks of its own, and an answer may repeat those.
  const known = new Set([
    ...citations.map(({ id }) => id),
    ...chunks.flatMap(({ text }) => text.match(MARK) ?? []),
  ]);
  for (const id of new Set(answer.match(MARK)))
    if (!known.has(id)) faults.push(`The answer marks [${id}], which is not among its citations.`);
  return faults;
}
