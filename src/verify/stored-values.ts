import type { Event } from "../core/events.ts";
import type { Json, Ref } from "../core/ref.ts";
import { digestOf } from "../values/digest.ts";
import { TAG } from "../values/encode.ts";
import { type Scene, shortDigest, type Violation } from "./rule.ts";

/** The values that a run's events refer to. */
export interface Values {
  /** A blob's bytes. It throws if they are missing or do not match their name. */
  blob(hash: string): Promise<Uint8Array>;
  read(ref: Ref): Promise<unknown>;
  /** The references whose blobs have been found whole, for a caller that checks many runs which share them. */
  whole?: WeakSet<Ref>;
}

type Place = Pick<Violation, "node" | "seq">;
const EVIDENCE = "evidence kept, context bounded";

function refsIn(event: Event): (Ref | undefined)[] {
  const { value, input, preview, chunks, fault } = Object(event);
  return [value, input, preview, chunks, fault?.detail];
}

/** The invariants that need a look at values. They gather what to look at, and look once the events end. */
export class StoredValues {
  readonly #refs: [Ref, Place][] = [];
  readonly #payloads: [Ref | undefined, string, Place][] = [];
  readonly #results: [call: Ref | undefined, result: Ref, Place][] = [];
  readonly #seen = new Set<string>();

  see(event: Event, scene: Scene | undefined, place: Place): void {
    for (const ref of refsIn(event))
      if (ref && !("json" in ref && typeof ref.json !== "object")) this.#refs.push([ref, place]);
    if (!scene) return;
    const { frame, stay } = scene;
    if (event.type === "effect.intended" && stay?.node.kind === "effect")
      this.#payloads.push([frame.values.get(stay.node.of), event.digest, place]);
    if (event.type === "scope.ended" && event.ending.status === "done" && frame.flow.agent?.part === "call")
      this.#results.push([frame.values.get("input"), event.ending.output, place]);
  }

  async *violations(values: Values): AsyncGenerator<Violation> {
    let whole = true;
    for (const [ref, place] of this.#refs) {
      if (values.whole?.has(ref)) continue;
      const problem = await this.#fetchAll(ref, values).catch((error: Error) => error.message);
      if (problem === undefined) {
        values.whole?.add(ref);
        continue;
      }
      whole = false;
      yield { invariant: "values-kept", guarantee: EVIDENCE, message: problem, ...place };
    }
    if (!whole) return;
    for (const [payload, digest, place] of this.#payloads) {
      const stored = payload && digestOf(await values.read(payload));
      const message = `Its intent names ${shortDigest(digest)}, and the stored payload is ${shortDigest(stored)}.`;
      if (stored !== digest)
        yield { invariant: "sent-what-passed", guarantee: "no bypass", message, ...place };
    }
    for (const [call, result, place] of this.#results) {
      const { maxBytes } = Object(call && (await values.read(call)));
      const bytes = Buffer.byteLength(String(Object(await values.read(result)).shown));
      const message = `The model was shown ${bytes} bytes of one result, and may see ${maxBytes}.`;
      if (!(bytes <= maxBytes))
        yield { invariant: "context-bounded", guarantee: EVIDENCE, message, ...place };
    }
  }

  /** Fetches, once each, the blobs that a reference needs: values, long texts, list chunks and artifacts. */
  async #fetchAll(ref: Ref, values: Values): Promise<undefined> {
    const unseen: Json[] = [];
    const fetch = async (hash: Json | undefined, isJson: boolean): Promise<Json> => {
      if (typeof hash !== "string" || this.#seen.has(hash)) return null;
      this.#seen.add(hash);
      const bytes = await values.blob(hash);
      return isJson ? JSON.parse(Buffer.from(bytes).toString()) : null;
    };
    for (const stored of "items" in ref ? ref.items : [ref]) {
      if ("json" in stored) unseen.push(stored.json);
      else if ("blob" in stored) unseen.push(await fetch(stored.blob, true));
    }
    for (let json = unseen.pop(); json !== undefined; json = unseen.pop()) {
      if (typeof json !== "object" || json === null) continue;
      const { [TAG]: tag, v: inner, kind, chunks } = Object(json);
      if (tag === "list@") {
        const { items = null, earlier } = Object(await fetch(inner, true));
        unseen.push(items, earlier ? { [TAG]: tag, v: earlier } : null);
      } else if (tag === "text@" || tag === "bytes@") {
        await fetch(inner, false);
      } else if (kind === "artifact" && Array.isArray(chunks)) {
        for (const hash of chunks) if (/^[0-9a-f]{64}$/.test(hash)) await fetch(hash, false);
      } else {
        for (const child of Object.values<Json>(tag === "object" ? inner : json)) unseen.push(child);
      }
    }
    return undefined;
  }
}
