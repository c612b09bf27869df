import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { createRuntime } from "keelson";
import diligence from "./workflow.ts";

test("once the partner approves, the report has each clause and the conflict", async (t) => {
  const reportTo = mkdtempSync(join(tmpdir(), "diligence-"));
  const runtime = await createRuntime({ db: ":memory:" });
  t.after(() => runtime.close().then(() => rmSync(reportTo, { recursive: true })));
  const { id, waiting, error } = await runtime.run(diligence, {
    ...JSON.parse(readFileSync("sample.json", "utf8")),
    reportTo,
  });
  assert(waiting[0]?.kind === "review", error?.message);
  assert.deepEqual(readdirSync(reportTo), []);
  await runtime.approve(waiting[0].id, { digest: waiting[0].digest, by: "partner" });
  assert.equal((await runtime.resume(id)).status, "done");

  const csv = readFileSync(join(reportTo, "report.csv"), "utf8");
  const found = Array.from(
    csv.matchAll(/^"(\w+)\.\w+","([^"]+)","found"/gm),
    ([, file, type]) => `${file}: ${type}`,
  );
  assert.deepEqual(found, [
    ...[
      "Governing Law",
      "Change Of Control",
      "Non-Compete",
      "Exclusivity",
      "Termination For Convenience",
    ].map((type) => `distribution: ${type}`),
    ...["Anti-Assignment", "Exclusivity", "Cap On Liability", "Most Favored Nation"].map(
      (type) => `supply: ${type}`,
    ),
  ]);
  assert.match(csv, /"supply.txt","Governing Law","conflict","Maine or Oregon","line 11; line 13"/);
});
