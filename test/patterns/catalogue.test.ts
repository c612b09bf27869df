import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as patterns from "keelson/patterns";
import { expect, test } from "vitest";
import { CATALOGUE } from "../../src/advisor/catalogue.ts";
import { ROOT } from "../support/processes.ts";

test.each(CATALOGUE)("$name is exported, and has its section in the manual", (entry) => {
  expect(patterns).toHaveProperty(entry.exported, expect.any(Function));
  const page = readFileSync(join(ROOT, `docs/patterns/${entry.function}.md`), "utf8");
  const section = page.split(/^## /m).find((each) => each.startsWith(`${entry.name}\n`)) ?? "";
  for (const part of [/\bUse\s/, /^\*\*Cost\.\*\* /m, /^\*\*How it fails\.\*\* /m])
    expect(section).toMatch(part);
  expect(section.match(/^```ts\n.*?^```/gms)?.join()).toMatch(new RegExp(`\\b${entry.exported}[<(]`));
});
