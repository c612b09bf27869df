// npm run record:histories: adds the histories that this version writes to those that every later one must replay.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import proto from "@temporalio/proto";
import { createRuntime, quorum, signal, workflow } from "../../dist/index.js";
import { temporal } from "../../dist/temporal/index.js";
import { version } from "../../package.json" with { type: "json" };
import { openStore } from "../../src/stores/open.ts";
import { fixture } from "../support/processes.ts";
import { historiesOf, measure, startTemporal } from "../support/temporal.ts";

/** A history keeps an error's fields, and a stack would name this machine's folders. */
Error.stackTraceLimit = 0;

const accepted = { evidence: () => true };
const once =
  (message) =>
  (_, { attempt, key }) =>
    seen.has(key ?? message) ? attempt : seen.add(key ?? message) && Promise.reject(new Error(message));
const seen = new Set();
const opening = workflow("varied")
  .step("flaky", once("Not yet."), { retry: { attempts: 2, delay: 50 } })
  .parallel("found", { a: () => 1, b: () => 2, never: () => new Promise(() => {}) }, { join: quorum(2) })
  .map(
    "wide",
    () => Array.from({ length: 120 }, (_, n) => n),
    (n) => n,
    { concurrency: Infinity },
  )
  .loop(
    "counted",
    () => 0,
    (n) => n + 1,
    { until: (n) => n === 4, max: 4 },
  )
  .wait("nap", { over: "50ms" })
  .step("spent", async (_, { reserve }) => (await reserve({ tokens: 9 })).settle({ tokens: 5 }));
const varied = (review) =>
  opening
    .review(review, { of: "input" })
    .effect("sent", { send: once("Reset."), resource: "printer" }, { of: "input", requires: [review] })
    .wait("pause", { go: signal() })
    .done(() => "done", accepted);

const server = await startTemporal();
const store = await openStore(":memory:");
const runtime = await createRuntime({
  db: store,
  host: temporal({ address: server.address, maxHistory: 80 }),
});

const { id } = await runtime.run(varied("editor"), null);
await runtime.migrate(id, { to: varied("legal"), rename: { editor: "legal" }, by: "operator" });
const [review] = (await runtime.resume(id)).waiting;
await runtime.approve(review.id, { digest: review.digest, by: "reviewer" });
await runtime.resolve((await runtime.resume(id)).waiting[0].id, { resolution: "absent", by: "operator" });
await runtime.signal(id, "go", undefined, { by: "operator" });
assert.equal((await runtime.resume(id)).status, "done");

const cancelled = await runtime.start(
  workflow("hangs")
    .step("work", () => new Promise(() => {}))
    .done(() => 1),
  null,
);
await runtime.cancel(cancelled, { by: "operator" });

const stored = { histories: [], blobs: {} };
for (const run of [id, cancelled]) {
  const histories = await historiesOf(server.address, run);
  for (const history of histories) {
    const bytes = proto.temporal.api.history.v1.History.encode(history).finish();
    stored.histories.push({ run, history: Buffer.from(bytes).toString("base64") });
  }
  for (const hash of measure(histories)
    .payloads.map(String)
    .filter((text) => /^[0-9a-f]{64}$/.test(text)))
    stored.blobs[hash] = Buffer.from(await store.blob(hash)).toString("base64");
}
await runtime.close({ grace: 0 });
writeFileSync(fixture(`histories/${version}.json.gz`), gzipSync(JSON.stringify(stored)));
console.log(`Recorded ${stored.histories.length} histories.`);
