import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fixture, launch, ROOT } from "../support/processes.ts";
import { scratch } from "../support/scratch.ts";

test("the built kit works under node --test, and lets the process end", async () => {
  const cwd = scratch({ "kit.test.mjs": readFileSync(fixture("kit-under-node.js")) });
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/keelson"));
  const args = ["--test", "--test-reporter=tap", "kit.test.mjs"];
  const { code, stdout } = await launch(process.execPath, args, { cwd }).ended;
  expect(stdout).toMatch(/^# pass 3\n# fail 0\n# cancelled 0$/m);
  expect(code).toBe(0);
});
