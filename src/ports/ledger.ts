/** The effect that holds a resource. */
export interface Holder {
  key: string;
  run: string;
  /** Its outcome is unknown, so only a person can free the resource. */
  unknown?: boolean;
}

/** One version of a small text that processes share, such as a role's notes or a source's cursor. */
export interface Page {
  version: number;
  text: string;
}

export interface PageTerms {
  /** A page with a key that its book has seen counts as written, and changes nothing. */
  key?: string;
  /** How many of the latest versions to keep. */
  keep: number;
  sync: boolean;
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
  /** The latest page of a book, or the latest up to a version. */
  page(book: string, version?: number): Promise<Page | undefined>;
  /** Adds a page if it is the next version, and says whether it was. */
  turnPage(book: string, page: Page, terms: PageTerms): Promise<boolean>;
  /** Books the next turn under a rate limit, and gives its time. The turn after comes `gapMs` later. */
  book(limit: string, gapMs: number): Promise<number>;
  /** Gives no turn under a rate limit before this time. */
  holdOff(limit: string, until: number): Promise<void>;
}
