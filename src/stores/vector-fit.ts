import { KeelsonError } from "../core/error.ts";
import type { Space } from "../ports/memory.ts";

/** A search index's row. */
export interface IndexRow {
  n: number;
  model: string | null;
  /** Set once it has been given a vector. */
  dimensions: number | null;
}

/** Vectors of two models, or of two lengths, cannot be compared. */
export function assertFits(
  index: Space,
  row: IndexRow | undefined,
  model: string,
  dimensions: number,
): IndexRow {
  if (row?.model === model && (row.dimensions ?? dimensions) === dimensions) return row;
  const message =
    row?.model === model
      ? `The index "${index.name}" has vectors of ${row.dimensions} numbers, and its model now gives ${dimensions}. Clear it, and sync it again.`
      : `The index "${index.name}" has just been given another embedding model. Use one model for one index.`;
  throw new KeelsonError("index_mismatch", message);
}
