/** One tenant's part of memory, by name. The tenant is "" for runs that have none. */
export interface Space {
  tenant: string;
  name: string;
}

/** Keelson's own records. Workflows and `runtime.memory` must name a space, so none of them can reach it. */
export const OWN_SPACE: Space = { tenant: "", name: "" };

/** An encoded value. From `expiresAt` on, the store treats it as absent, and removes it in time. */
export interface Kept {
  text: string;
  expiresAt?: number;
}

/** The run that makes a change. */
export interface Writer {
  run: string;
  /** Names the change, across all tenants. One with a name that has been seen is not made again. */
  deed?: string;
}

/** How long a deed is known if its run is not in the same database. Others are known until their run ends. */
export const DEED_KEPT_MS = 7 * 86_400_000;

/** Values that runs share. Keys are at most 1,024 bytes, hold no NUL, and are ordered by their UTF-8. */
export interface MemoryStore {
  get(space: Space, key: string): Promise<Kept | undefined>;
  /** In order, the first entries whose keys start with `prefix` and come after `after`. */
  list(
    space: Space,
    range: { prefix: string; after: string; limit: number },
  ): Promise<(Kept & { key: string })[]>;
  /**
   * Calls `next` while the key is locked, whether or not it is present, and keeps what it gives; nothing removes the
   * key. It resolves with the new text or, for a deed that has been seen, with the text that the deed left, and then
   * `next` is not called. If `next` throws, nothing changes.
   *
   * It throws `cancelled` if the writer's run has ended. The change is synced, unless that run is in this database,
   * whose log then orders it before the run's next commit. Each change also removes a few expired entries and
   * deeds, so that they never pile up.
   */
  change(
    space: Space,
    key: string,
    next: (present: Kept | undefined) => Kept | undefined,
    writer?: Writer,
  ): Promise<string | undefined>;
}
