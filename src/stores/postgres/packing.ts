import { deflateRawSync, inflateRawSync } from "node:zlib";

/** The server compresses larger values by itself, and does so off this event loop. */
const [FROM_BYTES, TO_BYTES] = [1024, 16 * 1024];

/** A blob's columns. One of a few kilobytes would take half as much again in pages, so it is deflated, and has a `size`. */
export function packed(bytes: Uint8Array): [bytes: Uint8Array, size: number | null] {
  const smaller =
    bytes.length >= FROM_BYTES &&
    bytes.length <= TO_BYTES &&
    deflateRawSync(bytes, { level: 1, memLevel: 6 });
  return smaller && smaller.length < 0.9 * bytes.length ? [smaller, bytes.length] : [bytes, null];
}

/** Bytes that are damaged are given as they are, for their digest to show it. */
export function unpacked(bytes: Uint8Array, size: unknown): Uint8Array {
  try {
    return size === null ? bytes : inflateRawSync(bytes, { maxOutputLength: TO_BYTES });
  } catch {
    return bytes;
  }
}
