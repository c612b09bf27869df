import { KeelsonError, messageOf } from "../../core/error.ts";
import type { Model } from "../../ports/model.ts";
import { endpointOf } from "./candidates.ts";

/** What a failed call means. */
export interface Trouble {
  message: string;
  statusCode?: number;
  retryable: boolean;
  retryAfterMs?: number;
  /** The provider turned the request down or never got it, so nothing was billed. */
  unbilled: boolean;
}

const UNREACHABLE = new Set([
  "ECONNREFUSED",
  "ENOTFOUND",
  "EAI_AGAIN",
  "EHOSTUNREACH",
  "ENETUNREACH",
  "UND_ERR_CONNECT_TIMEOUT",
]);
const MAX_DETAIL_LENGTH = 500;

/** Retry-After is seconds or a date. Some providers add a finer header of their own. */
function retryAfterOf(headers: Record<string, string> = {}): number | undefined {
  const after = headers["retry-after"];
  const candidates = [
    Number(headers["retry-after-ms"]),
    Number(after || Number.NaN) * 1000,
    Date.parse(after ?? "") - Date.now(),
  ];
  const ms = candidates.find(Number.isFinite);
  return ms === undefined ? ms : Math.max(0, ms);
}

function unreachableCode(error: unknown): string | undefined {
  for (let at = Object(error), depth = 0; at && depth < 5; at = at.cause, depth++) {
    if (UNREACHABLE.has(at.code) || at.message === "bad port") return at.code ?? at.message;
  }
  return undefined;
}

/** Says what went wrong and what to set. Nothing else of a provider's error is kept: it holds the whole prompt. */
export function troubleOf(
  error: unknown,
  model: Model,
  keyVariable?: string,
  headers?: Record<string, string>,
): Trouble {
  const { statusCode, isRetryable, responseHeaders = headers, url, name } = Object(error);
  const said = messageOf(error)
    .slice(0, MAX_DETAIL_LENGTH)
    .replace(/\.?\s*$/, ".");
  const where = URL.canParse(url) ? new URL(url).origin : (endpointOf(model) ?? "its provider");
  const refused = { statusCode, retryable: false, unbilled: true };
  const code = unreachableCode(error);
  if (name === "AI_LoadAPIKeyError")
    return { ...refused, message: `The model ${model.modelId} has no key. ${said}` };
  if (code) {
    const message = `Cannot reach ${where} for the model ${model.modelId} (${code}). Start the server, or set the right URL in --model or the provider's baseURL.`;
    return { message, retryable: true, unbilled: true };
  }
  if (statusCode === 401 || statusCode === 403) {
    return {
      ...refused,
      message: `${where} refused the key for ${model.modelId} (${statusCode}): ${said} Set ${keyVariable ?? "the provider's apiKey"} to a valid key.`,
    };
  }
  if (statusCode === 404) {
    return {
      ...refused,
      message: `${where} has no model "${model.modelId}" at that path (404): ${said} Set --model to a name that it serves, as in openai:NAME or URL/v1#NAME.`,
    };
  }
  const unbilled = statusCode >= 400;
  if (!unbilled && /^text\/html/i.test(responseHeaders?.["content-type"])) {
    return {
      ...refused,
      message: `${where} answered with a web page, and not as the model ${model.modelId}. Set --model, or the provider's baseURL, to the URL of its API, as in URL/v1#NAME.`,
    };
  }
  return {
    message: `The model ${model.modelId} failed${unbilled ? ` (${statusCode})` : ""}: ${said}`,
    statusCode,
    // A stream that broke after a good status is worth another try, whatever the provider calls it.
    retryable: !unbilled || isRetryable !== false,
    retryAfterMs: retryAfterOf(responseHeaders),
    unbilled,
  };
}

/** With another model still to try, any failure is worth a retry, and at once. */
export function errorOf(
  { message, statusCode, retryable, retryAfterMs }: Trouble,
  hasFallback: boolean,
): KeelsonError {
  const advice = hasFallback ? { retryable: true, retryAfterMs: 0 } : { retryable, retryAfterMs };
  return new KeelsonError("model_unavailable", message, { details: { statusCode, ...advice } });
}
