import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createRuntime } from "keelson";
import { fixture, startKeelson } from "../support/processes.ts";
import { startTarget } from "../support/target.ts";

const FATES = [
  "stored, no response",
  "stored late, no response",
  "stored, no response",
  "lost",
  "stored and answered",
];

function seeded(seed) {
  let state = seed;
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

/** Where the journal says that a run was when its process died. */
function phaseOf(events) {
  const node =
    events.findLast(({ type, scope }) => type === "node.entered" && scope === "")?.node ?? "before the run";
  if (events.at(-1)?.type === "scope.ended" && events.at(-1).scope === "") return "after the ending";
  if (node !== "published") return node;
  if (events.some(({ type }) => type === "effect.doubted")) return "published: looking up";
  return events.some(({ type }) => type === "effect.sending")
    ? "published: between send and receipt"
    : "published: before the send";
}

/**
 * Runs the brief through the command again and again, against a target that does not deduplicate and drops
 * responses, until `kills` processes have died of SIGKILL. It throws if any run breaks a guarantee.
 */
export async function killBrief({ folder, kills, seed }) {
  const random = seeded(seed);
  const [docs, db] = [join(folder, "docs"), join(folder, "runs.db")];
  mkdirSync(docs);
  writeFileSync(join(docs, "policy.md"), "Refunds are accepted within 30 days of purchase.\n");
  const tally = { kills: 0, runs: 0, done: 0, unknown: 0, phases: {}, slowestResumeMs: 0 };
  let victim: { child; at: string } | undefined;
  let fate: string;
  let flaky: boolean;
  let landing: Promise<unknown> | undefined;

  const strike = (at) => victim?.at === at && victim.child.kill("SIGKILL");
  const target = await startTarget({
    onPost: ({ store, reply, drop }) => {
      if (fate.includes("late"))
        landing = new Promise((resolve) => setTimeout(resolve, random(2500))).then(store);
      else if (fate !== "lost") store();
      if (strike("POST") || fate !== "stored and answered") drop();
      else reply(201);
    },
    onGet: ({ serve, drop }) => (strike("GET") || (flaky && random(5) === 0) ? drop() : serve()),
  });
  const reader = await createRuntime({ db, adopt: false });
  const input = JSON.stringify({
    question: "Within how many days are refunds accepted?",
    folder: docs,
    publishTo: target.url,
  });

  async function journalOf(key) {
    const run = (await reader.list({ limit: 5 })).find((each) => each.key === key);
    const events = [];
    if (run) for await (const event of reader.trace(run.id)) events.push(event);
    return events;
  }

  /** Runs one command, dooming it in one of four ways, or none. */
  async function attempt(key, args, doom?) {
    const before = await journalOf(key);
    const env =
      doom === "commit" ? { KILL_AFTER_COMMITS: String(1 + random(args[0] === "approve" ? 8 : 13)) } : {};
    const startedAt = Date.now();
    const { child, ended } = startKeelson([...args, "--db", db, "--json"], { env });
    victim = { child, at: doom };
    const timer = doom === "timer" ? setTimeout(() => child.kill("SIGKILL"), 150 + random(600)) : undefined;
    const { signal, json, stderr } = await ended;
    clearTimeout(timer);
    const events = await journalOf(key);
    const resumed = before.length > 0 && args[0] === "run" && events[before.length];
    if (resumed) tally.slowestResumeMs = Math.max(tally.slowestResumeMs, resumed.at - startedAt);
    if (!signal) {
      assert.ok(json?.status, stderr);
      return json;
    }
    tally.kills++;
    tally.phases[phaseOf(events)] = (tally.phases[phaseOf(events)] ?? 0) + 1;
    return undefined;
  }

  try {
    while (tally.kills < kills) {
      const key = `run-${tally.runs}`;
      fate = FATES[tally.runs++ % FATES.length];
      flaky = true;
      const run = ["run", fixture("doomed-brief.js"), "--key", key, "--input", input];
      const firstPost = target.posts.length;
      let result = await attempt(key, run, ["commit", "commit", "timer"][random(3)]);
      for (let tries = 0; !result || result.waiting[0]?.kind === "review"; tries++) {
        assert.ok(tries < 20, `${key} makes no progress`);
        const [review] = result?.waiting ?? [];
        if (review)
          result = await attempt(
            key,
            ["approve", review.id, "--digest", review.digest],
            ["POST", "POST", "commit"][random(3)],
          );
        else
          result = await attempt(
            key,
            run,
            tries > 5
              ? undefined
              : ["POST", "POST", "GET", "commit", undefined, undefined, undefined][random(7)],
          );
      }
      const posts = target.posts.slice(firstPost);
      if (result.status === "done")
        assert.ok(target.stored.has(posts[0]), `${key} is done with nothing to read back`);

      // The faults stop, and the run must then be done exactly if the publication can be read.
      await landing;
      flaky = false;
      if (result.status !== "done") result = await attempt(key, run);
      assert.ok(target.posts.length - firstPost <= 1, `${key} was posted twice`);
      const readable = target.stored.has(posts[0]);
      assert.deepEqual(
        [result.status, result.waiting[0]?.kind],
        readable ? ["done", undefined] : ["waiting", "effect"],
        key,
      );
      tally[readable ? "done" : "unknown"]++;
    }
    return { ...tally, posts: target.posts.length };
  } finally {
    target.close();
    await reader.close();
  }
}
