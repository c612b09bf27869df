import { beforeEach } from "vitest";

const told = new Set();

/**
 * Skips the tests of this block where something is not installed, or fails them under KEELSON_REQUIRE_TOOLS=1.
 * `missing` gives nothing, or a sentence that says what is missing and how to get it.
 */
export function needs(missing) {
  beforeEach(async ({ skip }) => {
    const reason = await missing();
    if (!reason) return;
    if (process.env.KEELSON_REQUIRE_TOOLS === "1") throw new Error(reason);
    if (!told.has(reason)) process.stderr.write(`Skipping some tests. ${reason}\n`);
    told.add(reason);
    skip(reason);
  });
}
