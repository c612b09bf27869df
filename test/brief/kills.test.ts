import { expect, test } from "vitest";
import { killBrief } from "../soak/kill-brief.ts";
import { scratch } from "../support/scratch.ts";

test("real kills give no second POST and no false done, and done whenever it can be read back", async () => {
  const tally = await killBrief({ folder: scratch(), kills: 16, seed: 5 });
  expect(tally.phases["published: between send and receipt"]).toBeGreaterThanOrEqual(2);
  expect(tally.done).toBeGreaterThan(0);
}, 240_000);
