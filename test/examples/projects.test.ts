import { join } from "node:path";
import { describeExploration, explore } from "keelson/testing";
import { expect, test } from "vitest";
import triage, { exploration, invariants } from "../../examples/triage/workflow.ts";
import { launch, ROOT } from "../support/processes.ts";

const JITI = join(ROOT, "node_modules/jiti/lib/jiti-cli.mjs");
const EXAMPLES = ["triage", "noc", "diligence", "lending"];

test.each(EXAMPLES)("the %s example's own test passes in its folder", async (name) => {
  const { code, stdout, stderr } = await launch(process.execPath, [JITI, "workflow.test.ts"], {
    cwd: join(ROOT, "examples", name),
  }).ended;
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toMatch(/pass [1-9]/);
});

// The whole exploration of each is part of CI.
test("with no made inputs, the explorer takes those given and the bad ones alone", async () => {
  const result = await explore(triage, { ...exploration, invariants, madeInputs: 0, bound: 0, samples: 0 });
  expect(result.findings, describeExploration(result)).toEqual([]);
  expect([result.inputs.tried, result.endings.done > 0]).toEqual([5, true]);
});
