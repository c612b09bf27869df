import type { Store } from "../../ports/store.ts";

const HASH = /(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])/g;
/** What comes before the hash of a blob that may name others: a value, or a chunk of a list. */
const LEADS = ['"blob":"', '"list@","v":"', '"earlier":"'];
const FETCHED_AT_ONCE = 16;

/**
 * Finds the blobs that stored texts lead to. It knows nothing of events, and takes all that looks like a hash for one,
 * so a new kind of reference can only keep too much.
 */
export class Mentions {
  readonly #found: (hash: string) => void;
  readonly #followed = new Set<string>();
  readonly #unread: string[] = [];

  constructor(found: (hash: string) => void) {
    this.#found = found;
  }

  read(text: string): void {
    for (const { 0: match, index } of text.matchAll(HASH)) {
      // A match would keep all of its text alive.
      const hash = Buffer.from(match, "hex").toString("hex");
      this.#found(hash);
      if (this.#followed.has(hash) || !LEADS.some((lead) => text.endsWith(lead, index))) continue;
      this.#followed.add(hash);
      this.#unread.push(hash);
    }
  }

  /** Reads on into the values that have been met. */
  async follow(store: Store, signal?: AbortSignal): Promise<void> {
    while (this.#unread.length > 0) {
      signal?.throwIfAborted();
      for (const bytes of await Promise.all(
        this.#unread.splice(-FETCHED_AT_ONCE).map((hash) => store.blob(hash)),
      ))
        if (bytes) this.read(Buffer.from(bytes).toString("latin1"));
    }
  }
}
