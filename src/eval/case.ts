import type { DecimalMark } from "../documents/tables/numbers.ts";

/** One input to try, and what the scorers should know of it. */
export interface Case<Input = unknown, Expected = unknown> {
  /** Names it in the results. The default is its place in the list, as in `#3`. */
  id?: string;
  input: Input;
  expected?: Expected;
  /** Anything else that a scorer needs. For a case from a file, its whole row. */
  columns?: Readonly<Record<string, unknown>>;
  /** Where it begins in its file. */
  line?: number;
  /** Set when `expected` is a CSV cell, which is text even if it spells a number. */
  cell?: { decimal?: DecimalMark };
}
