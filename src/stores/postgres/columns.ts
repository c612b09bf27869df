import type { Parameter } from "./connections.ts";

export type Column<T> = [name: string, type: string, read: (item: T) => Parameter];

/** Items as a table `c` whose columns are arrays, so that a statement is the same for any number of them. */
export function tableOf<T>(
  columns: Column<T>[],
  first = 1,
): { from: string; of(items: readonly T[]): Parameter[] } {
  const arrays = columns.map(([, type], index) => `$${first + index}::${type}[]`).join(", ");
  return {
    from: `unnest(${arrays}) WITH ORDINALITY AS c(${columns.map(([name]) => name).join(", ")}, place)`,
    of: (items) => columns.map(([, , read]) => items.map(read) as Parameter),
  };
}

/** Milliseconds as a bigint column takes them. One run's absurd timer must not fail the batch that it is in. */
export function wholeMs(ms: number | undefined): number | undefined {
  return ms && Math.min(Math.ceil(ms), Number.MAX_SAFE_INTEGER);
}
