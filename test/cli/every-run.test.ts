import { createRuntime, workflow } from "keelson";
import { expect, onTestFinished, test } from "vitest";
import { everyRun } from "../../src/cli/every-run.ts";

test("every run is listed once, newest first, however many pages that takes", async () => {
  const runtime = await createRuntime({ db: ":memory:" });
  onTestFinished(() => runtime.close());
  const [many, other] = ["many", "other"].map((name) => workflow(name).done(() => 1));
  const ids = [];
  for (let count = 0; count < 501; count++) ids.unshift((await runtime.run(many)).id);
  await runtime.run(other);
  const listed = [];
  for await (const { id } of everyRun(runtime, { workflow: "many" })) listed.push(id);
  expect(listed).toEqual(ids);
});
