import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { now, PIECE_BYTES, range } from "./deeds.js";
import { launch, play } from "./launch.ts";

const IDLE_MS = 5000;
const RUNTIMES = ["keelson", "langgraph", "mastra", "dbos", "temporal"];
const QUEUES = ["keelson", "dbos", "temporal"];

export function quantile(numbers: number[], share: number): number {
  return numbers.toSorted((a, b) => a - b)[Math.ceil(share * numbers.length) - 1];
}

async function millisecondsOf(at, job: string, size: number): Promise<number> {
  const player = play({ ...at, job, size });
  await player.succeeded();
  return Number((await player.heard("ms"))[0]);
}

const linesIn = (log: string): string[] =>
  existsSync(log) ? readFileSync(log, "utf8").split("\n").filter(Boolean) : [];

/** Keelson's is the real command, with eight mailboxes. It has done some work by the time that this resolves. */
async function serving(at) {
  if (at.module !== "keelson") {
    const worker = play({ ...at, job: "serve" });
    await worker.heard("ready");
    return { worker, warmed: 0 };
  }
  const worker = launch([
    join(import.meta.dirname, "../../bin/keelson.js"),
    "work",
    "--db",
    at.place.url ?? at.place.file,
  ]);
  await play({ ...at, job: "submit", size: 1, gapMs: 0 }).succeeded();
  await worker.heard("picked");
  return { worker, warmed: 1 };
}

async function pickUp(at, loadGapMs?: number) {
  const { worker, warmed } = await serving(at);
  const size = at.module === "temporal" ? 200 : 1000;
  const load = loadGapMs && play({ ...at, job: "load", gapMs: loadGapMs });
  try {
    await play({ ...at, job: "submit", size, gapMs: at.module === "temporal" ? 50 : 10 }).succeeded();
    const delays = (await worker.heard("picked", warmed + size)).slice(warmed).map(Number);
    return [quantile(delays, 0.5), quantile(delays, 0.99)];
  } finally {
    await Promise.all([worker.stop(), load?.stop()]);
  }
}

/**
 * Each `measure` gives one figure for each of its `rows`. `more` says that more is better. A `long` one is measured once,
 * and so is any entrant that takes long over it. Modes that only sync more are left out unless `bySync`.
 */
export const WORKLOADS = {
  chain: {
    rows: ["Loop of 1,000 steps, steps/s"],
    modules: [...RUNTIMES, "floor"],
    more: true,
    bySync: true,
    measure: async (at) => [1e6 / (await millisecondsOf(at, "chain", 1000))],
  },
  distinct: {
    rows: ["1,000 distinct nodes, steps/s"],
    modules: ["keelson", "langgraph", "mastra"],
    more: true,
    bySync: true,
    measure: async (at) => [1e6 / (await millisecondsOf(at, "distinct", 1000))],
  },
  throughput: {
    rows: ["1,000 runs of 5 steps, runs/s"],
    modules: RUNTIMES,
    more: true,
    bySync: true,
    measure: async (at) => [1e6 / (await millisecondsOf(at, "throughput", 1000))],
  },
  fanout: {
    rows: ["10,000 branches and a join, s"],
    modules: RUNTIMES,
    bySync: true,
    measure: async (at) => [(await millisecondsOf(at, "fanOut", 10_000)) / 1000],
  },
  growth: {
    rows: ["400 appends of 2 KB, times the payload"],
    modules: ["keelson", "langgraph", "mastra", "dbos"],
    long: true,
    async measure(at, { bytes }) {
      await play({ ...at, job: "first" }).succeeded();
      const before = await bytes();
      await play({ ...at, job: "growth", size: 400 }).succeeded();
      return [((await bytes()) - before) / (400 * PIECE_BYTES)];
    },
  },
  cold: {
    rows: ["Cold start to first result, ms"],
    modules: RUNTIMES,
    async measure(at) {
      // The first start makes the tables.
      await play({ ...at, job: "first" }).succeeded();
      const began = now();
      const player = play({ ...at, job: "first" });
      await player.succeeded();
      return [Number((await player.heard("at"))[0]) - began];
    },
  },
  idle: {
    rows: ["Idle worker, MiB above bare Node.js", "Idle worker, % of a core"],
    modules: RUNTIMES,
    long: true,
    async measure(at) {
      // A first start may compile and cache what later ones only read.
      await (await serving(at)).worker.stop();
      const [{ worker }, bare] = [await serving(at), launch(["-e", "setInterval(() => {}, 1e6)"])];
      // V8 gives memory back after some seconds of quiet.
      await sleep(3 * IDLE_MS);
      const before = worker.cpuMs();
      await sleep(IDLE_MS);
      const figures = [
        worker.residentMib() - bare.residentMib(),
        (100 * (worker.cpuMs() - before)) / IDLE_MS,
      ];
      await Promise.all([worker.stop(), bare.stop()]);
      return figures;
    },
  },
  pickup: {
    rows: ["Submit to first step, p50 ms", "Submit to first step, p99 ms"],
    modules: QUEUES,
    long: true,
    measure: (at) => pickUp(at),
  },
  loaded: {
    rows: ["The same beside 200 tasks/s, p50 ms", "The same beside 200 tasks/s, p99 ms"],
    modules: ["keelson", "dbos"],
    long: true,
    measure: (at) => pickUp(at, 5),
  },
  killed: {
    rows: ["Killed after a side effect, times it happened"],
    modules: RUNTIMES,
    long: true,
    async measure(at, { log }) {
      await play({ ...at, job: "effect", key: "once" }, { BENCH_LOG: log, BENCH_DOOMED: "1" }).ended;
      if (linesIn(log).length !== 1) throw new Error("It did not reach its side effect.");
      await play({ ...at, job: "effect", key: "once", again: true }, { BENCH_LOG: log }).succeeded();
      return [linesIn(log).length];
    },
  },
  raced: {
    rows: ["Two processes resume one pause, ran twice of 10"],
    modules: RUNTIMES,
    long: true,
    async measure(at, { log }) {
      const start = async (job: string) => {
        const player = play({ ...at, job, size: 10 }, { BENCH_LOG: log });
        await player.heard("ready");
        return player;
      };
      const players = [await start("pause"), await start("resume"), await start("resume")];
      try {
        for (const pause of range(10)) {
          const moment = now() + 30;
          for (const player of players.slice(1)) player.tell(`${pause} ${moment}`);
          await Promise.all(players.slice(1).map((player) => player.heard("resumed", pause + 1)));
        }
      } finally {
        await Promise.all(players.map((player) => player.stop()));
      }
      const acts = linesIn(log);
      if (new Set(acts).size !== 10) throw new Error(`Only ${new Set(acts).size} of 10 went on.`);
      return [acts.length - 10];
    },
  },
};
