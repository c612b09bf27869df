import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { Player } from "../../scripts/simulate-player.js";
import { journalOf } from "../../src/testing/simulator/journal.ts";
import { simulate } from "../../src/testing/simulator/simulation.ts";
import { Tally } from "../../src/testing/simulator/tally.ts";
import { launch } from "../support/processes.ts";
import { scratch } from "../support/scratch.ts";

const command = (...args) => launch(process.execPath, ["scripts/simulate.js", ...args]).ended;

function playerOf(source) {
  const build = scratch({ "package.json": '{"type":"module"}', "simulation.js": source });
  const player = new Player(pathToFileURL(build).href);
  onTestFinished(() => player.close());
  return player;
}

test("the command shares seeds among workers, and adds up what came of them", async () => {
  const { code, stdout } = await command("--runs", "41", "--seed", "3", "--workers", "2");
  const tally = new Tally();
  for (const seed of [3, 4]) tally.add(await simulate(seed));
  expect(stdout).toContain(`Runs: ${tally.runs}, `);
  expect(stdout).toContain("Seeds: 2, from 3 to 4");
  expect(stdout).toContain(`never reached: ${tally.unreached.join(", ")}\n`);
  expect(code).toBe(0);
});

test("another process prints the very journal that a seed wrote here", async () => {
  let [run, lines] = ["", []];
  await simulate(3, (disk) => {
    run = disk.value("SELECT id FROM runs ORDER BY seq DESC");
    lines = journalOf(disk, run);
  });
  expect(lines[0]).toContain("run.started");
  expect((await command("--seed", "3", "--journal", run)).stdout).toBe(`${lines.join("\n")}\n`);
});

test("a count that is no whole number is wrong usage", async () => {
  expect(await command("--runs", "many")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--runs"),
  });
});

test("a crash is one seed's problem, and a build that does not load is no seed's", async () => {
  const player = playerOf('export const simulate = (seed) => seed === 1 ? JSON.parse("{") : { seed };');
  expect(await player.play(1)).toMatchObject({
    problems: [{ check: "crash", message: expect.stringContaining("SyntaxError") }],
  });
  expect(await player.play(2)).toEqual({ seed: 2 });
  await expect(playerOf("export const").play(1)).rejects.toThrow(/did not load/);
});
