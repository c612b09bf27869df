import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { createRuntime } from "keelson";
import flow from "./workflow.ts";

test("the sample ends done, once its reviews are approved", async () => {
  const runtime = await createRuntime({ db: ":memory:" });
  let run = await runtime.run(flow, JSON.parse(readFileSync("sample.json", "utf8")));
  while (run.waiting[0]?.kind === "review") {
    await runtime.approve(run.waiting[0].id, { digest: run.waiting[0].digest });
    run = (await runtime.resume(run.id)) as typeof run;
  }
  await runtime.close();
  assert.equal(run.status, "done", run.error?.message);
  assert.match(run.output?.payload.notes.join("\n") ?? "", /verdict: /);
});
