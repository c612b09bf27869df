/** A change to memory adds at most one entry and one deed, so removing more than one of each keeps up. */
export const SWEPT = 8;
/** How often a deed is asked whether its run has ended. */
export const REVIEW_MS = 60_000;
