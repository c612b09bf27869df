import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { playShift, stage } from "./shift.ts";
import { startSimulator } from "./simulator.ts";
import { linesOf } from "./workflow.ts";

test("storms fold, minor faults are mended once, and grave ones page", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "noc-"));
  const simulator = await startSimulator();
  t.after(() => simulator.close().then(() => rmSync(folder, { recursive: true })));
  const lines = await linesOf(JSON.parse(readFileSync("sample.json", "utf8")).log);
  stage(lines, simulator);

  const shift = await playShift(lines, { db: join(folder, "noc.db"), devices: simulator.url });
  assert.deepEqual(
    shift.incidents.map(({ lines: folded, priority, status }) => `${folded} ${priority} ${status}`),
    ["2,3 P3 mended", "4,5,6 P1 paged", "7 P4 mended", "8 P3 mended", "9 P4 noted", "10 P2 paged"],
  );
  assert.deepEqual(simulator.ran.map(({ device, remedy }) => `${device} ${remedy}`).sort(), [
    "edge-1 restart_service",
    "edge-2 reset_link",
    "store-4 scrub_memory",
  ]);
  assert.deepEqual([shift.pages, shift.remedies, shift.alarms], [2, 3, []]);
});
