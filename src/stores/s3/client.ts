import { setTimeout as sleep } from "node:timers/promises";
import { AwsV4Signer } from "aws4fetch";
import { KeelsonError, messageOf } from "../../core/error.ts";
import type { BucketCredentials, BucketOptions } from "../../ports/bucket.ts";
import type { Blob } from "../../values/vault.ts";
import type { Pointer } from "./pointer.ts";

const TRIES = 5;
const REQUEST_MS = 30_000;

const WRONG_KEY = "Check the access key and its secret.";
const WRONG_REGION = "Check the region.";
const ADVICE: Record<string, string> = {
  NoSuchBucket: "Create the bucket, or mend its name.",
  AccessDenied: "The key needs s3:PutObject and s3:GetObject there.",
  InvalidAccessKeyId: WRONG_KEY,
  SignatureDoesNotMatch: WRONG_KEY,
  ExpiredToken: "Give credentials as a function that renews them.",
  RequestTimeTooSkewed: "Set this machine's clock.",
  PermanentRedirect: WRONG_REGION,
  AuthorizationHeaderMalformed: WRONG_REGION,
};

/** No message repeats a setting, since any of them may hold a secret. */
function refuse(problem: string): never {
  throw new KeelsonError("invalid_option", `The bucket for artifacts ${problem}`);
}

function endpointOf(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search)
    refuse("needs an endpoint of the form https://host:port, with no user, password or query.");
  return url.origin + url.pathname.replace(/\/$/, "");
}

/** A key that was read from a file often ends in a newline. */
function checked(given: Partial<BucketCredentials> | undefined): BucketCredentials {
  const [accessKeyId, secretAccessKey, sessionToken] = [
    given?.accessKeyId,
    given?.secretAccessKey,
    given?.sessionToken,
  ].map((text) => String(text ?? "").trim());
  if (!accessKeyId || !secretAccessKey)
    refuse("has no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or artifacts.credentials.");
  if (/[^!-~]/.test(accessKeyId + sessionToken))
    refuse("has an access key or a token that is not plain ASCII.");
  return { accessKeyId, secretAccessKey, sessionToken: sessionToken || undefined };
}

/** Signed requests for single objects. Each may be repeated, since an object is named by its content. */
export class S3Client {
  /** Nothing for Amazon's own. */
  readonly endpoint?: string;
  readonly #region: string;
  readonly #credentials: () => Promise<BucketCredentials>;
  readonly #signingKeys = new Map<string, ArrayBuffer>();

  constructor({ endpoint, region, credentials }: Partial<BucketOptions>, env = process.env) {
    const named = endpoint || env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL;
    this.endpoint = named ? endpointOf(named) : undefined;
    this.#region = region || env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1";
    if (!/^[\w-]{1,64}$/.test(this.#region)) refuse('needs a region such as "eu-west-1".');
    if (typeof credentials === "function") {
      this.#credentials = async () => checked(await credentials());
      return;
    }
    const fixed = checked(
      credentials ?? {
        accessKeyId: env.AWS_ACCESS_KEY_ID,
        secretAccessKey: env.AWS_SECRET_ACCESS_KEY,
        sessionToken: env.AWS_SESSION_TOKEN,
      },
    );
    this.#credentials = async () => fixed;
  }

  /** Amazon's certificates do not cover a bucket with a dot in its name as part of the host. */
  urlOf({ bucket, key, endpoint }: Pointer): string {
    if (this.endpoint) return `${this.endpoint}/${bucket}/${key}`;
    if (endpoint) refuse(`was at ${endpoint} when this was stored. Set AWS_ENDPOINT_URL to where it is now.`);
    const host = `s3.${this.#region}.amazonaws.com${this.#region.startsWith("cn-") ? ".cn" : ""}`;
    return bucket.includes(".") ? `https://${host}/${bucket}/${key}` : `https://${bucket}.${host}/${key}`;
  }

  /** The digest is signed, so the service refuses bytes that were damaged on the way. */
  async put(pointer: Pointer, { hash, bytes }: Blob, signal: AbortSignal): Promise<void> {
    const headers = { "X-Amz-Content-Sha256": hash };
    await this.#send(pointer, { method: "PUT", headers, body: bytes as Uint8Array<ArrayBuffer> }, signal);
  }

  get(pointer: Pointer): Promise<Uint8Array> {
    return this.#send(pointer, { method: "GET" });
  }

  async #send(
    pointer: Pointer,
    request: { method: string; headers?: Record<string, string>; body?: Uint8Array<ArrayBuffer> },
    signal?: AbortSignal,
  ): Promise<Uint8Array> {
    const url = this.urlOf(pointer);
    const fail = (problem: string): KeelsonError =>
      new KeelsonError("bucket_unavailable", `Cannot ${request.body ? "write" : "read"} ${url}: ${problem}`);
    for (let tries = 1; ; tries++) {
      const terms = { service: "s3", region: this.#region, cache: this.#signingKeys };
      const { headers } = await new AwsV4Signer({
        ...request,
        ...terms,
        ...(await this.#credentials()),
        url,
      }).sign();
      const answer = await exchange(url, { ...request, headers }, signal);
      signal?.throwIfAborted();
      if ("failure" in answer) {
        if (tries === TRIES)
          throw fail(`${answer.failure}. Check the endpoint, and that the service is running.`);
      } else {
        const { status, body } = answer;
        if (status === 200) return body;
        // The rest of the reply may repeat the request, with its key and token.
        const code = /<Code>(\w{1,64})<\/Code>/.exec(body.toString("latin1", 0, 4096))?.[1] ?? "";
        if (code === "NoSuchKey") {
          const message = `${url} holds part of an artifact, and is missing. Restore it from a backup.`;
          throw new KeelsonError("database_corrupt", message);
        }
        const passing = status >= 500 || status === 429 || code === "RequestTimeout";
        if (!passing || tries === TRIES)
          throw fail(`it answered ${`${status} ${code}`.trim()}. ${ADVICE[code] ?? ""}`.trim());
      }
      await sleep(50 * 2 ** tries * Math.random());
    }
  }
}

/** A redirect is not followed, since it would take the token elsewhere. */
async function exchange(
  url: string,
  request: RequestInit,
  signal?: AbortSignal,
): Promise<{ status: number; body: Buffer } | { failure: string }> {
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(new Error(`no answer in ${REQUEST_MS / 1000} s`)), REQUEST_MS);
  try {
    const either = AbortSignal.any(signal ? [signal, silence.signal] : [silence.signal]);
    const response = await fetch(url, { ...request, redirect: "manual", signal: either });
    return { status: response.status, body: Buffer.from(await response.arrayBuffer()) };
  } catch (error) {
    const { cause = error } = Object(error);
    return { failure: messageOf(cause) || String(cause.code) };
  } finally {
    clearTimeout(timer);
  }
}
