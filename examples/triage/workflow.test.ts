import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { createRuntime } from "keelson";
import triage from "./workflow.ts";

test("it raises the levels that are too low, lowers none, and asks the nurse", async (t) => {
  const runtime = await createRuntime({ db: ":memory:" });
  t.after(() => runtime.close());
  const input = JSON.parse(readFileSync("sample.json", "utf8"));
  const [review] = (await runtime.run(triage, input, { key: "sample" })).waiting;
  assert(review?.kind === "review");
  await runtime.approve(review.id, { digest: review.digest, by: "nurse" });

  const { output } = await runtime.run(triage, input, { key: "sample" });
  assert.deepEqual(
    output?.opinions.map(({ level }) => level),
    [4, 3, 2, 3, 2, 2],
  );
  assert.deepEqual(output?.opinions[3]?.missing, ["systolic", "pulse"]);
  assert.match(output?.notice ?? "", /Not for clinical use/);
});
