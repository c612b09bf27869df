import { KeelsonError } from "../../core/error.ts";
import type { Bucket, BucketOptions } from "../../ports/bucket.ts";
import type { Blob } from "../../values/vault.ts";
import type { S3Client } from "./client.ts";
import { PLACE, pointerIn, pointing } from "./pointer.ts";

/** A smaller chunk is not worth a request. */
const MIN_STOWED_BYTES = 64 * 1024;

function refuse(problem: string): never {
  throw new KeelsonError("invalid_option", `createRuntime: ${problem}`);
}

/** An S3-compatible store. With no options it stows nothing, and follows pointers by the environment's settings. */
export class S3Bucket implements Bucket {
  readonly #options: Partial<BucketOptions> = {};
  readonly #place?: { bucket: string; prefix: string };
  #client?: Promise<S3Client>;

  constructor(given: string | BucketOptions | undefined) {
    if (given === undefined) return;
    this.#options = typeof given === "string" ? { url: given } : Object(given);
    const { url, endpoint, region, credentials, ...rest } = this.#options;
    const [stranger] = Object.keys(rest);
    if (stranger) refuse(`"${stranger}" is not one of artifacts' url, endpoint, region and credentials.`);
    const [, bucket, path = ""] = PLACE.exec(String(url)) ?? [];
    if (!bucket || path.length > 900)
      refuse(
        'artifacts must be s3://bucket or s3://bucket/prefix, with a prefix of letters, digits, "/", ".", "_" and "-".',
      );
    this.#place = { bucket, prefix: `${path}/`.slice(1) };
  }

  /** Checks the settings now, so that a mistake does not wait for the first large artifact. It sends nothing. */
  async check(): Promise<void> {
    if (this.#place) await this.#connect();
  }

  async stow(chunk: Blob, signal: AbortSignal): Promise<Blob> {
    if (!this.#place || chunk.bytes.length < MIN_STOWED_BYTES) return chunk;
    const client = await this.#connect();
    const { bucket, prefix } = this.#place;
    const key = prefix + chunk.hash;
    await client.put({ bucket, key }, chunk, signal);
    return pointing(chunk.hash, { bucket, key, endpoint: client.endpoint });
  }

  async follow(stored: Blob): Promise<Uint8Array> {
    const pointer = pointerIn(stored);
    return pointer ? (await this.#connect()).get(pointer) : stored.bytes;
  }

  #connect(): Promise<S3Client> {
    this.#client ??= import("./client.ts").then(({ S3Client }) => new S3Client(this.#options));
    return this.#client;
  }
}
