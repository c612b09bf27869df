import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { createRuntime } from "keelson";
import { auditOf } from "./audit-record.ts";
import lending from "./workflow.ts";

test("one dossier is fast-tracked, one explained and one referred, and the audit names the officer", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "lending-"));
  const runtime = await createRuntime({ db: ":memory:" });
  t.after(() => runtime.close().then(() => rmSync(folder, { recursive: true })));
  const input = {
    ...JSON.parse(readFileSync("sample.json", "utf8")),
    decisionsTo: join(folder, "decisions.csv"),
  };
  const { id, waiting, error } = await runtime.run(lending, input, { key: "sample" });
  assert(waiting[0]?.kind === "review", error?.message);
  await runtime.approve(waiting[0].id, { digest: waiting[0].digest, by: "officer" });

  const { output } = await runtime.run(lending, input, { key: "sample" });
  assert.deepEqual(
    output?.assessments.map(({ reference, track, recommendation, inconsistencies }) => [
      reference,
      track,
      recommendation,
      ...inconsistencies.map(({ check }) => check),
    ]),
    [
      ["bakery", "fast", "approve"],
      ["boatyard", "full", "approve"],
      ["printer", "full", "refer", "stated revenue", "undeclared debt"],
    ],
  );
  assert.match(readFileSync(input.decisionsTo, "utf8"), /"printer","refer",.*"Inconsistent statements"/);
  const { alerts, outcome } = await auditOf(runtime, id);
  assert.deepEqual([alerts, Object(outcome).officer], [[], "officer"]);
});
