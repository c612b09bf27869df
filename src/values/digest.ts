import { hash } from "node:crypto";
import canonicalize from "canonicalize";
import { type EncodeOptions, encode } from "./encode.ts";

export function sha256(content: string | Uint8Array): string {
  return hash("sha256", content);
}

/**
 * SHA-256, in hex, of the RFC 8785 form of a value's encoding. Plain JSON encodes to itself, so any
 * implementation of the RFC gives the same digest for it. The order of an object's keys does not count.
 */
export function digestOf(value: unknown, { name }: Pick<EncodeOptions, "name"> = {}): string {
  return sha256(canonicalize(encode(value, { name })) ?? "");
}
