import { expect, test } from "vitest";
import { FAULTS } from "../../src/testing/simulator/process.ts";
import { RUNS_PER_SEED, simulate } from "../../src/testing/simulator/simulation.ts";
import { Tally } from "../../src/testing/simulator/tally.ts";

const MIN_SEEDS = 6;
/** A change to the host changes how seeds play, so the rarest ending may take a few more. */
const MAX_SEEDS = 20;
const ENDINGS = ["done", "failed", "denied", "exhausted", "cancelled", "unknown"];

test("a slice of the simulation breaks nothing, and meets every fault and every ending", async () => {
  const tally = new Tally();
  const unmet = () => [
    ...FAULTS.filter((fault) => !tally.faults[fault]),
    ...ENDINGS.filter((ending) => !tally.statuses[ending]),
  ];
  for (let seed = 1; seed <= (unmet().length > 0 ? MAX_SEEDS : MIN_SEEDS); seed++) {
    const outcome = await simulate(seed);
    expect(outcome.problems, `seed ${seed}`).toEqual([]);
    tally.add(outcome);
  }
  expect(tally.runs).toBeGreaterThanOrEqual(MIN_SEEDS * RUNS_PER_SEED);
  expect(unmet()).toEqual([]);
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
