import { join } from "node:path";
import { workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { contains, equals, near, readCases } from "../../src/eval/index.ts";
import { applyScorer } from "../../src/eval/score.ts";
import { scratch } from "../support/scratch.ts";

const taking = (input?) => workflow("flow", { input }).done(() => 1);
const read = (content, input?, options?, name = "cases.csv") =>
  readCases(join(scratch({ [name]: content }), name), taking(input), options);
const inputsOf = async (...args) => (await read(...args)).cases.map(({ input }) => input);

describe("readCases", () => {
  test("gathers the columns that the schema names, and reports the rows that make no case", async () => {
    const Order = z.object({ zip: z.string(), count: z.int().max(9), due: z.date().optional() });
    const { cases, badRows } = await read(
      "ID,Zip,Count,Expected,note\na,007,2,04,x\na,1,1,,\nb,1,10,,\nc,1,two,,\n,1,3,,",
      Order,
    );
    expect(cases).toMatchObject([
      { id: "a", line: 2, expected: "04", columns: { note: "x" } },
      { id: "line 6", line: 6 },
    ]);
    expect(cases[0].input).toEqual({ zip: "007", count: 2 });
    expect(badRows).toEqual([
      { line: 3, reason: 'line 2 has the id "a" too' },
      { line: 4, reason: expect.stringMatching(/^its input is not valid: count: /) },
      { line: 5, reason: 'count: "two" is not a number' },
    ]);
  });

  test("one column may hold the whole input", async () => {
    expect(await inputsOf("input,expected\n007,1")).toEqual(["007"]);
    expect(await inputsOf("input\n7", z.number())).toEqual([7]);
    expect(await inputsOf('input\n"{""a"":1}"', z.object({ a: z.number() }))).toEqual([{ a: 1 }]);
    expect(await inputsOf("q,a\nhi,ho", undefined, { inputColumn: "q", expectedColumn: "a" })).toEqual([
      "hi",
    ]);
    expect(await inputsOf("id,q,expected\n1,hi,ho")).toEqual([{ q: "hi" }]);
    const Named = z.object({ input: z.string() });
    expect(await inputsOf("input\nhi", Named)).toEqual([{ input: "hi" }]);
    expect(await inputsOf('{"input":{"input":"hi"}}', Named, {}, "cases.jsonl")).toEqual([{ input: "hi" }]);
  });

  test("JSON is not converted, and a missing column is named", async () => {
    const { cases, badRows } = await read('{"input":"7"}\n{"input":7}\n{}', z.number(), {}, "cases.jsonl");
    expect([cases.length, badRows.map(({ line }) => line)]).toEqual([1, [1, 3]]);
    await expect(read("q,a\n1,2", z.string())).rejects.toThrow(
      /no column "input". The header, on line 1, has: "q", "a"/,
    );
    await expect(read("q\n1", z.object({ a: z.string().optional() }))).rejects.toThrow(/no column "a"/);
    await expect(read("input\n1", undefined, { expectedColumn: "gold" })).rejects.toThrow(/no column "gold"/);
  });
});

const CELL = { decimal: "." };

test.each([
  ["equals", equals(), { a: 1, b: [2] }, { b: [2], a: 1 }, undefined, "passed"],
  ["equals", equals(), " Paris\n", "Paris", undefined, "passed"],
  ["equals", equals(), "paris", "Paris", undefined, "failed"],
  ["equals, ignoring case", equals({ ignoreCase: true }), "paris", "Paris", undefined, "passed"],
  ["equals, of a part", equals({ of: ({ a }) => a }), { a: true }, "TRUE", CELL, "passed"],
  ["equals", equals(), 42, "42", undefined, "failed"],
  ["equals", equals(), 42, "42.0", CELL, "passed"],
  ["equals", equals(), "7", "007", CELL, "failed"],
  ["equals", equals(), 1.234, "1.234", {}, "error"],
  ["equals", equals(), undefined, undefined, undefined, "error"],
  ["contains", contains(), "a red door", ["red", "door"], undefined, "passed"],
  ["contains", contains(), "a red door", '["red", "wall"]', CELL, "failed"],
  ["contains", contains(), [1, 2], "2", CELL, "passed"],
  ["contains", contains(), "anything", " ", CELL, "error"],
  ["contains", contains(), { red: 1 }, "red", undefined, "error"],
  ["near", near(0.1), 1.1, 1, undefined, "passed"],
  ["near", near(0.1), 1.11, 1, undefined, "failed"],
  ["near", near(0.1), "2.5", "2,5", { decimal: "," }, "passed"],
  ["near", near(1), "", 0, undefined, "failed"],
  ["near", near(1), 0, "", CELL, "error"],
  ["a bare number", () => 1, 0, 0, undefined, "error"],
  ["a word", () => "false", 0, 0, undefined, "error"],
  ["nothing", () => {}, 0, 0, undefined, "error"],
  ["a mark", { score: ({ output }) => output, passMark: 0.5 }, 0.5, 0, undefined, "passed"],
  ["a mark", { score: ({ output }) => ({ score: output }), passMark: 0.5 }, 0.4, 0, undefined, "failed"],
  ["a mark", { score: ({ output }) => output, passMark: 0.5 }, Infinity, 0, undefined, "error"],
])("scorer %#: %s", async (_, scorer, output, expected, cell, status) => {
  expect(await applyScorer(scorer, { output, expected, cell })).toMatchObject({ status });
});
