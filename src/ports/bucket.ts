import type { Blob } from "../values/vault.ts";

/** Keeps the large chunks of artifacts outside the database, which holds a pointer under each one's hash. */
export interface Bucket {
  /** What the database should keep: the chunk itself or, once it is safely elsewhere, a pointer to it. */
  stow(chunk: Blob, signal: AbortSignal): Promise<Blob>;
  /** The bytes that a stored blob stands for: its own, unless it is a pointer. */
  follow(stored: Blob): Promise<Uint8Array>;
}

export interface BucketCredentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

export interface BucketOptions {
  /** `s3://bucket` or `s3://bucket/prefix`. */
  url: string;
  /** For a service other than Amazon's. `AWS_ENDPOINT_URL_S3` or `AWS_ENDPOINT_URL` unless set. */
  endpoint?: string;
  /** `AWS_REGION`, `AWS_DEFAULT_REGION` or `us-east-1` unless set. */
  region?: string;
  /** A function is asked before each request. `AWS_ACCESS_KEY_ID` and its companions unless set. */
  credentials?: BucketCredentials | (() => BucketCredentials | Promise<BucketCredentials>);
}
