import type { Duration } from "./settings.ts";

export interface MemoryEntry<Value = unknown> {
  key: string;
  value: Value;
  /** Milliseconds since 1970. */
  expiresAt?: number;
}

export interface MemoryPage<Value = unknown> {
  /** In the order of their keys' UTF-8. */
  entries: MemoryEntry<Value>[];
  /** Set if there are more: pass it as `after`. */
  next?: string;
}

export interface MemoryRange {
  prefix?: string;
  /** Only keys that come after this one. */
  after?: string;
  /** 100 unless set, and at most 1,000. */
  limit?: number;
}

export interface MemoryExpiry {
  /** How long from now the value lasts. */
  expires?: Duration;
}

/** Values that one tenant's runs share, by key. Each read gives a copy. To store `undefined` is to delete. */
export interface Memory<Value = unknown> {
  get(key: string): Promise<Value | undefined>;
  /** Replaces the value and its expiry. The last writer wins. */
  put(key: string, value: Value, options?: MemoryExpiry): Promise<void>;
  /** Says whether there was a value. */
  delete(key: string): Promise<boolean>;
  /**
   * Replaces the value by a quick, synchronous function of it, with no other writer in between, and gives the new
   * value. The expiry stays unless one is given. In a node it is made once: a later attempt gets the first result,
   * and `change` is not called, so whatever the node must know belongs in the value.
   */
  update<Next extends Value | undefined>(
    key: string,
    change: (present: Value | undefined) => Next,
    options?: MemoryExpiry,
  ): Promise<Next>;
  list(range?: MemoryRange): Promise<MemoryPage<Value>>;
}

export interface TenantOption {
  /** Without one, it is what runs with no tenant share. */
  tenant?: string;
}
