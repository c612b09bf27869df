import { createServer as createHttpServer } from "node:http";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { Validator } from "@seriousme/openapi-schema-validator";
import { buildSync } from "esbuild";
import { Hono } from "hono";
import { agent, digestOf, goto, quorum, signal, tool, workflow } from "keelson";
import { createClient, decode, encode } from "keelson/client";
import { scriptedModel } from "keelson/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { ROUTES } from "../../src/api/routes.ts";
import { ROOT } from "../support/processes.ts";
import { eventually, gate } from "../support/scratch.ts";
import { publishing, reaching, refused, site, started } from "./site.ts";

const double = workflow("double", { input: z.object({ n: z.number(), on: z.date().optional() }) })
  .step("twice", ({ input }) => input.n * 2)
  .done(({ twice }) => twice);
const fail = (message) => () => Promise.reject(new Error(message));

test("runs are started once for a key, listed by filter and page, forked, signalled, raised and cancelled", async () => {
  const waits = workflow("waits", { budget: { tokens: 5, whenExhausted: "wait" } })
    .wait("word", { go: signal(z.date()) })
    .step("spend", (_, { reserve }) => reserve({ tokens: 10 }).then(() => 1))
    .done(({ word }) => word.value);
  const { admin } = await site({ workflows: [double, waits] });
  const { id } = await started(admin, { workflow: "double", input: { n: 2 }, key: "k" }, "done");
  const again = await admin.raw("/api/runs", {
    method: "POST",
    headers: { "Idempotency-Key": "k" },
    body: '{"workflow":"double","input":{"n":2}}',
  });
  expect(await again.json()).toEqual({ id });
  await expect(admin.start({ workflow: "double", input: { n: 3 }, key: "k" })).rejects.toMatchObject(
    refused("key_conflict", 409),
  );
  await expect(admin.start({ workflow: "double", input: {} })).rejects.toMatchObject({
    details: { issues: [{ path: "n" }] },
  });
  await expect(admin.start({ workflow: "triple" })).rejects.toThrow("It has: double, waits.");
  const fork = await admin.fork({ id, from: "twice" });
  expect((await reaching(admin, fork.id, "done")).output).toBe(4);

  const [one, two] = [
    await started(admin, { workflow: "waits" }),
    await started(admin, { workflow: "waits" }),
  ];
  const page = await admin.runs({ limit: 3 });
  expect(page.runs.map((run) => run.id)).toEqual([two.id, one.id, fork.id]);
  expect(await admin.runs({ limit: 3, before: page.next })).toEqual({
    runs: [expect.objectContaining({ id, key: "k" })],
  });
  expect((await admin.runs({ status: "waiting", workflow: "waits" })).runs).toHaveLength(2);
  await expect(admin.runs({ state: "done" })).rejects.toThrow('Unrecognized key: "state"');

  await admin.signal({ id: one.id, name: "go", value: encode(new Date(5)) });
  const { items } = await eventually(async () => {
    const inbox = await admin.inbox();
    expect(inbox.items).toMatchObject([{ kind: "budget" }]);
    return inbox;
  });
  expect(await admin.waiting({ id: items[0].id })).toMatchObject({ limit: { tokens: 5 }, mayAnswer: true });
  await admin.raise({ id: items[0].id, tokens: 5 });
  expect(decode((await reaching(admin, one.id, "done")).output)).toEqual(new Date(5));
  await admin.cancel({ id: two.id, note: "Not needed." });
  expect((await reaching(admin, two.id, "cancelled")).error.message).toContain("root");
});

test("what JSON lacks survives a review and an edit, and a stale approval is refused", async () => {
  const sent = [];
  const { admin } = await site({ workflows: [publishing({ send: (payload) => void sent.push(payload) })] });
  const payload = {
    cents: 2n ** 70n,
    at: new Date(0),
    tags: new Map([[1, new Set([-0, Number.NaN])]]),
    bytes: Buffer.from([0, 255]),
    none: undefined,
    odd: JSON.parse('{"$k":1,"__proto__":"\\ud800"}'),
  };
  await expect(admin.start({ workflow: "post", input: { at: new Date() } })).rejects.toThrow(
    "through encode()",
  );
  const run = await started(admin, { workflow: "post", input: encode(payload) });
  const first = await admin.waiting({ id: run.waiting[0].id });
  expect([digestOf(decode(first.payload)), first.previous]).toEqual([digestOf(payload), undefined]);

  await admin.revise({
    id: first.id,
    digest: first.digest,
    value: { ...first.payload, to: "bob" },
    note: "Wrong person.",
  });
  await expect(admin.approve({ id: first.id, digest: first.digest })).rejects.toMatchObject(
    refused("already_answered", 409),
  );
  const second = await admin.waiting({ id: (await reaching(admin, run.id, "waiting")).waiting[0].id });
  expect(second).toMatchObject({
    previous: { revision: 1, digest: first.digest, payload: first.payload },
    editedBy: "root",
    unlocks: ["sent"],
    history: [{ answer: "revise", by: "root", note: "Wrong person." }],
  });
  await expect(admin.waiting({ id: first.id })).rejects.toMatchObject(refused("not_open", 409));
  await expect(admin.approve({ id: second.id, digest: first.digest })).rejects.toMatchObject(
    refused("digest_mismatch", 409),
  );
  await admin.approve({ id: second.id, digest: second.digest });
  await reaching(admin, run.id, "done");
  expect(sent.map((each) => digestOf(each))).toEqual([digestOf({ ...payload, to: "bob" })]);
});

test("a review shows its sources, what is missing and the draft that rework replaced, and the graph shows how it came there", async () => {
  const inner = workflow("inner", { pattern: "fan-out" })
    .parallel("deep", { a: () => 1, b: fail("No index.") }, { join: "partial" })
    .done(() => ({ sources: [{ uri: "faq.html", quote: "14 days" }] }));
  const flow = workflow("report")
    .parallel(
      "found",
      { inner, web: fail("Offline."), wiki: () => ({ sources: ["wiki"] }) },
      { join: quorum(2) },
    )
    .step("draft", (_, { rework }) => ({ text: rework ? "good" : "bad", sources: ["policy.md"] }))
    .validate("cited", {
      of: "draft",
      check: ({ text }) => text === "good" || ["Not good."],
      rework: { to: "draft", max: 1 },
    })
    .review("editor", { of: "draft", onDeny: goto("done") })
    .done(() => 1);
  const { admin } = await site({ workflows: [flow, double] });
  const { id, waiting } = await started(admin, { workflow: "report" });
  expect(await admin.waiting({ id: waiting[0].id })).toMatchObject({
    previous: { payload: { text: "bad" } },
    passes: [{ guard: "cited", revision: 2 }],
    sources: [
      { uri: "policy.md", from: "draft" },
      { uri: "faq.html", quote: "14 days", from: "found.inner" },
      { uri: "wiki" },
    ],
    missing: [
      { join: "found", name: "web", status: "failed", reason: "Offline." },
      { join: "found.inner/deep", name: "b", reason: "No index." },
    ],
  });

  const { nodes, edges } = await admin.graph({ id });
  expect(nodes.map(({ name, visits, task }) => [name, visits, task?.status])).toEqual([
    ["input", 0, undefined],
    ["found", 1, "done"],
    ["draft", 2, "done"],
    ["cited", 2, "done"],
    ["editor", 1, "waiting"],
    ["done", 0, undefined],
  ]);
  expect(nodes[1].task.nested).toEqual({ done: 2, failed: 1 });
  expect(edges.filter(({ taken }) => !taken).map(({ from }) => from)).toEqual(["editor", "editor"]);
  expect(edges.find(({ kind }) => kind === "return")).toMatchObject({
    from: "cited",
    to: "draft",
    taken: true,
  });
  expect(await admin.graph({ id: nodes[1].nested[0].id })).toMatchObject({
    run: { workflow: "inner", pattern: "fan-out", status: "done" },
    parents: [{ id }],
  });
  expect((await admin.nested({ id, status: "failed" })).runs.map(({ error }) => error)).toEqual([
    "No index.",
    "Offline.",
  ]);
  expect(await admin.nested({ id: `${id}/found`, direct: true, offset: 2 })).toMatchObject({
    total: 3,
    runs: [{ workflow: "wiki" }],
  });
  expect(await admin.task({ id: `${id}/cited` })).toMatchObject({
    task: { status: "failed", voided: true, route: "on invalid" },
    error: { issues: [{ message: "Not good." }] },
  });
  expect((await admin.task({ id: `${id}/draft@2` })).output.text).toBe("good");
  expect((await admin.workflows()).workflows).toMatchObject([
    { name: "report", patterns: [{ pattern: "fan-out", workflows: ["inner"] }], effects: false },
    { name: "double", input: { properties: { n: { type: "number" }, on: {} }, required: ["n"] } },
  ]);
});

test("the inbox pages across and within runs, and has the reviews of a run that is still busy", async () => {
  const held = gate();
  const one = workflow("one")
    .review("ok", { of: "input" })
    .done(() => 1);
  const many = workflow("many")
    .parallel("both", {
      slow: () => held,
      asks: workflow("asks")
        .map("each", () => Array.from({ length: 12 }, (_, n) => `item ${n}`), one)
        .done(() => 1),
    })
    .done(() => 1);
  const { admin } = await site({ workflows: [one, many] });
  await started(admin, { workflow: "one", input: "first" });
  const { id } = await admin.start({ workflow: "many" });
  await eventually(async () =>
    expect(await admin.run({ id })).toMatchObject({ status: "running", waitingCount: 12 }),
  );
  expect((await admin.graph({ id })).nodes[1].task).toMatchObject({
    status: "running",
    nested: { running: 1, waiting: 1 },
  });
  const pages = [await admin.inbox({ limit: 5 })];
  const last = await admin.waiting({ id: pages[0].next });
  await admin.approve({ id: last.id, digest: last.digest });
  while (pages.at(-1).next) pages.push(await admin.inbox({ limit: 5, after: pages.at(-1).next }));
  expect(pages.flatMap(({ items }) => items.map(({ gist }) => gist))).toEqual([
    ...Array.from({ length: 12 }, (_, n) => `item ${n}`),
    "first",
  ]);
  expect([
    (await admin.inbox({ workflow: "one" })).items.length,
    (await admin.inbox({ kind: "effect" })).items.length,
  ]).toEqual([1, 0]);
  held.open();
});

test("an unknown effect shows each send and look-up, and is resolved", async () => {
  const { admin } = await site({
    workflows: [publishing({ send: fail("The line went dead."), lookup: () => ({ status: "not_found" }) })],
  });
  const { id, waiting } = await started(admin, { workflow: "post", input: "text" });
  await admin.approve({ id: waiting[0].id, digest: waiting[0].digest });
  const unknown = await admin.waiting({ id: (await reaching(admin, id, "waiting")).waiting[0].id });
  expect(unknown).toMatchObject({
    kind: "effect",
    payload: "text",
    looksUp: true,
    idempotent: false,
    passes: [{ by: "root" }],
  });
  expect(unknown.attempts).toMatchObject([
    { role: "send", sent: true, outcome: "failed", error: "The line went dead." },
    ...Array(3).fill({ role: "lookup", sent: false, finding: "not_found" }),
  ]);
  await admin.resolve({ id: unknown.id, resolution: "happened", receipt: encode(1n) });
  await reaching(admin, id, "done");
  expect(decode((await admin.task({ id: `${id}/sent` })).output)).toMatchObject({
    source: "person",
    by: "root",
    value: 1n,
  });
});

test("an agent's transcript has what the model saw beside what was stored, and its cost has causes", async () => {
  const log = Array.from({ length: 40_000 }, (_, n) => `line ${n}`).join("\n");
  const held = gate();
  const tools = {
    read: tool({ description: "Reads", kind: "read", input: z.object({}), execute: () => log }),
    slow: tool({ description: "Waits", kind: "read", input: z.object({}), execute: () => held }),
  };
  const model = scriptedModel([
    {
      toolCalls: [
        { tool: "read", input: {} },
        { tool: "slow", input: {} },
      ],
    },
    "All is well.",
  ]);
  const flow = workflow("looks")
    .child("helper", agent("helper", { tools }))
    .done(({ helper }) => helper.output);
  const { admin } = await site({ workflows: [flow], model: { model, price: { input: 1, output: 5 } } });
  const { id } = await admin.start({ workflow: "looks", input: "Look." });
  const helper = { id: `${id}/helper` };
  await eventually(async () =>
    expect((await admin.transcript(helper)).messages[2].parts).toMatchObject([{ tool: "read" }]),
  );
  held.open("ok");
  await reaching(admin, id, "done");
  expect((await admin.nested({ id, kind: "agent" })).runs).toMatchObject([helper]);
  const { messages } = await admin.transcript(helper);
  expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant"]);
  const { shown, stored } = messages[2].parts[0];
  expect(JSON.stringify(model.calls[1].prompt)).toContain(JSON.stringify(shown));
  expect(shown.length).toBeLessThan(4097);
  expect(await (await admin.artifact({ id, digest: stored.digest })).text()).toBe(log);
  await expect(admin.transcript({ id })).rejects.toThrow("is no agent");
  const usage = await admin.usage({ id });
  expect(usage.causes.map(({ cause }) => cause)).toContain("results of read");
  expect(usage.nodes).toMatchObject([{ node: "helper", tokens: usage.tokens, usd: usage.usd }]);
  expect(usage.outputUsd).toBeCloseTo((usage.output * 5) / 1e6, 9);
  for (const { first, again, usd } of usage.causes) expect(usd * 1e6).toBeCloseTo(first + again, -0.5);
  expect(usage.causes.reduce((sum, { usd }) => sum + usd, usage.outputUsd)).toBeCloseTo(usage.usd, 5);
});

test("the timeline pages tasks in order, and marks those on the critical path", async () => {
  const nap = (ms) => () => new Promise((resolve) => setTimeout(resolve, ms));
  const flow = workflow("timed")
    .parallel("both", { quick: nap(5), slow: nap(150) })
    .done(() => 1);
  const { admin } = await site({ workflows: [flow] });
  const { id } = await started(admin, { workflow: "timed" }, "done");
  const { tasks, chain, split, wallMs } = await admin.timeline({ id });
  expect(tasks.map(({ label, depth }) => [label, depth])).toEqual([
    ["both", 0],
    ["both.quick", 1],
    ["both.slow", 1],
    ["done", 0],
  ]);
  expect(tasks.slice(0, 3).map(({ critical }) => critical)).toEqual([true, false, true]);
  expect([
    chain.some(({ task }) => task === "both.slow"),
    Object.values(split).reduce((a, b) => a + b),
  ]).toEqual([true, wallMs]);
  expect(await admin.timeline({ id, offset: 1, limit: 1 })).toMatchObject({ total: 4, tasks: [tasks[1]] });
  expect((await admin.timeline({ id, critical: true })).tasks).toEqual(
    tasks.filter(({ critical }) => critical),
  );
});

test("an artifact is read by range, only through a run that holds it, and never as a page", async () => {
  const page = `<script>alert(1)</script>${"0123456789".repeat(60_000)}`;
  const flow = workflow("stores").done((_, { store }) => store(page, "text/html"));
  const { admin } = await site({ workflows: [flow, double] });
  const { id, output } = await started(admin, { workflow: "stores" }, "done");
  const read = async (Range) => {
    const response = await admin.raw(`/api/runs/${id}/artifacts/${output.digest}`, { headers: { Range } });
    return [response.status, response.headers.get("Content-Range"), response.ok && (await response.text())];
  };
  expect(await read("bytes=262140-262149")).toEqual([
    206,
    "bytes 262140-262149/600025",
    page.slice(262_140, 262_150),
  ]);
  expect(await read("bytes=-3")).toEqual([206, "bytes 600022-600024/600025", "789"]);
  expect(await read("bytes=600020-999999")).toEqual([206, "bytes 600020-600024/600025", "56789"]);
  expect(await read("bytes=600025-")).toEqual([416, "bytes */600025", false]);
  expect(await read("bytes=0-1,5-6")).toEqual([200, null, page]);
  expect(Object.fromEntries((await admin.artifact({ id, digest: output.digest })).headers)).toMatchObject({
    "content-type": "text/plain; charset=utf-8",
    "content-disposition": expect.stringMatching(/^attachment/),
    "content-security-policy": expect.stringContaining("sandbox"),
    "x-content-type-options": "nosniff",
  });
  const other = await admin.start({ workflow: "double", input: { n: 1 } });
  await expect(admin.artifact({ id: other.id, digest: output.digest })).rejects.toMatchObject(
    refused("not_found", 404),
  );
});

test("mailboxes take tasks, and tell their depth and pick-up latency, also as metrics", async () => {
  const { admin, runtime } = await site({ mailboxes: { maths: { workflow: double } } });
  const task = { mailbox: "maths", input: { n: 1 }, key: "k" };
  const { id } = await admin.submit(task);
  expect(await admin.submit(task)).toEqual({ id, created: false });
  expect((await admin.mailboxes()).mailboxes).toEqual([
    {
      mailbox: "maths",
      queued: 1,
      running: 0,
      waiting: 0,
      input: expect.objectContaining({ required: ["n"] }),
    },
  ]);
  const metrics = await admin.metrics();
  expect(metrics).toContain('keelson_mailbox_tasks{mailbox="maths",status="queued"} 1\n');
  expect(metrics).toContain('keelson_http_requests_total{route="submit",status="200"} 2\n');
  await runtime.work();
  await reaching(admin, id, "done");
  const [queued, claimed] = (await admin.receipts({ id })).attempts[0].receipts;
  const ms = claimed.at - queued.at;
  expect((await admin.mailboxes()).mailboxes[0].pickup).toEqual({
    tasks: 1,
    medianMs: ms,
    p95Ms: ms,
    maxMs: ms,
  });
});

test("the OpenAPI document is valid and has every route, and every reference in it leads somewhere", async () => {
  const document = await (await site()).admin.openapi();
  expect(await new Validator().validate(document)).toEqual({ valid: true });
  const operations = Object.values(document.paths).flatMap(Object.values);
  expect(operations.map(({ operationId }) => operationId).sort()).toEqual(Object.keys(ROUTES).sort());
  const references = Array.from(JSON.stringify(document).matchAll(/"\$ref":"(.*?)"/g), ([, to]) =>
    to.replace("#/components/schemas/", ""),
  );
  expect(new Set(references)).toEqual(new Set(Object.keys(document.components.schemas)));
  expect(document.paths["/waiting/{id}/approve"].post).toMatchObject({
    parameters: [{ name: "id", in: "path", required: true }],
    requestBody: {
      content: { "application/json": { schema: { required: ["digest"], additionalProperties: false } } },
    },
  });
});

test("it mounts in Hono and in node:http, and its client runs with nothing of Node's", async () => {
  const { server, admin } = await site({ workflows: [double] });
  const outer = new Hono().mount("/ops", server.fetch);
  expect(
    (await createClient({ url: "http://localhost/ops/", token: admin.secret, fetch: outer.fetch }).me()).name,
  ).toBe("root");

  const http = createHttpServer(server.listener);
  await new Promise((resolve) => http.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void http.close().closeAllConnections());
  const [bundle] = buildSync({
    entryPoints: [join(ROOT, "src/client/index.ts")],
    bundle: true,
    write: false,
    platform: "browser",
    globalName: "keelson",
  }).outputFiles;
  const location = { href: `http://127.0.0.1:${http.address().port}/#/inbox` };
  const script = `${bundle.text}
    const input = keelson.encode({ n: 4, on: new Date(0), bytes: new Uint8Array([1, 255]) });
    keelson.createClient({ url: ".", token }).start({ workflow: "double", input }).then(({ id }) => [id, keelson.decode(input).bytes[1]])`;
  const [id, byte] = await runInNewContext(script, {
    fetch,
    Request,
    Headers,
    URL,
    atob,
    btoa,
    location,
    token: admin.secret,
  });
  expect([(await reaching(admin, id, "done")).output, byte]).toEqual([8, 255]);
});
