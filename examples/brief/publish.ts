import { readFile } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import { effect, Rejected } from "keelson";
import { writeWhole } from "keelson/documents";
import type { Draft } from "./draft.ts";
import { render } from "./render.ts";
import { isUrl } from "./request.ts";

/** Failures that come before a request has left this machine. */
const NEVER_CONNECTED = new Set(["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"]);
const READ_TIMEOUT_MS = 5000;

/** The JSON that is POSTed, or written to a file named `.json`. The destination is no part of it. */
function documentOf(draft: Draft): string {
  const { publishTo: _, ...brief } = draft;
  return JSON.stringify({ ...brief, markdown: render(draft) });
}

function fileContent(draft: Draft): string {
  return /\.json$/i.test(draft.publishTo) ? documentOf(draft) : render(draft);
}

/** Where a publication can be read. */
export function locationOf({ publishTo }: Draft, key: string): string {
  if (!isUrl(publishTo)) return publishTo;
  const url = new URL(publishTo);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/${key}`;
  return url.href;
}

function write(draft: Draft): Promise<void> {
  return writeWhole(draft.publishTo, fileContent(draft)).catch((error: Error) => {
    throw new Rejected(error.message);
  });
}

async function post(draft: Draft, key: string, signal: AbortSignal): Promise<void> {
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
  // Following a redirect would be a second POST.
  const request = { method: "POST", headers, body: documentOf(draft), redirect: "manual", signal } as const;
  const response = await fetch(draft.publishTo, request).catch((error: Error) => {
    const { code, message } = Object(error.cause);
    if (NEVER_CONNECTED.has(code) || message === "bad port")
      throw new Rejected(`Cannot reach ${draft.publishTo} (${code ?? message}).`, { retryable: true });
    throw new Error(`No response from ${draft.publishTo} (${message ?? error.message}).`);
  });
  if (response.ok) {
    await response.body?.cancel().catch(() => {});
    return;
  }
  const said = (await response.text().catch(() => "")).slice(0, 300).trim();
  const { status } = response;
  const message = `${draft.publishTo} answered ${status}${said ? `: ${said}` : "."}`;
  // A 5xx, a timeout or a conflict may come after the target has acted.
  const refused = status >= 400 && status < 500 && status !== 408 && status !== 409;
  throw refused ? new Rejected(message, { retryable: status === 429 }) : new Error(message);
}

/** A target may give the document back as it was sent, or inside an envelope of its own. */
function holds(value: unknown, sent: string, document: unknown, depth = 0): boolean {
  if (value === sent || isDeepStrictEqual(value, document)) return true;
  if (typeof value !== "object" || value === null || depth > 3) return false;
  const hasAll = Object.entries(Object(document)).every(([key, field]) =>
    isDeepStrictEqual(Reflect.get(value, key), field),
  );
  return hasAll || Object.values(value).some((inner) => holds(inner, sent, document, depth + 1));
}

/** Whether this very draft can be read at its destination. It throws if the destination cannot say. */
export async function isPublished(draft: Draft, key: string, signal: AbortSignal): Promise<boolean> {
  const location = locationOf(draft, key);
  if (!isUrl(location))
    return (await readFile(location, "utf8").catch(() => undefined)) === fileContent(draft);
  const response = await fetch(location, {
    signal: AbortSignal.any([signal, AbortSignal.timeout(READ_TIMEOUT_MS)]),
  });
  const text = await response.text();
  if (response.status === 404) return false;
  if (!response.ok) throw new Error(`${location} answered ${response.status}.`);
  const sent = documentOf(draft);
  try {
    return holds(JSON.parse(text), sent, JSON.parse(sent));
  } catch {
    return false;
  }
}

/** Publishes to a file, which can safely be written twice, or to a URL, which is not assumed to deduplicate. */
export const publish = effect({
  send: (draft: Draft, { key, signal }) => (isUrl(draft.publishTo) ? post(draft, key, signal) : write(draft)),
  lookup: async (draft, { key, signal }) =>
    (await isPublished(draft, key, signal)) ? { status: "found", value: undefined } : { status: "not_found" },
  idempotent: (draft) => !isUrl(draft.publishTo),
});
