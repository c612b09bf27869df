import { expect, test } from "vitest";
import { keelson } from "../support/processes.ts";
import { scratch } from "../support/scratch.ts";

test("a run's report names every undo that failed, and then those that worked", async () => {
  const cwd = scratch({
    "trip.js": `import { Rejected, workflow } from "keelson";
      const refuse = (why) => () => { throw new Rejected(why); };
      export default workflow("trip")
        .effect("hotel", () => 1, { of: "input", undo: refuse("No refunds.") })
        .effect("train", () => 1, { of: "input", undo: () => 1 })
        .effect("flight", () => 1, { of: "input", undo: refuse("It has left.") })
        .effect("car", refuse("No cars."), { of: "input" })
        .done(() => 1, { evidence: () => true });`,
  });
  const { stdout } = await keelson(["run", "trip.js", "--input", "1"], { cwd });
  expect(stdout).toContain(
    "Undid 1 of 3 finished nodes:\n  failed  flight: It has left.\n  failed  hotel: No refunds.\n  undone  train\n",
  );
});
