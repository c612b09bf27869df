import { type Context, Hono } from "hono";
import { cors } from "hono/cors";
import { addressOf, PARAMETER, type RouteName } from "../api/addresses.ts";
import { ROUTES, type Route } from "../api/routes.ts";
import { KeelsonError } from "../core/error.ts";
import { type Caller, callerOf, checkRole, visibleRun } from "./access.ts";
import { checkPlace, secureHeaders } from "./browser-guards.ts";
import { consoleFiles } from "./console-files.ts";
import { about } from "./handlers/about.ts";
import { acting } from "./handlers/acting.ts";
import { artifact } from "./handlers/artifact.ts";
import { events } from "./handlers/events.ts";
import type { Handlers } from "./handlers/handler.ts";
import { reading } from "./handlers/reading.ts";
import { Metrics } from "./metrics.ts";
import type { Site } from "./options.ts";
import { Rate } from "./rate.ts";
import { readRequest } from "./read-request.ts";
import { refusalOf } from "./refusal.ts";

/** All that a stranger may send is a sign-in code. */
const STRANGER_BODY_BYTES = 1024;

/** Puts every route of the table behind the same checks, so that no handler can forget one. */
export function appOf(site: Site, consoleFolder: string | false): Hono {
  const { runtime, origins, basePath, limits, report, closed } = site;
  const metrics = new Metrics();
  const rate = new Rate(limits.requestsPerSecond);
  const handlers: Handlers<RouteName> = {
    ...about(site, metrics),
    ...reading(site),
    ...acting(site),
    ...events(site),
    ...artifact(site),
  };

  const admit = async (http: Request, route: Route): Promise<Caller> => {
    const caller = await callerOf(site, http);
    // Strangers share an allowance of their own, so they can use up no one else's.
    rate.take(caller?.key ?? "");
    if (!caller)
      throw new KeelsonError(
        "unauthenticated",
        "This needs a token that is still good, as Authorization: Bearer. Make one with: keelson token create",
      );
    checkRole(caller, route);
    return caller;
  };

  const answer = async (c: Context, name: RouteName): Promise<Response> => {
    const route: Route = ROUTES[name];
    const http = c.req.raw;
    closed.throwIfAborted();
    // A probe asks by whatever address it has.
    if (name !== "health") checkPlace(http, origins);
    const caller = route.needs === "anyone" ? undefined : await admit(http, route);
    const request = await readRequest(c, name, caller ? limits.bodyBytes : STRANGER_BODY_BYTES);
    const run =
      caller && typeof request.id === "string" ? await visibleRun(runtime, caller, request.id) : undefined;
    const reply = await handlers[name](request as never, { http, caller, run } as never);
    return route.media ? (reply as Response) : Response.json(reply);
  };

  const refuse = (error: unknown): Response => refusalOf(error, error === closed.reason ? () => {} : report);
  const app = new Hono();
  app.onError(refuse);
  app.notFound(() => refuse(new KeelsonError("not_found", "There is no such page.")));
  app.use(secureHeaders);
  app.use(
    `${basePath}/api/*`,
    cors({
      origin: origins.map(({ origin }) => origin),
      allowMethods: ["GET", "POST"],
      exposeHeaders: ["Content-Range"],
      maxAge: 600,
    }),
  );
  for (const name of Object.keys(ROUTES) as RouteName[]) {
    const { method, path } = addressOf(name);
    app.on(method, `${basePath}/api${path.replace(PARAMETER, ":$1")}`, async (c) => {
      const began = performance.now();
      const response = await answer(c, name).catch(refuse);
      metrics.count(name, response.status, performance.now() - began);
      return response;
    });
  }
  app.all(`${basePath}/api/*`, (c) => {
    throw new KeelsonError(
      "not_found",
      `There is no route ${c.req.method} ${c.req.path}. In an id, write each slash as %2F.`,
    );
  });
  if (consoleFolder === false) return app;
  const files = consoleFiles(consoleFolder, basePath);
  return app.get(`${basePath}/*`, (c, next) => {
    checkPlace(c.req.raw, origins);
    return files(c, next);
  });
}
