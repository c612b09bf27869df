import { readFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { workflow } from "keelson";
import { createClient } from "keelson/client";
import { createServer } from "keelson/server";
import { expect, test } from "vitest";
import { addressOf, PARAMETER } from "../../src/api/addresses.ts";
import { ROUTES } from "../../src/api/routes.ts";
import { eventsOf, open, scratch, scratchDb } from "../support/scratch.ts";
import { publishing, reaching, refused, site, started } from "./site.ts";

const names = Object.keys(ROUTES);
const DIGEST = "0".repeat(64);
const BODIES = {
  approve: { digest: DIGEST },
  revise: { digest: DIGEST, value: 1 },
  resolve: { resolution: "absent" },
  signal: { name: "go" },
  fork: { from: "editor" },
};

function requestFor(name, id = "run_none") {
  const { method, path } = addressOf(name);
  const filled = path.replace(PARAMETER, (_, field) =>
    field === "digest" ? DIGEST : encodeURIComponent(id),
  );
  return [
    `/api${filled}`,
    { method, body: method === "POST" ? JSON.stringify(BODIES[name] ?? {}) : undefined },
  ];
}

test("every route but two refuses a caller with no token, a wrong one, a revoked one or an expired one", async () => {
  const { runtime, admin, as } = await site();
  const [revoked, expired] = [await as("a", ["admin"]), await as("b", ["admin"])];
  await runtime.tokens.revoke("a");
  await runtime.tokens.expire(expired.token.id);
  const wrong = admin.secret.replace(/.$/, (last) => (last === "A" ? "B" : "A"));
  for (const secret of ["", wrong, revoked.secret, expired.secret]) {
    const answered = [];
    for (const name of names) {
      const [path, init] = requestFor(name);
      const response = await admin.raw(path, {
        ...init,
        headers: { Authorization: secret && `Bearer ${secret}` },
      });
      if (response.status !== 401) answered.push(name);
    }
    expect(answered).toEqual(["health", "signIn"]);
  }
});

test("every route refuses each role that is too weak for it, and no other", async () => {
  const { as } = await site({ authenticate: () => ({ name: "guest", roles: ["editor"] }) });
  const changing = names.filter(
    (name) => (addressOf(name).method === "POST" && !name.startsWith("sign")) || name === "signal",
  );
  const reviewing = ["approve", "deny", "revise"];
  const forbidden = async ({ raw }, headers = {}) => {
    const found = [];
    for (const name of names) {
      const [path, init] = requestFor(name);
      if ((await raw(path, { ...init, headers })).status === 403) found.push(name);
    }
    return found;
  };
  const viewer = await as("v", ["viewer", "editor"]);
  expect(await forbidden(viewer)).toEqual(changing);
  expect(await forbidden(await as("r", ["reviewer"]))).toEqual(
    changing.filter((name) => !reviewing.includes(name)),
  );
  expect(await forbidden(await as("o", ["operator"]))).toEqual(reviewing);
  expect(await forbidden(await as("a", ["admin"]))).toEqual([]);
  expect(await forbidden(await as("t", ["admin"], "acme"))).toEqual(["metrics", "mailboxes"]);
  expect(await forbidden(viewer, { Authorization: "" })).toEqual(
    names.filter((name) => !["health", "signIn", "signOut", "me"].includes(name)),
  );
});

test("a token that is confined to a tenant cannot tell another tenant's run from none, on any route", async () => {
  const { as, admin } = await site({ workflows: [publishing({ send: () => {} })] });
  const [acme, other] = [await as("ann", ["admin"], "acme"), await as("bob", ["admin"], "other")];
  const { id, root, waiting } = await started(acme, { workflow: "post", input: "a", key: "k" });
  const shared = await started(admin, { workflow: "post", input: "b", key: "k" });
  expect(root.tenant).toBe("acme");
  for (const name of names.filter((each) => addressOf(each).parameters.includes("id"))) {
    for (const target of [waiting[0].id, shared.id, "run_none"]) {
      const response = await other.raw(...requestFor(name, target));
      expect([name, response.status, (await response.json()).error.message]).toEqual([
        name,
        404,
        `There is no run "${target.split("/")[0]}".`,
      ]);
    }
  }
  expect([(await other.runs()).runs, (await other.inbox()).items]).toEqual([[], []]);
  for (const request of [{ run: id }, { after: `${id}/a` }])
    await expect(other.inbox(request)).rejects.toMatchObject(refused("not_found", 404));
  await expect(other.runs({ tenant: "acme" })).rejects.toMatchObject(refused("forbidden", 403));
  await expect(other.start({ workflow: "post", tenant: "acme" })).rejects.toMatchObject(
    refused("forbidden", 403),
  );
  expect([(await acme.inbox()).items.length, (await admin.inbox()).items.length]).toEqual([1, 2]);
  expect((await admin.runs({ tenant: "acme" })).runs.map((run) => run.id)).toEqual([id]);
});

test("a review needs its role, and records who was authenticated", async () => {
  const { as, admin } = await site({ workflows: [publishing({ send: () => {} })] });
  const [ann, bob] = [await as("ann", ["reviewer", "editor"]), await as("bob", ["reviewer", "legal"])];
  const run = await started(admin, { workflow: "post", input: "text" });
  const { id, digest } = run.waiting[0];
  for (const answer of [
    () => bob.approve({ id, digest }),
    () => bob.deny({ id }),
    () => bob.revise({ id, digest, value: "x" }),
  ])
    await expect(answer()).rejects.toThrow('This review needs the role "editor", which bob lacks.');
  expect([
    (await bob.inbox({ mine: true })).items.length,
    (await ann.inbox({ mine: true })).items.length,
  ]).toEqual([0, 1]);
  await expect(ann.approve({ id, digest, by: "the director" })).rejects.toThrow('Unrecognized key: "by"');
  await ann.approve({ id, digest });
  expect((await reaching(admin, run.id, "done")).output).toBe("ann");
});

test.each([
  [
    "revoking the token",
    (tokens, { id }) => tokens.revoke(id),
    "the token with which ann approved it has been revoked",
  ],
  ["taking the role away", (tokens) => tokens.setRoles("ann", ["reviewer"]), "has since lost the role"],
  [
    "taking reviewer away",
    (tokens) => tokens.setRoles("ann", ["viewer", "editor"]),
    "has since lost the role",
  ],
  ["the token's expiry", (tokens, { id }) => tokens.expire(id), undefined],
  ["revoking her other token", (tokens, _, other) => tokens.revoke(other.id), undefined],
])("after an approval and before another runtime sends it: %s", async (_, change, reason) => {
  const [db, sent] = [scratchDb(), []];
  const post = publishing({ send: (payload) => void sent.push(payload) });
  const { runtime, as } = await site({ db });
  const starter = await open({ db, workflows: [post] });
  const { id, waiting } = await starter.run(post, "text");
  await starter.close();
  const [ann, again] = [await as("ann", ["reviewer", "editor"]), await as("ann", ["reviewer", "editor"])];
  for (const client of [ann, again]) await client.approve({ id: waiting[0].id, digest: waiting[0].digest });
  await change(runtime.tokens, ann.token, again.token);

  const result = await (await open({ db, workflows: [post] })).resume(id);
  expect([result.status, sent]).toEqual(reason ? ["denied", []] : ["done", ["text"]]);
  expect(result.error?.message ?? "").toContain(reason ?? "");
  expect(await eventsOf(runtime, id, "effect.sending")).toHaveLength(sent.length);
});

test.each([
  ["keeps her roles", () => {}, ["text"]],
  ["is seen again without the role", (_, roles, ann) => roles.pop() && ann.me(), []],
  ["has her approvals revoked", (tokens) => tokens.revoke("ann"), []],
])("after an approval through the hook and before the send, she %s", async (_, change, expected) => {
  const [db, sent, roles] = [scratchDb(), [], ["reviewer", "editor"]];
  const post = publishing({ send: (payload) => void sent.push(payload) });
  const { runtime, server } = await site({ db, authenticate: () => ({ name: "ann", roles }) });
  const starter = await open({ db, workflows: [post] });
  const { id, waiting } = await starter.run(post, "text");
  await starter.close();
  const ann = createClient({ url: "http://localhost", fetch: server.fetch });
  await ann.approve({ id: waiting[0].id, digest: waiting[0].digest });
  await change(runtime.tokens, roles, ann);

  const { status } = await (await open({ db, workflows: [post] })).resume(id);
  expect([status, sent]).toEqual([expected.length > 0 ? "done" : "denied", expected]);
});

test("a sign-in code works once, no secret is stored, and no workflow can reach the tokens", async () => {
  const db = scratchDb();
  const prying = workflow("prying").done((_, { memory }) => memory("").list());
  const { runtime, server, admin } = await site({ db });
  const code = await runtime.tokens.createCode({ name: "ann", roles: ["viewer"] });
  const client = (token?) => createClient({ url: "http://localhost", fetch: server.fetch, token });
  const tries = await Promise.allSettled([client().signIn({ code }), client().signIn({ code })]);
  expect(tries.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  const { token } = tries.find(({ value }) => value).value;
  expect(await client(token).me()).toEqual({
    name: "ann",
    roles: ["viewer"],
    may: { read: true, review: false, operate: false },
  });
  expect([await client(token).signOut(), await admin.signOut()]).toEqual([{ ended: true }, { ended: false }]);
  await expect(client(token).me()).rejects.toMatchObject(refused("unauthenticated", 401));
  expect((await runtime.run(prying, undefined)).error.code).toBe("invalid_option");
  await expect(runtime.tokens.create({ name: "bob", roles: ["editor"] })).rejects.toThrow(
    "goes beside reviewer",
  );
  await runtime.close();
  const stored = readFileSync(db, "latin1");
  expect(
    [code, token.slice(-43), admin.secret.slice(-43), admin.token.id].map((text) => stored.includes(text)),
  ).toEqual([false, false, false, true]);
});

test("the hook names the caller, and its failure is told to the owner alone", async () => {
  const identities = {
    ann: { name: "ann@example.com", roles: ["admin"], email: "extra" },
    odd: { name: "x", roles: "admin" },
  };
  const { server, errors } = await site({
    workflows: [publishing({ send: () => {} })],
    authenticate: (request) => identities[request.headers.get("Cookie")],
  });
  const client = (Cookie) =>
    createClient({ url: "http://localhost", fetch: server.fetch, headers: { Cookie } });
  const { id, waiting } = await started(client("ann"), { workflow: "post", input: 1 });
  await client("ann").approve({ id: waiting[0].id, digest: waiting[0].digest });
  expect((await reaching(client("ann"), id, "done")).output).toBe("ann@example.com");
  await expect(client("nobody").runs()).rejects.toMatchObject(refused("unauthenticated", 401));
  await expect(client("odd").runs()).rejects.toThrow("The server failed. Its log says why.");
  expect(errors[0].message).toContain("its roles must be a list");
});

test("it answers only to its own names and pages, and listens beyond loopback only when told how it is reached", async () => {
  const { admin, server, runtime } = await site({ origins: ["https://ops.example.test"] });
  const statusOf = async (url, Origin?) =>
    (await admin.raw(url, { headers: Origin ? { Origin } : {} })).status;
  expect([
    await statusOf("http://ops.example.test/api/me", "https://ops.example.test"),
    await statusOf("http://127.0.0.1:9/api/me", "http://127.0.0.1:9"),
    await statusOf("http://other.example.test/api/health"),
    await statusOf("http://other.example.test/api/me"),
    await statusOf("http://127.0.0.1.example.test/"),
    await statusOf("http://127.0.0.1:9/api/me", "http://127.0.0.1:10"),
    await statusOf("http://ops.example.test/api/me", "http://ops.example.test"),
    await statusOf("/api/me", "null"),
  ]).toEqual([200, 200, 200, 403, 403, 403, 403, 403]);
  const allowed = async (Origin) =>
    (await admin.raw("/api/runs", { method: "OPTIONS", headers: { Origin } })).headers.get(
      "Access-Control-Allow-Origin",
    );
  expect([await allowed("https://ops.example.test"), await allowed("https://other.example.test")]).toEqual([
    "https://ops.example.test",
    null,
  ]);

  const url = await server.listen({ port: 0 });
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/$/);
  const misnamed = await new Promise((resolve) =>
    httpRequest(`${url}api/me`, { headers: { Host: "other.example.test" } }, resolve).end(),
  );
  expect(misnamed.resume().statusCode).toBe(403);
  await expect(server.listen({ port: Number(new URL(url).port) })).rejects.toThrow("it is in use");
  await expect(createServer(runtime).listen({ host: "0.0.0.0", port: 0 })).rejects.toThrow("is not loopback");
  expect(() => createServer(runtime, { origins: ["ops.example.test"] })).toThrow("is not an origin");
});

test("the console's files come under a strict policy, beneath any prefix, and no other file does", async () => {
  const folder = scratch({ "console/index.html": "<p>", "console/assets/app.js": "0", "secret.txt": "no" });
  const { admin } = await site({ console: `${folder}/console`, basePath: "/ops/keelson" });
  const page = await admin.raw("/ops/keelson/");
  expect([await page.text(), page.headers.get("X-Content-Type-Options")]).toEqual(["<p>", "nosniff"]);
  expect(page.headers.get("Content-Security-Policy")).toMatch(
    /^default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'$/,
  );
  expect((await admin.raw("/ops/keelson/assets/app.js")).headers.get("Content-Type")).toContain(
    "text/javascript",
  );
  expect((await admin.raw("/ops/keelson")).headers.get("Location")).toBe("./keelson/");
  for (const path of [
    "/ops/keelson/..%2Fsecret.txt",
    "/ops/keelson/assets",
    "/ops/keelson/api/none",
    "/api/me",
  ])
    expect((await admin.raw(path)).status).toBe(404);
  expect((await admin.me()).name).toBe("root");
});

test("size, nesting and rate have limits, and one caller's rate is not another's", async () => {
  const echo = workflow("echo").done(({ input }) => input);
  const { admin, as } = await site({
    workflows: [echo],
    limits: { bodyBytes: 50_000, requestsPerSecond: 2 },
  });
  const post = async (input) => {
    const response = await admin.raw("/api/runs", {
      method: "POST",
      body: `{"workflow":"echo","input":${input}}`,
    });
    return [response.status, (await response.json()).error?.message];
  };
  expect(await post(`"${"x".repeat(50_000)}"`)).toEqual([
    413,
    "A request's body may have at most 50000 bytes.",
  ]);
  expect(await post(`${"[".repeat(512)}${"]".repeat(512)}`)).toEqual([200, undefined]);
  expect(await post(`${"[".repeat(20_000)}${"]".repeat(20_000)}`)).toEqual([
    413,
    "input is nested more than 512 deep.",
  ]);
  expect((await post('{"$k":"array","v":[4000000000,{}]}'))[0]).toBe(413);
  for (const input of [
    '{"a":1,"a":2}',
    "9007199254740993",
    '{"$k":"date","v":"soon"}',
    '{"$k":"text@","v":"00"}',
    '{"$k":"bytes","v":["Uint8Array",1e9]}',
    "{",
  ])
    expect([input, (await post(input))[0]]).toEqual([input, 400]);
  const plain = await admin.raw("/api/runs", {
    method: "POST",
    body: '{"workflow":"echo"}',
    headers: { "Content-Type": "text/plain" },
  });
  expect(plain.status).toBe(400);

  const [eager, calm] = [await as("eager", ["viewer"]), await as("calm", ["viewer"])];
  for (const headers of [{}, { Authorization: "" }]) {
    const responses = await Promise.all(Array.from({ length: 60 }, () => eager.raw("/api/me", { headers })));
    expect([
      responses[19].status === 429,
      responses.at(-1).status,
      responses.at(-1).headers.get("Retry-After"),
    ]).toEqual([false, 429, "1"]);
  }
  expect((await calm.me()).name).toBe("calm");
});
