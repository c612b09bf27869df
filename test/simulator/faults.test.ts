import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FAULTS, plant } from "../../scripts/mutate-faults.js";
import { launch, ROOT } from "../support/processes.ts";

const mutate = (...args) => launch(process.execPath, ["scripts/mutate.js", ...args]).ended;

test.each(FAULTS)("the patch applies exactly once: $name", (fault) => {
  const text = readFileSync(join(ROOT, "src", fault.file), "utf8");
  expect(plant(fault, text)).not.toBe(text);
});

test("a patch whose text is gone, or is there twice, is refused", () => {
  const fault = { name: "a fault", file: "a.js", from: "x", to: "y" };
  expect(() => plant(fault, "")).toThrow(/0 times/);
  expect(() => plant(fault, "xx")).toThrow(/2 times/);
});

test("the command names the check that caught a fault", async () => {
  const { code, stdout } = await mutate("--only", "skip the acceptance check");
  expect(stdout).toMatch(/^skip the acceptance check +done-is-earned +\d+$/m);
  expect(code).toBe(0);
});
