import { ADDRESSES, addressOf, PARAMETER, type RouteName } from "../api/addresses.ts";
import type { RawRouteName, ReplyOf, RequestOf } from "../api/routes.ts";
import type { StreamItem } from "../api/run-shapes.ts";
import type { Problem } from "../api/server-shapes.ts";
import { type ErrorCode, KeelsonError, messageOf } from "../core/error.ts";
import { encode } from "../values/encode.ts";
import { follow } from "./follow.ts";

export interface ClientOptions {
  /** Where the server is mounted, without `/api`. In a browser it may be relative to the page. */
  url: string | URL;
  /** A token, or a function that gives the present one. */
  token?: string | (() => string | undefined | Promise<string | undefined>);
  /** Sent with every request, such as what an `authenticate` hook reads. */
  headers?: Record<string, string>;
  /** The global `fetch` unless set. A server's own `fetch` calls it with no network. */
  fetch?: (request: Request) => Response | Promise<Response>;
}

export interface CallOptions {
  signal?: AbortSignal;
}

type Call<Name extends RouteName, Result> =
  Record<string, never> extends RequestOf<Name>
    ? (request?: RequestOf<Name>, options?: CallOptions) => Result
    : (request: RequestOf<Name>, options?: CallOptions) => Result;

/** A method for each route. A refusal is thrown as a `KeelsonError`, with the HTTP `status` in its details. */
export type Client = { [Name in Exclude<RouteName, RawRouteName>]: Call<Name, Promise<ReplyOf<Name>>> } & {
  /** Ends with the run, or when `signal` fires. A lost connection is taken up where it stopped. */
  events: Call<"events", AsyncIterable<StreamItem>>;
  artifact: Call<"artifact", Promise<Response>>;
  metrics: Call<"metrics", Promise<string>>;
};

/** `JSON.stringify` would turn a date into text and a map into nothing, and say no word of it. */
function exactly(this: Record<string, unknown>, key: string): unknown {
  const value = this[key];
  const isPlain =
    typeof value === "object"
      ? value === null || Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype
      : typeof value === "number"
        ? encode(value) === value
        : typeof value !== "bigint";
  if (isPlain) return value;
  throw new KeelsonError(
    "invalid_input",
    `"${key}" is not plain JSON. Pass the value through encode() first.`,
  );
}

async function refusalOf(response: Response): Promise<KeelsonError> {
  const { status } = response;
  const problem = (await response.json().catch(() => undefined)) as Partial<Problem> | undefined;
  if (typeof problem?.error?.code !== "string")
    return new KeelsonError(
      status >= 500 ? "server_unavailable" : "server_error",
      `${response.url || "The server"} answered ${status}, and not as Keelson does.`,
      { details: { status } },
    );
  const { code, message, details } = problem.error;
  return new KeelsonError(code as ErrorCode, message, { details: { ...details, status } });
}

/** A client of `keelson serve`, or of a mounted server. */
export function createClient({
  url,
  token,
  headers: given,
  fetch: send = (request) => fetch(request),
}: ClientOptions): Client {
  const base = new URL(url, (globalThis as { location?: { href: string } }).location?.href);
  const api = `${base.origin}${base.pathname.replace(/\/$/, "")}/api`;

  const call = async (
    name: RouteName,
    request: object = {},
    { signal }: CallOptions = {},
  ): Promise<Response> => {
    const { method, path, parameters } = addressOf(name);
    const fields = Object.entries(request).filter(
      ([field, value]) => value !== undefined && !parameters.includes(field),
    );
    const target = new URL(
      api + path.replace(PARAMETER, (_, field) => encodeURIComponent(Reflect.get(request, field))),
    );
    const headers = new Headers(given);
    const secret = typeof token === "function" ? await token() : token;
    if (secret) headers.set("Authorization", `Bearer ${secret}`);
    let body: string | undefined;
    if (method === "GET") {
      for (const [field, value] of fields) target.searchParams.set(field, String(value));
    } else {
      headers.set("Content-Type", "application/json");
      body = JSON.stringify(Object.fromEntries(fields), exactly);
    }
    let response: Response;
    try {
      response = await send(new Request(target, { method, headers, body, signal }));
    } catch (cause) {
      signal?.throwIfAborted();
      throw new KeelsonError("server_unavailable", `Cannot reach ${api}: ${messageOf(cause)}`, { cause });
    }
    if (!response.ok) throw await refusalOf(response);
    return response;
  };

  const methods = (Object.keys(ADDRESSES) as RouteName[]).map((name) => [
    name,
    async (request?: object, options?: CallOptions): Promise<unknown> =>
      (await call(name, request, options)).json(),
  ]);
  const raw: Pick<Client, RawRouteName> = {
    events: (request, options) =>
      follow((cursor = request.cursor) => call("events", { ...request, cursor }, options), options?.signal),
    artifact: (request, options) => call("artifact", request, options),
    metrics: async (request, options) => (await call("metrics", request, options)).text(),
  };
  return { ...Object.fromEntries(methods), ...raw };
}
