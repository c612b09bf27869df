// One contestant in one process, doing one job: node player.js JOB. It tells what it found in lines on stdout.
import { now, range } from "./deeds.js";

const { module, place, job, size, key, again, gapMs } = JSON.parse(process.argv[2]);
const say = (word, value = "") => process.stdout.write(`${word} ${value}\n`);
const sleep = (ms) => new Promise((later) => setTimeout(later, ms));
const needs = { queues: job === "submit" || job === "load", answersOnly: job === "resume" };
const contestant = await (await import(`./contestants/${module}.js`)).open(place, needs);

function check(found, expected) {
  if (found !== expected) throw new Error(`It gave ${found}, and should give ${expected}.`);
}

/** After the same at a tenth of the size, so that no one is measured while it compiles or connects. */
async function timed(prepare) {
  await prepare(size / 10)();
  const run = prepare(size);
  const began = now();
  await run();
  say("ms", now() - began);
}

const once = (workload, input, expected = (count) => count) =>
  timed((count) => {
    const run = contestant[workload](count);
    return async () => check(await run(input), expected(count));
  });

const JOBS = {
  chain: () => once("chain"),
  distinct: () => once("distinct", 0),
  fanOut: () => once("fanOut", undefined, (count) => (count * (count + 1)) / 2),
  throughput() {
    const run = contestant.five();
    return timed((runs) => {
      let next = 0;
      const lane = async () => {
        for (let input = next++; input < runs; input = next++) check(await run(input), input + 5);
      };
      return () => Promise.all(range(100).map(lane));
    });
  },
  growth: async () => check(await contestant.growth(size)(), size),
  async first() {
    check(await contestant.five()(0), 5);
    say("at", now());
  },
  effect: () => contestant.effect(key, again),
  /** It stays, since some contestants need a worker to carry a pause on. */
  async pause() {
    for (const each of range(size)) await contestant.pause(`pause-${each}`);
    say("ready");
    await new Promise(() => setInterval(() => {}, 1e6));
  },
  /** Each line on stdin names a pause, and the moment at which two processes resume it. */
  async resume() {
    const resumers = [];
    for (const each of range(size)) resumers.push(await contestant.resumer(`pause-${each}`));
    say("ready");
    for await (const line of (await import("node:readline")).createInterface({ input: process.stdin })) {
      const [each, at] = line.split(" ").map(Number);
      while (now() < at);
      say(
        "resumed",
        await resumers[each]().then(
          () => "yes",
          () => "refused",
        ),
      );
    }
  },
  async serve() {
    check(await contestant.five()(0), 5);
    await contestant.serve?.();
    say("ready");
    await new Promise(() => setInterval(() => {}, 1e6));
  },
  async submit() {
    // An uneven gap keeps probes from falling in step with a poll.
    for (const _ of range(size))
      await Promise.all([contestant.submit(now()), sleep(gapMs * (0.5 + Math.random()))]);
  },
  async load() {
    for (let due = now(); ; due += gapMs)
      await Promise.all([contestant.submit(0), due > now() && sleep(due - now())]);
  },
};

await JOBS[job]();
await contestant.close();
process.exit(0);
