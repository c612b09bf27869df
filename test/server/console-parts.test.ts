import fc from "fast-check";
import { expect, test } from "vitest";
import { duration } from "../../console/format.ts";
import { fieldsOf, schemaOf, valueFrom } from "../../console/parts/fields.ts";
import { scaleOf } from "../../console/run/scale.ts";

test("a form gives back the value that it was made from, whether or not its fields were typed again", () => {
  const same = (given) => {
    const value = JSON.parse(JSON.stringify(given));
    const fields = fieldsOf(schemaOf(value));
    for (const typed of [[], fields.map(({ text }) => text)])
      expect(JSON.stringify(valueFrom(fields, typed, value))).toBe(JSON.stringify(value));
  };
  same(JSON.parse('{"__proto__":{"a":""},"when":{"$k":"date","v":1},"lines":"a\\r\\nb"}'));
  fc.assert(
    fc.property(
      fc.jsonValue().filter((value) => !/\d{16}/.test(JSON.stringify(value))),
      same,
    ),
    { seed: 8 },
  );
});

test("a form leaves out what is optional, and refuses what it would have to change", () => {
  const inner = { type: "object", properties: { n: { type: "integer" } } };
  const fields = fieldsOf({ properties: { inner, more: {} }, required: ["inner"] });
  expect(valueFrom(fields, [])).toEqual({ inner: {} });
  expect(() => valueFrom(fields, ["9007199254740993"])).toThrow("cannot be held exactly");
  expect(() => valueFrom(fields, ["1", '{"a":1,"a":2}'])).toThrow("given twice");
  for (const typed of ["1,5", "true", '"1"'])
    expect(() => valueFrom(fields, [typed])).toThrow("inner › n must be a number");
  expect(() => valueFrom(fields, ["1", "{"])).toThrow("is not JSON");
});

test("a timeline with a wait of days still gives the work most of its room", () => {
  const wallMs = 3 * 86_400_000;
  const { placeOf, timeAt } = scaleOf(wallMs, [{ startMs: 1000, ms: wallMs - 2000 }]);
  expect(placeOf(1000)).toBeGreaterThan(0.4);
  expect([placeOf(0), placeOf(wallMs), Math.round(timeAt(placeOf(wallMs - 500)))]).toEqual([
    0,
    1,
    wallMs - 500,
  ]);
});

test("a duration never rounds up to a whole of the next unit", () => {
  expect([999.6, 59_600, 3_599_600, 86_399_000, 90_000].map(duration)).toEqual([
    "1.0 s",
    "1 min",
    "1 h",
    "1 d",
    "1 min 30 s",
  ]);
});
