import fc from "fast-check";
import { expect, test } from "vitest";
import { shorten, spellOut } from "../../src/stores/shorthand.ts";

const STEP =
  '[{"type":"attempt.succeeded","scope":"","attempt":1,"value":{"json":7}},{"type":"node.entered","scope":"","node":"b","role":"run"}]';

test("a step's entry is stored as the format says", () => {
  expect(shorten(STEP)).toBe("[\x02\x0e1\x16\x1b7}},\x04\x0fb\x10]");
});

test("any text is spelled out as it was", () => {
  const pieces = fc.oneof(
    fc.constantFrom(...STEP.split(/(?=[{,"])/)),
    fc.constantFrom("é", "€", "😀"),
    fc.integer({ min: 0, max: 33 }).map(String.fromCharCode),
  );
  fc.assert(
    fc.property(
      fc.array(pieces, { maxLength: 60 }),
      (parts) => spellOut(shorten(parts.join(""))) === parts.join(""),
    ),
    { seed: 9, numRuns: 2000 },
  );
});

test.each([2730, 2731, 8192, 8193, 100_000])("so is a text of %d characters that all grow", (count) => {
  for (const text of ["\x01", "€", STEP].map((piece) => piece.repeat(count).slice(0, count)))
    expect(spellOut(shorten(text)) === text).toBe(true);
});
