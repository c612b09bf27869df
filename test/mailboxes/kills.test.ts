import { expect, test } from "vitest";
import { killWorkers } from "../soak/kill-workers.ts";
import { scratch } from "../support/scratch.ts";

test("tasks over four processes that are killed at random are each verified once, or unknown because of a kill", async () => {
  const report = await killWorkers({ folder: scratch(), tasks: 160, tasksPerKill: 25 });
  expect(report).toMatchObject({ problems: [], verified: 160 - report.unknown });
  expect(report.kills).toBeGreaterThan(1);
  expect(report.unknown).toBeLessThanOrEqual(report.inFlightAtKill);
}, 120_000);
