import { once } from "node:events";
import {
  createServer as createHttpServer,
  type Server as HttpServer,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { fileURLToPath } from "node:url";
import { getRequestListener } from "@hono/node-server";
import { KeelsonError, messageOf } from "../core/error.ts";
import { Settings } from "../graph/settings.ts";
import type { Runtime } from "../runtime/options.ts";
import { appOf } from "./app.ts";
import { isLoopback } from "./browser-guards.ts";
import { Notifier } from "./notices/notifier.ts";
import { type ServerOptions, siteOf } from "./options.ts";

export const DEFAULT_PORT = 7433;
/** How long requests in hand get when the server closes. */
const GRACE_MS = 2000;

export interface ListenOptions {
  /** 7433 unless set. 0 takes any that is free. */
  port?: number;
  /** 127.0.0.1 unless set. Any other than loopback needs `origins`. */
  host?: string;
}

/** The API and the console. Mount `fetch` or `listener` in your own server, or call `listen`. */
export interface Server {
  /** For Hono, Next.js and others that speak the Fetch API. */
  fetch(request: Request): Promise<Response>;
  /** For `node:http` and Express. It must come before anything that reads the body. */
  listener(request: IncomingMessage, response: ServerResponse): void;
  /** Listens on a port, and gives the console's address. */
  listen(options?: ListenOptions): Promise<string>;
  /** Ends its event streams, and stops listening and looking for notices to send. The runtime stays open. */
  close(): Promise<void>;
}

async function shut(http: HttpServer): Promise<void> {
  const idle = setInterval(() => http.closeIdleConnections(), 10);
  const late = setTimeout(() => http.closeAllConnections(), GRACE_MS);
  await new Promise((resolve) => http.close(resolve));
  clearInterval(idle);
  clearTimeout(late);
}

/** Puts a runtime behind the HTTP API and the console. */
export function createServer(runtime: Runtime, options: ServerOptions = {}): Server {
  const closing = new AbortController();
  const site = siteOf(runtime, options, closing.signal);
  const app = appOf(site, options.console ?? fileURLToPath(new URL("../../dist/console", import.meta.url)));
  const fetch = async (request: Request): Promise<Response> => app.fetch(request);
  const listener = getRequestListener(fetch, { overrideGlobalObjects: false });
  const listening: HttpServer[] = [];
  const watching = site.notices.length > 0 ? new Notifier(site).watch() : undefined;

  return {
    fetch,
    listener,
    async listen(place = {}) {
      const settings = new Settings("listen", "invalid_option");
      settings.only(place, ["port", "host"]);
      const { port = DEFAULT_PORT, host = "127.0.0.1" } = place;
      if (settings.count(port, "port", 0) > 65_535) settings.refuse("port must be at most 65535.");
      const name = isIPv6(host) ? `[${host}]` : host;
      const outside = isLoopback(name)
        ? undefined
        : (site.origins[0] ??
          settings.refuse(
            `${host} is not loopback, so say by what address people reach it, in origins or with --origin.`,
          ));
      const http = createHttpServer({ requestTimeout: 60_000 }, listener).listen(port, host);
      await once(http, "listening").catch((error: unknown) => {
        const why =
          Object(error).code === "EADDRINUSE" ? "it is in use. Pick another with --port" : messageOf(error);
        throw new KeelsonError("invalid_option", `Cannot listen on port ${port} of ${host}: ${why}.`, {
          cause: error,
        });
      });
      listening.push(http.on("error", site.report));
      return `${outside?.origin ?? `http://${name}:${(http.address() as AddressInfo).port}`}${site.basePath}/`;
    },
    async close() {
      closing.abort(new KeelsonError("runtime_closed", "The server has closed."));
      await Promise.all([watching, ...listening.splice(0).map(shut)]);
    },
  };
}

/** The link that signs a browser in with a code of `runtime.tokens.createCode`. A fragment is sent to no server, and so is in no log. */
export function signInLink(url: string, code: string): string {
  return `${url.replace(/\/?$/, "/")}#code=${code}`;
}
