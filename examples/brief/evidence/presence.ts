import type { Source } from "./corpus.ts";
import type { Matches } from "./matching.ts";
import type { Term } from "./query.ts";

/** A term with what the folder shows about it. */
export interface WeighedTerm extends Term {
  /** From about 0.5 for a word that is everywhere to 1.5 for a rare one; far less for a frame word. */
  readonly weight: number;
  /** Named in so many files that it is the folder's subject, and goes without saying in the others. */
  readonly pervasive: boolean;
  /** Whether the folder has it at all. */
  readonly occurs: boolean;
}

/** How one file meets a query. */
export interface FileMatches {
  readonly source: Source;
  readonly matches: Matches;
  /** For each term, the most telling place where the file has it; "once" is in the body, in one sentence. */
  readonly presence: readonly ("file name" | "opening" | "body" | "once" | "absent")[];
}
