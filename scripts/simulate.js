// Plays many seeds of the simulator over worker processes. See docs/simulator.md.
import { availableParallelism } from "node:os";
import { Command } from "commander";
import { buildSimulator } from "./simulate-build.js";
import { optionsOf, wholeNumber } from "./simulate-options.js";
import { Player } from "./simulate-player.js";

const build = await buildSimulator();
const { journalOf } = await import(`${build}/journal.js`);
const { RUNS_PER_SEED, simulate } = await import(`${build}/simulation.js`);
const { Tally } = await import(`${build}/tally.js`);

const PROGRESS_MS = 10_000;
/** One defect tends to break many seeds, and this many say all there is to say. */
const MAX_BROKEN_SEEDS = 20;

const options = optionsOf(
  new Command("npm run simulate --")
    .option("--runs <count>", `at least this many runs, ${RUNS_PER_SEED} to a seed`, wholeNumber, 1_000_000)
    .option("--seed <first>", "the seed to start from", wholeNumber, 1)
    .option("--workers <count>", "how many processes", wholeNumber, availableParallelism())
    .option("--journal <run>", "play the first seed alone, and print the journal of this run"),
);

const figure = (number) => number.toLocaleString("en-US");

function listed(counts) {
  return Object.entries(counts)
    .map(([name, count]) => `${name} ${figure(count)}`)
    .join(", ");
}

function describe({ seed, problems }) {
  const [run] = /run_\d+/.exec(problems.map(({ message }) => message).join()) ?? [];
  return [
    `Seed ${seed}:`,
    ...problems.map(({ check, message }) => `  ${check}: ${message}`),
    `  Replay: npm run simulate -- --seed ${seed} --runs ${RUNS_PER_SEED}`,
    ...(run ? [`  Journal: npm run simulate -- --seed ${seed} --journal ${run}`] : []),
  ].join("\n");
}

async function printJournal({ seed, journal: run }) {
  const outcome = await simulate(seed, (disk) => {
    const lines = journalOf(disk, run);
    if (lines.length > 0) return console.log(lines.join("\n"));
    const ids = disk.all("SELECT id FROM runs").map(({ id }) => id);
    console.error(`Seed ${seed} has no run ${JSON.stringify(run)}. It has ${ids.join(", ")}.`);
    process.exitCode = 2;
  });
  if (outcome.problems.length === 0) return;
  console.error(describe(outcome));
  process.exitCode = 1;
}

async function playAll({ runs, seed: first, workers }) {
  const seeds = Math.ceil(runs / RUNS_PER_SEED);
  const tally = new Tally();
  const broken = [];
  const playing = new Set();
  let next = first;
  const seconds = () => figure(Math.round(performance.now() / 1000));
  const progress = setInterval(() => {
    const done = `${figure(tally.runs)} runs in ${seconds()} s, every seed below ${Math.min(next, ...playing)}`;
    console.error(`${Math.floor((100 * tally.seeds) / seeds)}%: ${done}, ${broken.length} with problems`);
  }, PROGRESS_MS);

  const work = async () => {
    const player = new Player(build);
    while (next < first + seeds && broken.length < MAX_BROKEN_SEEDS) {
      const seed = next++;
      playing.add(seed);
      const outcome = await player.play(seed);
      playing.delete(seed);
      tally.add(outcome);
      if (outcome.problems.length === 0) continue;
      broken.push(outcome);
      const [{ check, message }] = outcome.problems;
      console.error(`Seed ${seed}: ${check}: ${message.split("\n", 1)}`);
    }
    player.close();
  };
  await Promise.all(Array.from({ length: Math.min(workers, seeds) }, work));
  clearInterval(progress);

  console.log(`Runs: ${figure(tally.runs)}, in ${seconds()} s on Node ${process.versions.node}`);
  console.log(`Seeds: ${figure(tally.seeds)}, from ${first} to ${next - 1}`);
  console.log(`Runs by status: ${listed(tally.statuses)}`);
  console.log(`Faults by kind: ${listed(tally.faults)}`);
  console.log(`Event types never reached: ${tally.unreached.join(", ") || "none"}`);
  console.log(`Seeds with problems: ${broken.length}`);
  for (const outcome of broken.sort((a, b) => a.seed - b.seed)) console.log(`\n${describe(outcome)}`);
  if (broken.length > 0) process.exitCode = 1;
}

await (options.journal === undefined ? playAll(options) : printJournal(options));
