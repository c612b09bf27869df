import { KeelsonError } from "../core/error.ts";
import { known } from "../core/plan.ts";
import type { Json, StoredRef } from "../core/ref.ts";
import { decode } from "./decode.ts";
import { sha256 } from "./digest.ts";
import { type EncodeOptions, encode, TAG } from "./encode.ts";
import { List, linkOf } from "./list.ts";
import type { Secrets } from "./secrets.ts";

/** Bytes, named by their SHA-256. */
export interface Blob {
  hash: string;
  bytes: Uint8Array;
}

/** A value ready to commit: its reference, the blobs to write with it, and the room that they take. */
export interface Packed {
  ref: StoredRef;
  blobs: Blob[];
  bytes: number;
}

/** An encoding up to this long goes into the event itself. */
const INLINE_LENGTH = 256;
/** A text or byte array this long gets a blob of its own, shared by every value that holds it. */
const SPILL_LENGTH = 4096;

type Chunk = { earlier: string | null; items: Json };

/** The blobs that one or more values need, and the lists already rebuilt from them. */
class Parts {
  readonly bytes = new Map<string, Uint8Array>();
  readonly chunks = new Map<string, Chunk>();
  readonly lists = new Map<string, List<unknown>>();
}

export function blobOf(content: string | Uint8Array): Blob {
  const bytes = Buffer.from(content);
  return { hash: sha256(bytes), bytes };
}

function textOf(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString();
}

/** Turns values into references and back. A decoded value lives exactly as long as its reference. */
export class Vault {
  readonly secrets: Secrets;
  readonly #fetch: (hash: string) => Promise<Uint8Array | undefined>;
  readonly #values = new WeakMap<StoredRef, unknown>();
  #storedLists = new WeakMap<List<unknown>, string>();

  constructor(fetch: (hash: string) => Promise<Uint8Array | undefined>, secrets: Secrets) {
    this.#fetch = fetch;
    this.secrets = secrets;
  }

  /** Encodes a value. Readers get its decoded form, so a first run sees what a resumed one would. */
  pack(value: unknown, name: string, secrets: "refuse" | "redact" = "refuse", reused?: string[]): Packed {
    if (typeof value === "boolean" || (Number.isFinite(value) && !Object.is(value, -0)))
      return { ref: { json: value as Json }, blobs: [], bytes: String(value).length };
    const parts = new Parts();
    const keep = (content: string | Uint8Array): string => {
      const { hash, bytes } = blobOf(content);
      parts.bytes.set(hash, bytes);
      return hash;
    };
    const spill: EncodeOptions["spill"] = {
      part: (content) =>
        content.length < SPILL_LENGTH
          ? undefined
          : { [TAG]: typeof content === "string" ? "text@" : "bytes@", v: keep(content) },
      list: (list, encodeItems) => {
        const added: (readonly unknown[])[] = [];
        let base: List<unknown> | undefined = list;
        for (; base && !this.#storedLists.has(base); base = linkOf(base).earlier)
          added.push(linkOf(base).latest);
        let hash = (base && this.#storedLists.get(base)) ?? null;
        if (base && hash) {
          parts.lists.set(hash, base);
          reused?.push(hash);
        }
        if (added.length > 0) {
          const chunk: Chunk = { earlier: hash, items: encodeItems(added.reverse().flat()) };
          hash = keep(JSON.stringify(chunk));
          parts.chunks.set(hash, chunk);
        }
        return { [TAG]: "list@", v: hash };
      },
    };
    const json = encode(value, {
      name,
      spill,
      screen: this.secrets.longest ? this.secrets[secrets] : undefined,
    });
    const text = JSON.stringify(json);
    const inline = text.length <= INLINE_LENGTH;
    const ref: StoredRef = inline ? { json } : { blob: keep(text) };
    if (parts.bytes.size > 0 || parts.lists.size > 0) this.#values.set(ref, this.#decode(json, parts, true));
    const blobs = Array.from(parts.bytes, ([hash, bytes]) => ({ hash, bytes }));
    return {
      ref,
      blobs,
      bytes: blobs.reduce((total, blob) => total + blob.bytes.length, inline ? text.length : 0),
    };
  }

  /** As `pack`, for a value from outside any run. A list in it may have come from a run that has since been pruned. */
  async packInput(value: unknown): Promise<Packed> {
    const reused: string[] = [];
    const packed = this.pack(value, "input", "refuse", reused);
    for (const hash of reused) {
      if (await this.#fetch(hash)) continue;
      this.#storedLists = new WeakMap();
      return this.pack(value, "input");
    }
    return packed;
  }

  /** The frozen value of a reference that this vault packed or loaded. */
  read(ref: StoredRef): unknown {
    if ("json" in ref && typeof ref.json !== "object") return ref.json;
    if (!this.#values.has(ref)) {
      this.#values.set(
        ref,
        this.#decode(known("json" in ref ? ref : undefined, "a loaded value").json, new Parts(), true),
      );
    }
    return this.#values.get(ref);
  }

  /** Fetches what `read` will need. */
  async load(refs: Iterable<StoredRef>): Promise<void> {
    const parts = new Parts();
    const decoded = new Map<string, unknown>();
    for (const ref of refs) {
      if (this.#values.has(ref) || ("json" in ref && typeof ref.json !== "object")) continue;
      // Many branches may each hold their own reference to one value.
      const name = "blob" in ref ? ref.blob : JSON.stringify(ref.json);
      if (!decoded.has(name)) decoded.set(name, this.#decode(await this.#gather(ref, parts), parts, true));
      this.#values.set(ref, decoded.get(name));
    }
  }

  /** A value decoded anew from the database, shared with no one. */
  async copy(ref: StoredRef, freeze: boolean): Promise<unknown> {
    const parts = new Parts();
    return this.#decode(await this.#gather(ref, parts), parts, freeze);
  }

  /** A blob's bytes, checked against its name. */
  async blob(hash: string): Promise<Uint8Array> {
    const bytes = await this.#fetch(hash);
    if (bytes && sha256(bytes) === hash) return bytes;
    const problem = bytes ? "does not match its digest" : "is missing";
    throw new KeelsonError(
      "database_corrupt",
      `The database is damaged: the stored value ${hash} ${problem}. Restore it from a backup.`,
    );
  }

  async #gather(ref: StoredRef, parts: Parts): Promise<Json> {
    const root: Json = "json" in ref ? ref.json : JSON.parse(textOf(await this.blob(ref.blob)));
    const unseen: Json[] = [root];
    while (unseen.length > 0) {
      const json = unseen.pop();
      if (typeof json !== "object" || json === null) continue;
      const tag = Array.isArray(json) ? undefined : json[TAG];
      const inner = Array.isArray(json) ? json : json.v;
      if (typeof tag !== "string" || !tag.endsWith("@")) {
        // The fields of an escaped object are data, even one named like the tag.
        for (const child of Object.values(tag === "object" ? (inner as object) : json)) unseen.push(child);
        continue;
      }
      const hash = String(inner);
      if (tag !== "list@") {
        if (!parts.bytes.has(hash)) parts.bytes.set(hash, await this.blob(hash));
      } else if (!parts.chunks.has(hash)) {
        const chunk: Chunk = JSON.parse(textOf(await this.blob(hash)));
        parts.chunks.set(hash, chunk);
        unseen.push(chunk.items, chunk.earlier && { [TAG]: tag, v: chunk.earlier });
      }
    }
    return root;
  }

  #decode(json: Json, parts: Parts, freeze: boolean): unknown {
    const spilled = (tag: string, hash: string): unknown => {
      if (tag === "list@") return this.#rebuildList(hash, parts, freeze);
      const bytes = known(parts.bytes.get(hash), "a loaded blob");
      return tag === "text@" ? textOf(bytes) : bytes;
    };
    return decode(json, { freeze, spilled });
  }

  #rebuildList(hash: string, parts: Parts, freeze: boolean): List<unknown> {
    const missing: [string, Chunk][] = [];
    let at: string | null = hash;
    while (at !== null && !parts.lists.has(at)) {
      const chunk: Chunk = known(parts.chunks.get(at), "a loaded list");
      missing.push([at, chunk]);
      at = chunk.earlier;
    }
    let list = at === null ? undefined : parts.lists.get(at);
    for (const [chunkHash, chunk] of missing.reverse()) {
      const items = this.#decode(chunk.items, parts, freeze) as unknown[];
      list = list ? list.concat(items) : List.from(items);
      parts.lists.set(chunkHash, list);
      // Items that can change may no longer be what is stored.
      if (freeze) this.#storedLists.set(list, chunkHash);
    }
    return known(list, "a list");
  }
}
