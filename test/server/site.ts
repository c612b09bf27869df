import { effect, workflow } from "keelson";
import { createClient } from "keelson/client";
import { createServer } from "keelson/server";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";
import { ROUTES } from "../../src/api/routes.ts";
import { eventually, open } from "../support/scratch.ts";

/** Fails if a reply does not fit its route's schema, or has a field that the schema does not declare. */
function checked(client) {
  const methods = Object.entries(client).map(([name, call]) => {
    if (ROUTES[name].media) return [name, call];
    const checking = async (...given) => {
      const reply = await call(...given);
      expect(ROUTES[name].reply.parse(reply)).toEqual(reply);
      return reply;
    };
    return [name, checking];
  });
  return Object.fromEntries(methods);
}

/** A runtime behind a server that is called with no network. `as` gives a client with a new token. */
export async function site({
  db = ":memory:",
  workflows = [],
  mailboxes,
  model,
  runtime: more,
  ...options
} = {}) {
  const runtime = await open({ db, workflows, mailboxes, model, ...more });
  const errors = [];
  const server = createServer(runtime, {
    workflows,
    mailboxes,
    onError: (error) => errors.push(error),
    ...options,
  });
  onTestFinished(() => server.close());
  const as = async (name, roles, tenant?) => {
    const { secret, token } = await runtime.tokens.create({ name, roles, tenant });
    const client = checked(
      createClient({ url: `http://localhost${options.basePath ?? ""}`, token: secret, fetch: server.fetch }),
    );
    const raw = (path, { headers = {}, ...init } = {}) =>
      server.fetch(
        new Request(new URL(path, "http://localhost"), {
          ...init,
          headers: { Authorization: `Bearer ${secret}`, "Content-Type": "application/json", ...headers },
        }),
      );
    return { ...client, raw, secret, token };
  };
  return { runtime, server, errors, as, admin: await as("root", ["admin"]) };
}

export function reaching(client, id, status) {
  return eventually(async () => {
    const run = await client.run({ id });
    expect(run.status).toBe(status);
    return run;
  });
}

/** Starts a run, and gives it once it has a status. */
export async function started(client, request, status = "waiting") {
  return reaching(client, (await client.start(request)).id, status);
}

export function refused(code, status) {
  return { code, details: { status } };
}

/** Sends its input once an editor has approved it. */
export function publishing(action) {
  return workflow("post")
    .review("editor", { of: "input", role: "editor", edit: z.unknown() })
    .effect("sent", effect(action), { of: "input", requires: ["editor"] })
    .done(({ editor }) => editor.by, { evidence: () => true });
}
