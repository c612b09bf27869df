/** The effect that holds a resource. */
export interface Holder {
  key: string;
  run: string;
  /** Its outcome is unknown, so only a person can free the resource. */
  unknown?: boolean;
}

/** State that runs share. */
export interface Ledger {
  /**
   * Takes a resource for an effect if it is free, and returns its holder. Asking again is harmless.
   * It returns nothing if the run's head is no longer `head`, so a withdrawn effect cannot take one.
   * A change that lists the key as settled frees the resource, and makes the runs that asked for it due.
   */
  acquire(resource: string, claimant: Holder, head: string): Promise<Holder | undefined>;
  holder(resource: string): Promise<Holder | undefined>;
  /** Books the next turn under a rate limit, and gives its time. The turn after comes `gapMs` later. */
  book(limit: string, gapMs: number): Promise<number>;
  /** Gives no turn under a rate limit before this time. */
  holdOff(limit: string, until: number): Promise<void>;
}
