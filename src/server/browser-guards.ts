// What keeps a page of another site, or a workflow's text, from acting in a person's browser.
import type { MiddlewareHandler } from "hono";
import { KeelsonError } from "../core/error.ts";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** For everything but the console's own files: nothing in it may load, run or be framed. */
const INERT = "default-src 'none'; frame-ancestors 'none'; sandbox";

const HEADERS = {
  "Content-Security-Policy": INERT,
  "Cache-Control": "no-store",
  "X-Content-Type-Options": "nosniff",
  "X-Frame-Options": "DENY",
  "Referrer-Policy": "same-origin",
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
};

export function isLoopback(hostname: string): boolean {
  return LOOPBACK.test(hostname);
}

/** Adds each header that a response has not set for itself. */
export const secureHeaders: MiddlewareHandler = async (c, next) => {
  await next();
  for (const [name, value] of Object.entries(HEADERS)) if (!c.res.headers.has(name)) c.header(name, value);
};

/** Refuses a request that names a host, or comes from a page, that the server was not told of. */
export function checkPlace(request: Request, origins: readonly URL[]): void {
  const url = new URL(request.url);
  // A name that is not ours may have been pointed at this address by someone else's page.
  if (!isLoopback(url.hostname) && !origins.some(({ hostname }) => hostname === url.hostname))
    throw new KeelsonError(
      "forbidden",
      `This server does not answer to the name ${url.hostname}. Add its origin to origins, or with --origin.`,
    );
  const origin = request.headers.get("Origin");
  if (
    origin === null ||
    (origin === url.origin && isLoopback(url.hostname)) ||
    origins.some((known) => known.origin === origin)
  )
    return;
  throw new KeelsonError(
    "forbidden",
    `Pages of ${origin} may not call this server. Add it to origins, or with --origin.`,
  );
}
