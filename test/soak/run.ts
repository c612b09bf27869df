// npm run soak [-- KILLS [SEED]]
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { killBrief } from "./kill-brief.ts";

const [kills = 200, seed = 1] = process.argv.slice(2).map(Number);
const folder = mkdtempSync(join(tmpdir(), "keelson-soak-"));
const tally = await killBrief({ folder, kills, seed });
rmSync(folder, { recursive: true });
console.log(tally);
assert.ok(
  tally.phases["published: between send and receipt"] >= kills / 4,
  "too few kills fell between send and receipt",
);
