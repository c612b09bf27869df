import { KeelsonError } from "../core/error.ts";
import type { Memory, MemoryExpiry, MemoryPage, MemoryRange } from "../graph/memory.ts";
import { Settings } from "../graph/settings.ts";
import { storedName } from "../graph/stored-name.ts";
import type { Kept, MemoryStore, Space, Writer } from "../ports/memory.ts";
import { decode } from "../values/decode.ts";
import { sha256 } from "../values/digest.ts";
import { encode } from "../values/encode.ts";
import type { Secrets } from "../values/secrets.ts";

const MAX_KEY_BYTES = 1024;
const MAX_VALUE_BYTES = 2 ** 20;
const MAX_PAGE = 1000;

/** Names the changes of one attempt, so that every attempt at a node gives the same change the same name. */
export class Deeds {
  readonly #run: string;
  readonly #node: string;
  readonly #assertLive: () => void;
  /** Counted by key, so that the order in which concurrent changes to other keys come does not matter. */
  readonly #updates = new Map<string, number>();
  readonly #overwritten = new Set<string>();

  constructor(run: string, node: string, assertLive: () => void) {
    this.#run = run;
    this.#node = node;
    this.#assertLive = assertLive;
  }

  next(space: string, key: string, overwrites: boolean): Writer {
    this.#assertLive();
    const place = `${space}\0${key}`;
    if (overwrites) this.#overwritten.add(place);
    // Every attempt overwrites anew, and so wipes out the updates that followed in the attempt before.
    if (this.#overwritten.has(place)) return { run: this.#run };
    const count = (this.#updates.get(place) ?? 0) + 1;
    this.#updates.set(place, count);
    return { run: this.#run, deed: sha256(`${this.#node}\0${place}\0${count}`).slice(0, 32) };
  }
}

export interface MemoryMeans {
  store: MemoryStore;
  secrets: Secrets;
  now(): number;
  tenant?: string;
  /** Set inside a node. */
  deeds?: Deeds;
}

function decoded<Value>(text: string | undefined): Value {
  return (text === undefined ? undefined : decode(JSON.parse(text))) as Value;
}

/** One space of memory: it checks what it is given, and turns values into text and back. */
export class MemorySpace<Value> implements Memory<Value> {
  readonly #space: Space;
  readonly #means: MemoryMeans;
  readonly #settings: Settings;

  constructor(name: string, means: MemoryMeans) {
    const { tenant = "", secrets } = means;
    this.#space = {
      tenant,
      name: storedName(name, "its name", new Settings("A memory", "invalid_option"), secrets),
    };
    this.#means = means;
    this.#settings = new Settings(`The memory "${name}"`, "invalid_option");
  }

  async get(key: string): Promise<Value | undefined> {
    return decoded((await this.#means.store.get(this.#space, this.#key(key)))?.text);
  }

  async put(key: string, value: Value, options: MemoryExpiry = {}): Promise<void> {
    const kept = this.#kept(value, this.#expiry(options));
    await this.#change(key, true, () => kept);
  }

  async delete(key: string): Promise<boolean> {
    let found = false;
    await this.#change(key, true, (present) => {
      found = present !== undefined;
      return undefined;
    });
    return found;
  }

  async update<Next extends Value | undefined>(
    key: string,
    change: (present: Value | undefined) => Next,
    options: MemoryExpiry = {},
  ): Promise<Next> {
    this.#settings.function(change, "the change");
    const expiresAt = this.#expiry(options);
    const text = await this.#change(key, false, (present) => {
      const next = change(decoded(present?.text));
      if (next instanceof Promise) {
        next.catch(() => {});
        this.#settings.refuse("an update must be synchronous, since other writers wait for it.");
      }
      return this.#kept(next, expiresAt ?? present?.expiresAt);
    });
    return decoded(text);
  }

  async list(range: MemoryRange = {}): Promise<MemoryPage<Value>> {
    this.#settings.only(range, ["prefix", "after", "limit"]);
    const { prefix = "", after = "", limit = 100 } = range;
    if (this.#settings.count(limit, "limit") > MAX_PAGE)
      this.#settings.refuse(`a page has at most ${MAX_PAGE} entries. Read on from its next.`);
    const found = await this.#means.store.list(this.#space, {
      prefix: prefix === "" ? prefix : this.#key(prefix, "a prefix"),
      after: after === "" ? after : this.#key(after, "after"),
      limit: limit + 1,
    });
    const entries = found
      .slice(0, limit)
      .map(({ text, ...rest }) => ({ ...rest, value: decoded<Value>(text) }));
    return found.length > limit ? { entries, next: entries.at(-1)?.key } : { entries };
  }

  async #change(
    key: string,
    overwrites: boolean,
    next: Parameters<MemoryStore["change"]>[2],
  ): Promise<string | undefined> {
    const writer = this.#means.deeds?.next(this.#space.name, this.#key(key), overwrites);
    // A change that is begun inside another's function must wait until that one's transaction is over.
    await undefined;
    return this.#means.store.change(this.#space, this.#key(key), next, writer);
  }

  #key(key: string, what = "a key"): string {
    return storedName(key, what, this.#settings, this.#means.secrets, MAX_KEY_BYTES);
  }

  #expiry(options: MemoryExpiry): number | undefined {
    this.#settings.only(options, ["expires"]);
    const ms = this.#settings.duration(options.expires, "expires");
    return ms === undefined ? ms : Math.min(this.#means.now() + ms, Number.MAX_SAFE_INTEGER);
  }

  #kept(value: unknown, expiresAt: number | undefined): Kept | undefined {
    if (value === undefined) return undefined;
    const text = JSON.stringify(encode(value, { screen: this.#means.secrets.refuse }));
    const bytes = Buffer.byteLength(text);
    if (bytes <= MAX_VALUE_BYTES) return { text, expiresAt };
    const message = `A value for the memory "${this.#space.name}" has ${bytes} bytes, and may have ${MAX_VALUE_BYTES}. Spread it over several keys.`;
    throw new KeelsonError("unstorable", message);
  }
}
