import { expect, test } from "vitest";
import { FAULTS } from "../../src/testing/simulator/process.ts";
import { RUNS_PER_SEED, simulate } from "../../src/testing/simulator/simulation.ts";
import { Tally } from "../../src/testing/simulator/tally.ts";

const SEEDS = 10;
const ENDINGS = ["done", "failed", "denied", "exhausted", "cancelled", "unknown"];

test("a slice of the simulation breaks nothing, and meets every fault and every ending", async () => {
  const tally = new Tally();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const outcome = await simulate(seed);
    expect(outcome.problems, `seed ${seed}`).toEqual([]);
    tally.add(outcome);
  }
  expect(tally.runs).toBeGreaterThanOrEqual(SEEDS * RUNS_PER_SEED);
  for (const fault of FAULTS) expect(tally.faults[fault], fault).toBeGreaterThan(0);
  for (const ending of ENDINGS) expect(tally.statuses[ending], ending).toBeGreaterThan(0);
});

test("a seed writes the same journals every time, and another seed writes others", async () => {
  const play = async (seed) => {
    let heads: unknown;
    const outcome = await simulate(seed, (disk) => {
      heads = disk.all("SELECT id, head FROM runs");
    });
    return { outcome, heads };
  };
  const [first, other, again] = [await play(3), await play(4), await play(3)];
  expect(again).toEqual(first);
  expect(other.heads).not.toEqual(first.heads);
});
