import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { createRuntime } from "keelson";
import brief from "./workflow.ts";

test("the sample's question is answered in quotations, and published once it is approved", async () => {
  const folder = mkdtempSync(join(tmpdir(), "brief-"));
  const request = { ...JSON.parse(readFileSync("sample.json", "utf8")), publishTo: join(folder, "brief.md") };
  const runtime = await createRuntime({ db: ":memory:" });
  const { id, waiting } = await runtime.run(brief, request);
  assert(waiting[0]?.kind === "review");
  await runtime.approve(waiting[0].id, { digest: waiting[0].digest });
  assert.equal((await runtime.resume(id)).status, "done");
  assert.match(readFileSync(request.publishTo, "utf8"), /lease\.txt/);
  await runtime.close();
  rmSync(folder, { recursive: true });
});
