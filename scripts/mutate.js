// Plants faults one at a time in a build of their own, and fails unless the simulator catches each. See docs/simulator.md.
import { availableParallelism } from "node:os";
import { Command } from "commander";
import { FAULTS } from "./mutate-faults.js";
import { buildSimulator } from "./simulate-build.js";
import { optionsOf, wholeNumber } from "./simulate-options.js";
import { CRASH, Player } from "./simulate-player.js";

const command = new Command("npm run mutate --")
  .option("--runs <count>", "how many runs a fault must last to have survived", wholeNumber, 20_000)
  .option("--only <text>", "plant only the faults whose names hold this text", "")
  .option("--workers <count>", "how many processes", wholeNumber, availableParallelism());
const { runs: maxRuns, only, workers } = optionsOf(command);
const faults = FAULTS.filter(({ name }) => name.includes(only));
if (faults.length === 0) command.error(`No fault's name holds ${JSON.stringify(only)}.`);

const clean = await buildSimulator();
const { RUNS_PER_SEED } = await import(`${clean}/simulation.js`);

/** Gives `use` a player of a build with the fault in it, if there is one. */
async function withPlayer(fault, use) {
  const player = new Player(fault ? await buildSimulator(fault) : clean);
  try {
    return await use(player);
  } finally {
    player.close();
  }
}

/** A patch that only breaks the program shows nothing about the checks, so that is a failure and no catch. */
async function hunt(player) {
  let runs = 0;
  for (let seed = 1; seed <= Math.ceil(maxRuns / RUNS_PER_SEED); seed++) {
    const outcome = await player.play(seed);
    runs += outcome.runs;
    const [problem] = outcome.problems;
    if (!problem) continue;
    if (problem.check === CRASH || /\b(Reference|Syntax)Error\b/.test(problem.message))
      throw new Error(`Seed ${seed} crashed.\n${problem.message}`);
    return { check: problem.check, runs, seed };
  }
  return { check: "SURVIVED", runs };
}

const results = new Map();
const waiting = [...faults];
async function work() {
  for (let fault = waiting.shift(); fault; fault = waiting.shift()) {
    const result = await withPlayer(fault, hunt).catch(({ message }) => {
      console.error(message);
      return { check: "BROKEN PATCH" };
    });
    results.set(fault, result);
    console.error(
      `${results.size}/${faults.length} ${fault.name}: ${result.check}, ${result.runs ?? 0} runs`,
    );
  }
}
await Promise.all(Array.from({ length: workers }, work));

// A catch counts only if the same seed is clean without the fault.
const seeds = [...new Set([1, ...[...results.values()].flatMap(({ seed }) => seed ?? [])])];
const unpatched = await withPlayer(undefined, async (player) => {
  const problems = [];
  for (const seed of seeds) {
    const [problem] = (await player.play(seed)).problems;
    if (problem) problems.push(`The unpatched copy fails seed ${seed}: ${problem.check}: ${problem.message}`);
  }
  return problems;
});

const rows = [["Fault", "Caught by", "Runs"]];
for (const fault of faults)
  rows.push([fault.name, results.get(fault).check, String(results.get(fault).runs ?? "")]);
const width = (column) => Math.max(...rows.map((row) => row[column].length));
for (const [name, check, runs] of rows)
  console.log(`${name.padEnd(width(0))}  ${check.padEnd(width(1))}  ${runs.padStart(width(2))}`);

const caught = [...results.values()].filter(({ seed }) => seed !== undefined).length;
console.log(`\nCaught ${caught} of ${faults.length}.`);
console.log(unpatched.join("\n") || "The unpatched copy passes every seed that caught a fault.");
if (caught < faults.length || unpatched.length > 0) process.exitCode = 1;
