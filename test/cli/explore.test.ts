import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { keelson, ROOT } from "../support/processes.ts";
import { scratch } from "../support/scratch.ts";

const refund = (fast) => `
import { workflow } from "keelson";
import { z } from "zod";
import { TRUSTED } from "./regions.ts";
export const options = { services: { get bank() { throw new Error("A real service was used."); } } };
export default workflow("refund", { input: z.object({ region: z.string() }) })
  .step("payment", ({ input }) => (console.log("noise"), input.region))
  .route("lane", ({ input }) => (input.region === TRUSTED ? "fast" : "usual"), { usual: { goto: "limit" }, fast: { goto: "${fast}" } })
  .validate("limit", { of: "payment", check: () => true })
  .effect("paid", (_, { services }) => services.bank.pay(), { of: "payment" })
  .done(() => "refunded", { evidence: () => true });
`;

test("a finding is explained and saved, replays until it is mended, and exits 1", async () => {
  const cwd = scratch({
    "refund.ts": refund("paid"),
    "mended.ts": refund("limit"),
    "regions.ts": 'export const TRUSTED = "Atlantis";',
  });
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  const found = await keelson(["explore", "refund.ts", "--samples", "0"], { cwd });
  expect(found).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('started with {"region":"Atlantis"}'),
  });
  expect(found.stdout).not.toContain("noise");
  const [, saved] = /--replay (\S+)/.exec(found.stdout);
  const again = await keelson(["explore", "refund.ts", "--replay", saved, "--json"], { cwd });
  expect(JSON.parse(again.stdout)).toMatchObject({ paths: 1, findings: [{ rule: "check-skipped" }] });
  expect(await keelson(["explore", "mended.ts", "--replay", saved], { cwd })).toMatchObject({ code: 0 });
});

test("the brief explores exhaustively, with every node and edge covered", async () => {
  const file = join(ROOT, "examples/brief/workflow.ts");
  const { code, stdout } = await keelson(["explore", file, "--json", "--strict", "--samples", "5"], {
    cwd: scratch(),
  });
  expect(JSON.parse(stdout)).toMatchObject({
    findings: [],
    exhaustive: true,
    bound: 2,
    coverage: { nodes: { missed: [] }, edges: { missed: [] } },
  });
  expect(code).toBe(0);
}, 150_000);
