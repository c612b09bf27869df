import { KeelsonError } from "../../core/error.ts";
import type { Ref } from "../../core/ref.ts";
import { pacer } from "../../documents/pace.ts";
import type { Host, TraceEvent } from "../../ports/host.ts";
import type { Artifact } from "../../values/artifact.ts";

/** A reader of ranges asks for one artifact many times. */
const REMEMBERED = 256;

export function isArtifact(value: unknown): value is Artifact {
  const { kind, digest, bytes, mediaType, chunks } = Object(value);
  return (
    kind === "artifact" &&
    typeof digest === "string" &&
    typeof mediaType === "string" &&
    Number.isSafeInteger(bytes) &&
    Array.isArray(chunks)
  );
}

/** The artifacts anywhere in a value, by digest. */
export function artifactsIn(root: unknown): Map<string, Artifact> {
  const found = new Map<string, Artifact>();
  const unseen = [root];
  for (const value of unseen) {
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) continue;
    if (isArtifact(value)) found.set(value.digest, value);
    else
      for (const part of value instanceof Map || value instanceof Set ? value : Object.values(value))
        unseen.push(part);
  }
  return found;
}

/** A value that comes into a run with this event, from its code or from outside. */
function newValueIn(event: TraceEvent): Ref | undefined {
  switch (event.type) {
    case "run.started":
      return event.input;
    case "attempt.failed":
      return event.fault.detail;
    case "attempt.succeeded":
    case "attempt.late":
    case "node.replayed":
    case "review.edited":
    case "signal.received":
      return event.value;
    default:
      return undefined;
  }
}

/** Finds an artifact through a run that holds it, so that whoever may not see the run cannot read it by its digest. */
export class ArtifactFinder {
  readonly #host: Host;
  readonly #found = new Map<string, Artifact>();

  constructor(host: Host) {
    this.#host = host;
  }

  async find(id: string, digest: string): Promise<Artifact> {
    const key = `${digest} ${id}`;
    const artifact = this.#found.get(key) ?? (await this.#search(id, digest));
    this.#found.set(key, artifact);
    for (const oldest of this.#found.keys()) if (this.#found.size > REMEMBERED) this.#found.delete(oldest);
    return artifact;
  }

  async #search(id: string, digest: string): Promise<Artifact> {
    const pace = pacer();
    const refs: Ref[] = [];
    for await (const event of this.#host.trace(id)) {
      const ref = newValueIn(event);
      if (ref && !("json" in ref && typeof ref.json !== "object")) refs.push(ref);
    }
    // An agent's latest value holds all that it stored, so looking from the end reads one transcript and not each.
    for (const ref of refs.reverse()) {
      const artifact = artifactsIn(await this.#host.value(id, ref)).get(digest);
      if (artifact) return artifact;
      await pace();
    }
    throw new KeelsonError("not_found", `${id} holds no artifact with the digest ${digest}.`);
  }
}
