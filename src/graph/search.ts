import type { Document } from "../documents/document.ts";
import type { Unread } from "../documents/folder.ts";
import type { EmbeddingModel, RerankingModel, SearchModel } from "../ports/model.ts";
import type { Condition, Counts, Metadata, Passage, Scalar } from "../ports/search.ts";

/** Gives one vector for each text. */
export type EmbedFunction = (
  texts: string[],
  call: { purpose: "document" | "query"; signal?: AbortSignal },
) => readonly ArrayLike<number>[] | PromiseLike<readonly ArrayLike<number>[]>;

/** Gives one score for each text. Higher is better. */
export type RerankFunction = (
  query: string,
  texts: string[],
  call: { signal?: AbortSignal },
) => ArrayLike<number> | PromiseLike<ArrayLike<number>>;

export interface IndexOptions {
  /** Adds retrieval by meaning. Without it, search is by words alone. */
  embedding?: EmbeddingModel | SearchModel<EmbeddingModel> | EmbedFunction;
  /** Puts the best results in a new order. */
  reranker?: RerankingModel | SearchModel<RerankingModel> | RerankFunction;
  /** The most characters in a chunk; 1,600 unless set. */
  chunkSize?: number;
  /** How many of those may repeat the end of the chunk before; none unless set. */
  chunkOverlap?: number;
}

/** A text to index. A `Document` from keelson/documents may be spread into it, for its headings and pages. */
export interface IndexDocument extends Partial<Document> {
  /** Names it within the index, and in results. */
  source: string;
  text: string;
  /** Searched with every chunk. */
  title?: string;
  metadata?: Metadata;
}

/** Documents, or every file that can be read under a folder, named by its path there. */
export type IndexContent =
  Iterable<IndexDocument> | AsyncIterable<IndexDocument> | { folder: string; metadata?: Metadata };

/** Sources by what became of them. */
export interface SyncReport {
  added: number;
  changed: number;
  unchanged: number;
  removed: number;
  /** Chunks that were sent to the embedding model. */
  embedded: number;
  /** Every file, folder or set of pages that is not searched. */
  unread: Unread[];
}

/** Every field must be a value, be one of a list, or lie in a range. */
export type MetadataFilter = Readonly<
  Record<string, Scalar | readonly Scalar[] | Omit<Condition, "field" | "anyOf">>
>;

export interface SearchOptions {
  /** 10 unless set, and at most 4,000. */
  limit?: number;
  where?: MetadataFilter;
  /** Only these sources. */
  sources?: readonly string[];
  /** `fused` if the index has an embedding model, and otherwise `lexical`. */
  mode?: "lexical" | "vector" | "fused";
  /** Each word also matches the longer words that begin with it. */
  prefixes?: boolean;
  signal?: AbortSignal;
}

export interface SearchResult extends Passage {
  source: string;
  metadata: Metadata;
  /** Higher is better: BM25, cosine similarity, the fused score, or the reranker's. */
  score: number;
}

/** One tenant's searchable text. */
export interface SearchIndex {
  /** Makes the index hold this content and no other, redoing only what changed. After a failure, call it again. */
  sync(content: IndexContent, options?: { signal?: AbortSignal }): Promise<SyncReport>;
  /** As `sync`, but it leaves other sources alone. */
  add(content: IndexContent, options?: { signal?: AbortSignal }): Promise<SyncReport>;
  remove(sources: readonly string[]): Promise<void>;
  clear(): Promise<void>;
  /** The best chunks first. A query is only text: nothing in it is an operator. */
  search(query: string, options?: SearchOptions): Promise<SearchResult[]>;
  /** How much it holds, or how much of that has any word of a query. */
  count(query?: string): Promise<Counts>;
}
