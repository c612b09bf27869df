import assert from "node:assert/strict";
import { test } from "node:test";
import { scriptedModel, testRuntime } from "keelson/testing";
import announce from "./workflow.ts";

test("a draft that is too long is written again before anyone is asked", async () => {
  const runtime = await testRuntime({ model: scriptedModel(["Long. ".repeat(60), "Version 2.0 is out."]) });
  const { id, waiting } = await runtime.run(announce, { version: "2.0", changes: ["it starts sooner"] });
  const [review] = waiting;
  assert(review?.kind === "review");
  assert.equal(review.payload, "Version 2.0 is out.");

  await runtime.deny(review.id);
  assert.equal((await runtime.resume(id)).status, "denied");
  await runtime.close();
});
