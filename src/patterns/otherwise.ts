import { type Duration, KeelsonError, type Settings } from "../index.ts";

/** What a pattern does when it stops without having earned its result. */
export interface OtherwiseOptions {
  /** `end` (the default) ends `exhausted`. `review` asks a person. `return` gives what there is, labelled so. */
  otherwise?: "end" | "review" | "return";
  /** Who is asked, and for how long. A denial or an expiry ends the run `denied`. */
  review?: { role?: string; expires?: Duration };
}

type Otherwise = NonNullable<OtherwiseOptions["otherwise"]>;

export function otherwiseOf(settings: Settings, options: OtherwiseOptions, usual: Otherwise): Otherwise {
  const { otherwise = usual, review } = options;
  if (!["end", "review", "return"].includes(otherwise))
    settings.refuse('otherwise must be "end", "review" or "return".');
  if (review !== undefined) {
    if (otherwise !== "review") settings.refuse('review needs otherwise: "review".');
    settings.only(review, ["role", "expires"], "the review's settings");
  }
  return otherwise;
}

/** Ends the run `exhausted`. `last` is the work so far, as it is for a loop that runs out. */
export function giveUp(message: string, last: unknown): never {
  throw new KeelsonError("repairs_exhausted", message, { details: { last } });
}
