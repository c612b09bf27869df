import type { Space } from "./memory.ts";

export type Scalar = string | number | boolean;

/** What a source may be filtered by. A list matches if any of its items does. */
export type Metadata = Readonly<Record<string, Scalar | readonly Scalar[]>>;

/** A piece of a source. Offsets count UTF-16 code units of the source's text. */
export interface Passage {
  text: string;
  start: number;
  end: number;
  /** Where it starts, from 1. In a PDF, lines count from the top of the page. */
  line: number;
  page?: number;
  paragraph?: number;
  /** The source's title and the headings that it stands under, joined by " > "; "" if there are none. */
  heading: string;
}

export interface ChunkToIndex extends Passage {
  /** Unique within its source. A chunk whose digest is there already keeps its vector, and only moves. */
  digest: string;
  /** What it is found by: folded and stemmed words of letters, digits and marks, with one space between them. */
  terms: string;
}

export interface SourceRecord {
  source: string;
  /** Set only while all chunks of this version, and no others, are stored. */
  version?: string;
  /** What of it could not be read. */
  note?: string;
}

export interface SourceToIndex extends SourceRecord {
  version: string;
  metadata: Metadata;
  chunks: ChunkToIndex[];
}

export interface WholeSource extends SourceToIndex {
  chunks: (ChunkToIndex & { vector?: Float32Array })[];
}

/** One value of a field must meet every part. Values of different types are never equal or ordered. */
export interface Condition {
  field: string;
  anyOf?: readonly Scalar[];
  gt?: string | number;
  gte?: string | number;
  lt?: string | number;
  lte?: string | number;
}

/** It applies before `limit` does. */
export interface Selection {
  sources?: readonly string[];
  conditions: readonly Condition[];
  limit: number;
}

/** Any one of the terms is enough. With `prefixes`, so is a term that begins with one. */
export interface Terms {
  terms: readonly string[];
  prefixes: boolean;
}

export interface RankedChunk extends Passage {
  /** The same for as long as the chunk is stored. */
  id: number;
  source: string;
  metadata: Metadata;
  /** Higher is better. */
  score: number;
}

export interface Counts {
  sources: number;
  chunks: number;
}

/**
 * Chunks of text, found by their terms or their vectors. No ranking depends on what another index holds. An index
 * that has never been written is empty. Writes need not be synced, and no call may keep the event loop for long.
 * No text holds a NUL, and a source's name is at most 1,024 bytes.
 */
export interface SearchStore {
  /** Every index that has been written, with its model. */
  indexes(): Promise<(Space & { model?: string })[]>;
  /** A source as it was put, with its vectors. Nothing if it has no version. */
  whole(index: Space, source: string): Promise<WholeSource | undefined>;
  /** All of its sources, or those of some names. */
  sources(index: Space, names?: readonly string[]): Promise<SourceRecord[]>;
  /** Replaces each source. One that is cut short, or that another writer replaces meanwhile, is left with no version. */
  put(index: Space, sources: readonly SourceToIndex[]): Promise<void>;
  remove(index: Space, sources: readonly string[]): Promise<void>;
  /** Removes the index itself, with its model. */
  clear(index: Space): Promise<void>;
  /** Best first, by BM25. */
  match(index: Space, terms: Terms, selection: Selection): Promise<RankedChunk[]>;
  /** How much it holds, or how much of that has one of some terms. */
  count(index: Space, terms?: Terms): Promise<Counts>;
  /** The text that stands for the model of its vectors. */
  model(index: Space): Promise<string | undefined>;
  /** If it is another model than before, every vector is dropped. */
  useModel(index: Space, model: string): Promise<void>;
  /** The first chunks with no vector whose ids are above `after`, in order of id. Ids are above 0, and never reused. */
  unembedded(
    index: Space,
    after: number,
    limit: number,
  ): Promise<{ id: number; heading: string; text: string }[]>;
  /**
   * Keeps vectors, but none for a chunk that is gone. Like `nearest`, it throws `index_mismatch` if the index has
   * another model, or vectors of another length.
   */
  embed(index: Space, model: string, vectors: readonly { id: number; vector: Float32Array }[]): Promise<void>;
  /** Best first, by cosine similarity. */
  nearest(index: Space, model: string, vector: Float32Array, selection: Selection): Promise<RankedChunk[]>;
}
