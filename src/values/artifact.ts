import { createHash } from "node:crypto";
import { KeelsonError } from "../core/error.ts";
import type { Secrets } from "./secrets.ts";
import { type Blob, blobOf, type Vault } from "./vault.ts";

/** A handle on content of any size that is stored whole. It is a small plain value. */
export interface Artifact {
  readonly kind: "artifact";
  /** SHA-256 of the stored bytes. */
  readonly digest: string;
  readonly bytes: number;
  readonly mediaType: string;
  /** The envelope's room for stored bytes ran out before the content did. */
  readonly truncated: boolean;
  readonly chunks: readonly string[];
}

export type Content = string | Uint8Array | AsyncIterable<string | Uint8Array>;

export interface ByteRange {
  offset?: number;
  length?: number;
}

/** Where an artifact goes. */
export interface ArtifactSink {
  secrets: Secrets;
  /** Reserves room for up to this many bytes, and says how many it got. */
  room(bytes: number): Promise<number>;
  write(blob: Blob): Promise<void>;
}

const CHUNK_BYTES = 256 * 1024;
/** A database or a bucket may be far off, so several chunks are on their way at a time. */
const CHUNKS_AT_ONCE = 8;

async function* slicesOf(content: Content): AsyncGenerator<Buffer> {
  for await (const piece of typeof content === "string" || content instanceof Uint8Array
    ? [content]
    : content) {
    if (typeof piece !== "string" && !(piece instanceof Uint8Array)) {
      throw new KeelsonError("unstorable", "An artifact is made of text or bytes, or a stream of either.");
    }
    const bytes = typeof piece === "string" ? Buffer.from(piece) : piece;
    for (let at = 0; at < bytes.length; at += CHUNK_BYTES)
      yield Buffer.from(bytes.subarray(at, at + CHUNK_BYTES));
  }
}

/** Cuts content into chunks of one size, so that a range is found by division. */
async function* chunksOf(content: Content, secrets: Secrets): AsyncGenerator<Buffer> {
  let waiting: Buffer[] = [];
  let size = 0;
  const joined = (): Buffer => {
    const bytes = Buffer.concat(waiting);
    return secrets.longest ? Buffer.from(secrets.redact(bytes.toString("latin1")), "latin1") : bytes;
  };
  // A secret may straddle a cut, so a chunk leaves only when enough of the next has been seen.
  const enough = CHUNK_BYTES + secrets.longest;
  for await (const slice of slicesOf(content)) {
    waiting.push(slice);
    size += slice.length;
    if (size < enough) continue;
    let bytes = joined();
    for (; bytes.length >= enough; bytes = bytes.subarray(CHUNK_BYTES)) yield bytes.subarray(0, CHUNK_BYTES);
    waiting = [bytes];
    size = bytes.length;
  }
  for (let bytes = joined(); bytes.length > 0; bytes = bytes.subarray(CHUNK_BYTES))
    yield bytes.subarray(0, CHUNK_BYTES);
}

export async function writeArtifact(
  content: Content,
  mediaType: string,
  sink: ArtifactSink,
): Promise<Artifact> {
  const hash = createHash("sha256");
  const chunks: string[] = [];
  let bytes = 0;
  let truncated = false;
  const writes: Promise<void>[] = [];
  for await (const chunk of chunksOf(content, sink.secrets)) {
    const kept = chunk.subarray(0, await sink.room(chunk.length));
    if (kept.length > 0) {
      const blob = blobOf(kept);
      const write = sink.write(blob);
      // Its failure is thrown when its turn comes.
      write.catch(() => {});
      if (writes.push(write) === CHUNKS_AT_ONCE) await writes.shift();
      chunks.push(blob.hash);
      hash.update(kept);
      bytes += kept.length;
    }
    truncated = kept.length < chunk.length;
    if (truncated) break;
  }
  await Promise.all(writes);
  return { kind: "artifact", digest: hash.digest("hex"), bytes, mediaType, truncated, chunks };
}

export async function readArtifact(vault: Vault, artifact: Artifact, range: ByteRange = {}): Promise<Buffer> {
  const start = Math.max(0, range.offset ?? 0);
  const end = Math.min(artifact.bytes, start + (range.length ?? artifact.bytes));
  const first = Math.floor(start / CHUNK_BYTES);
  const pieces: Uint8Array[] = [];
  const hashes = artifact.chunks.slice(first, Math.ceil(end / CHUNK_BYTES));
  for (let at = 0; at < hashes.length; at += CHUNKS_AT_ONCE)
    pieces.push(
      ...(await Promise.all(hashes.slice(at, at + CHUNKS_AT_ONCE).map((hash) => vault.blob(hash)))),
    );
  return Buffer.concat(pieces).subarray(
    start - first * CHUNK_BYTES,
    Math.max(start, end) - first * CHUNK_BYTES,
  );
}
