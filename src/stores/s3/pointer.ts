import type { Blob } from "../../values/vault.ts";

const MAX_POINTER_BYTES = 4096;

/** A bucket, and a path in it that needs no escaping. */
export const PLACE = /^s3:\/\/([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])((?:\/[\w-][\w.-]*)*)\/?$/;

/** Where a chunk was put. `endpoint` only tells a reader what to set: no request goes where a database says. */
export interface Pointer {
  bucket: string;
  key: string;
  endpoint?: string;
}

/** What the database keeps in place of a chunk. The key must end in the hash. */
export function pointing(hash: string, { bucket, key, endpoint }: Pointer): Blob {
  return { hash, bytes: Buffer.from(`s3://${bucket}/${key}${endpoint ? ` ${endpoint}` : ""}`) };
}

/** A pointer holds the hash that it is stored under, which no content can. */
export function pointerIn({ hash, bytes }: Blob): Pointer | undefined {
  if (bytes[0] !== "s".charCodeAt(0) || bytes.length > MAX_POINTER_BYTES) return undefined;
  const [url = "", endpoint] = Buffer.from(bytes).toString().split(" ");
  const [, bucket, path] = PLACE.exec(url) ?? [];
  return bucket && path?.endsWith(`/${hash}`) ? { bucket, key: path.slice(1), endpoint } : undefined;
}
