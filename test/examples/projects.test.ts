import { join } from "node:path";
import { describeExploration, explore } from "keelson/testing";
import { expect, test } from "vitest";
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

// The whole exploration is `keelson explore`, which CI runs on each.
test.each(EXAMPLES)("the %s example keeps its invariants on its usual paths", async (name) => {
  const {
    default: flow,
    invariants,
    exploration,
  } = await import(`../../examples/${name}/${name === "noc" ? "incident" : "workflow"}.ts`);
  const result = await explore(flow, { invariants, ...exploration, madeInputs: 0, bound: 0, samples: 0 });
  expect(result.findings, describeExploration(result)).toEqual([]);
  expect(result.inputs.tried).toBeLessThan(12);
  expect(result.endings.done).toBeGreaterThan(0);
});
