import { type CommitmentBar, type Gated, progressiveCommitment } from "keelson/patterns";
import type { Action } from "../action.ts";
import { type Item, isUrgent } from "../item.ts";

/** It starts at `observe`, which sends nothing. Run the `promote` of this same value to move it on. */
export default (parameters: { promoteAfter: CommitmentBar }, action: Action): Gated<Item, string> =>
  progressiveCommitment<Item, string>("commitment", {
    ...parameters,
    within: ({ text }) => !isUrgent(text),
    action,
  }).act;
