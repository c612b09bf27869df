// npm run soak:temporal [-- brief|wide|long [SIZE]]
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "../../dist/index.js";
import { startPostgres } from "../support/postgres.ts";
import { fixture, keelson, startKeelson } from "../support/processes.ts";
import { startTarget } from "../support/target.ts";
import { historiesOf, measure, startTemporal } from "../support/temporal.ts";

const CONFIG = fixture("temporal-config.js");
const [only, size] = process.argv.slice(2);
const folder = realpathSync(mkdtempSync(join(tmpdir(), "keelson-soak-")));
const [postgres, server] = [
  await startPostgres({ settings: { fsync: "on" } }),
  await startTemporal({ durable: true }),
];
const db = postgres.fresh();
const flags = ["--db", db, "--temporal", server.address];
const reader = await createRuntime({ db, adopt: false });
let worker = null;

async function killServer() {
  await server.stop("SIGKILL");
  await sleep(2000);
  await server.start();
}

async function replaceWorker() {
  worker.child.kill("SIGKILL");
  await worker.ended;
  worker = startKeelson(["work", "--config", CONFIG, ...flags]);
}

/** Waits for something, and fails if a worker gives up or five minutes pass with no `progress`. */
async function until(holds, progress) {
  for (let [seen, at] = [progress(), Date.now()]; !(await holds()); await sleep(100)) {
    if (progress() !== seen) [seen, at] = [progress(), Date.now()];
    assert.ok(Date.now() - at < 300_000, `Stuck at ${seen}:\n${worker.output.stderr.slice(-2000)}`);
    assert.ok(!worker.child.exitCode, worker.output.stderr.slice(-2000));
  }
}

/** The process that starts the run is killed a quarter of the way, the server at half, and the next worker at three quarters. */
async function counting(name, input) {
  const [log, file] = [`${name}.log`, `${name}.mjs`].map((each) => join(folder, each));
  writeFileSync(log, "");
  writeFileSync(file, `export { ${name} as default } from ${JSON.stringify(CONFIG)};`);
  const lines = () => readFileSync(log, "utf8").split("\n").slice(0, -1);
  const done = () => new Set(lines()).size;
  worker = startKeelson(["run", file, "--input", JSON.stringify({ ...input, log }), ...flags]);
  const latest = async () => (await reader.list({ workflow: name }))[0];
  for (const [index, blow] of [replaceWorker, killServer, replaceWorker].entries()) {
    await until(() => done() >= (input.size * (index + 1)) / 4, done);
    assert.equal((await latest()).status, "running");
    console.error(`${name}: ${blow.name} at ${done()}, after ${Math.round(performance.now() / 1000)} s`);
    await blow();
  }
  await until(async () => (await latest()).status !== "running", done);
  const { id, status, output, error } = await reader.show((await latest()).id);
  assert.deepEqual({ status, output, error }, { status: "done", output: input.size, error: undefined });
  return { id, size: input.size, stepsRunAgain: lines().length - input.size };
}

/** Its process is killed while it gathers evidence, and the server while the publication is in flight. */
async function brief() {
  const docs = join(folder, "docs");
  mkdirSync(docs);
  writeFileSync(join(docs, "policy.md"), "Refunds are accepted within 30 days of purchase.\n");
  let restarted = null;
  const target = await startTarget({
    async onPost({ store, reply }) {
      await server.stop("SIGKILL");
      reply(201, store());
      restarted = sleep(2000).then(server.start);
    },
  });
  const input = JSON.stringify({
    question: "Within how many days are refunds accepted?",
    folder: docs,
    publishTo: target.url,
  });
  const run = ["run", fixture("doomed-brief.js"), "--key", "brief", "--input", input, ...flags, "--json"];
  assert.equal((await keelson(run, { env: { KILL_AFTER_COMMITS: "5" } })).signal, "SIGKILL");
  const { id, waiting } = (await keelson(run)).json;
  const { json, stderr } = await keelson([
    "approve",
    waiting[0].id,
    "--digest",
    waiting[0].digest,
    "--db",
    db,
    "--json",
  ]);
  await restarted;
  target.close();
  assert.deepEqual([json?.status, target.posts.length, restarted !== null], ["done", 1, true], stderr);
  return { id, posts: target.posts.length };
}

const PARTS = {
  brief,
  wide: () => counting("wide", { size: Number(size ?? 10_000), waveMs: 3000 }),
  long: () => counting("long", { size: Number(size ?? 5000) }),
};
try {
  for (const name of only ? [only] : Object.keys(PARTS)) {
    const began = performance.now();
    const { id, ...report } = await PARTS[name]();
    const seconds = Math.round((performance.now() - began) / 1000);
    const verified = await keelson(["verify", id, "--db", db]);
    assert.equal(verified.code, 0, verified.stdout + verified.stderr);
    console.log({ name, ...report, seconds, ...measure(await historiesOf(server.address, id)).figures });
    worker?.child.kill("SIGKILL");
  }
} finally {
  worker?.child.kill("SIGKILL");
  await reader.close();
  rmSync(folder, { recursive: true });
}
