import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import type { DataConverter } from "@temporalio/client";
import { type Blob, blobOf } from "../values/vault.ts";

type Codec = NonNullable<DataConverter["payloadCodecs"]>[number];
type Payload = Parameters<Codec["encode"]>[0][number];

/** 200 errands of this size stay under the 4 MiB that one workflow task may send. */
const MAX_INLINE_BYTES = 16 * 1024;
const ENCODING = "keelson/blob";

export interface Cloakroom {
  keep(blobs: Blob[], run: string | undefined): Promise<void>;
  blob(hash: string): Promise<Uint8Array>;
}

function textOf(bytes: Uint8Array | null | undefined): string {
  return Buffer.from(bytes ?? []).toString();
}

/**
 * Stores a large payload in the database, and gives Temporal its digest. Values are references already; this is for
 * the state that is carried over, a large plan, and the events of a wide fan-out.
 */
export function claimCheck(cloakroom: Cloakroom): DataConverter {
  const encode = async (payload: Payload, run?: string): Promise<Payload> => {
    const { data, metadata } = payload;
    if (!data || data.length <= MAX_INLINE_BYTES || textOf(metadata?.encoding) !== "json/plain")
      return payload;
    const blob = blobOf(await promisify(gzip)(data, { level: 1 }));
    await cloakroom.keep([blob], run);
    return { metadata: { encoding: Buffer.from(ENCODING) }, data: Buffer.from(blob.hash) };
  };
  const decode = async (payload: Payload): Promise<Payload> => {
    if (textOf(payload.metadata?.encoding) !== ENCODING) return payload;
    const data = await promisify(gunzip)(await cloakroom.blob(textOf(payload.data)));
    return { metadata: { encoding: Buffer.from("json/plain") }, data };
  };
  const codec: Codec = {
    // A workflow has its run's id.
    encode: (payloads, context) =>
      Promise.all(payloads.map((payload) => encode(payload, Object(context).workflowId))),
    decode: (payloads) => Promise.all(payloads.map(decode)),
  };
  return { payloadCodecs: [codec] };
}
