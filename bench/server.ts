// npm run bench:server [-- --db FILE|URL]: how soon `keelson serve` lists many runs, and the console opens a large one.
// A database that is named is filled once and kept.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { createRuntime, type Runtime, workflow } from "keelson";
import { type Client, createClient, type RequestOf } from "keelson/client";
import { launchChromium } from "../test/support/chromium.ts";
import { BIN } from "../test/support/processes.ts";

const RUNS = 100_000;
const TASKS = 10_000;
const LIST_MS = 100;
const OPEN_MS = 2000;
const LISTINGS = 21;
const OPENINGS = 5;
/** Longer than the server keeps what it has read of a run, so that every opening reads it anew. */
const FORGETTING_MS = 3200;

const small = (name: string) =>
  workflow<number>(name).done(
    ({ input }) => (input % 1000 === 7 ? Promise.reject(new Error("No.")) : input),
    { retry: 1 },
  );
const [invoice, refund] = [small("invoice"), small("refund")];
const reviewed = workflow<number>("reviewed")
  .review("editor", { of: "input" })
  .done(() => 1);
const LARGE = [
  workflow("wide")
    .map(
      "items",
      () => Array.from({ length: TASKS }, (_, n) => n),
      (n) => n,
    )
    .done(() => 1),
  workflow("long")
    .loop(
      "passes",
      () => 0,
      (n) => n + 1,
      { until: (n) => n >= TASKS, max: TASKS },
    )
    .done(() => 1),
];

/** Every run is really run. The oldest are the rare ones, so that a filter has to pass all the rest. */
async function fill(runtime: Runtime): Promise<void> {
  if ((await runtime.list({ workflow: "invoice", key: `order-${RUNS - 1}` })).length > 0) return;
  console.error(`Running ${RUNS} runs…`);
  let next = 0;
  const lane = async (): Promise<void> => {
    for (let n = next++; n < RUNS; n = next++) {
      const flow = n < 10 ? refund : n < 210 ? reviewed : invoice;
      await runtime.run(flow, n, { key: `order-${n}`, tenant: n % 2 ? undefined : `tenant-${n % 20}` });
    }
  };
  await Promise.all(Array.from({ length: 200 }, lane));
}

async function measure(
  name: string,
  count: number,
  limitMs: number,
  act: () => Promise<number>,
): Promise<void> {
  const times: number[] = [];
  while (times.length < count) times.push(await act());
  times.sort((a, b) => a - b);
  const [median = 0, slowest = 0] = [times[count >> 1], times.at(-1)];
  if (slowest >= limitMs) process.exitCode = 1;
  const cells = [median, slowest].map((ms) => ms.toFixed(1).padStart(9));
  console.log(`${name.padEnd(44)}${cells.join("")}  ${slowest < limitMs ? "under" : "NOT under"} ${limitMs}`);
}

async function timed(act: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await act();
  return performance.now() - began;
}

async function measureLists(client: Client): Promise<void> {
  const [old] = (await client.runs({ key: "order-301" })).runs;
  const lists: [string, RequestOf<"runs">, found: number][] = [
    ["newest", {}, 50],
    ["a page near the oldest", { before: old?.id }, 50],
    ["a rare status", { status: "failed" }, 50],
    ["a status that none has", { status: "cancelled" }, 0],
    ["a rare workflow", { workflow: "refund" }, 10],
    ["a tenant and a status", { tenant: "tenant-4", status: "waiting" }, 10],
    ["search, many matches", { search: "ORDER-9" }, 50],
    ["search, one old match", { search: old?.id.slice(-10) }, 1],
    ["search, no match", { search: "nothing has this" }, 0],
    ["search and two filters", { search: "order-1234", workflow: "invoice", status: "done" }, 11],
  ];
  for (const [name, request, found] of lists)
    await measure(`list: ${name}`, LISTINGS, LIST_MS, () =>
      timed(async () => {
        const { length } = (await client.runs(request)).runs;
        if (length !== found) throw new Error(`"${name}" found ${length} runs, and not ${found}.`);
      }),
    );
  await measure("inbox: 50 of 200 old reviews", LISTINGS, LIST_MS, () => timed(() => client.inbox()));
}

/** From asking for the address in a new profile until the graph, the time and the cost are all drawn. */
async function measureOpening(
  url: string,
  secret: string,
  runs: { id: string; workflow: string }[],
): Promise<void> {
  const browser = await launchChromium();
  try {
    for (const { id, workflow: name } of runs)
      await measure(`open: ${TASKS} tasks, ${name}`, OPENINGS, OPEN_MS, async () => {
        const page = await browser.newPage({ extraHTTPHeaders: { Authorization: `Bearer ${secret}` } });
        await sleep(FORGETTING_MS);
        const ms = await timed(async () => {
          await page.goto(`${url}#/runs/${id}`, { waitUntil: "commit" });
          await page.locator(".page:has(.graph) .figure").nth(2).waitFor();
        });
        await page.close();
        return ms;
      });
  } finally {
    await browser.close();
  }
}

const folder = mkdtempSync(join(tmpdir(), "keelson-bench-"));
const { db = join(folder, "runs.db") } = parseArgs({ options: { db: { type: "string" } } }).values;
const runtime = await createRuntime({ db });
await fill(runtime);
const large = [];
for (const flow of LARGE) large.push(await runtime.run(flow, null, { key: "only" }));
if (large.some(({ status }) => status !== "done")) throw new Error("A large run did not finish.");
const { secret } = await runtime.tokens.create({ name: "bench", roles: ["viewer"] });
await runtime.close();

const server = spawn(process.execPath, [BIN, "serve", "--port", "0", "--json", "--no-link", "--db", db], {
  cwd: folder,
});
try {
  const { url } = (await json(await once(server.stdout, "data"))) as { url: string };
  const client = createClient({ url, token: secret });
  await client.me();
  console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}`);
  console.log(`${"milliseconds".padEnd(44)}   median  slowest`);
  await measureLists(client);
  await measureOpening(url, secret, large);
} finally {
  server.kill();
  await once(server, "close");
  rmSync(folder, { recursive: true });
}
