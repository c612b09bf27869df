import { join } from "node:path";
import { convertCells, readTable } from "keelson/documents";
import { expect, test } from "vitest";
import { z } from "zod";
import { scratch } from "../support/scratch.ts";
import { workbook } from "../support/workbooks.ts";

const read = async (content, options = {}) =>
  readTable(join(scratch({ file: await content }), "file"), options);

test("a sheet is read past its margin, title and blank rows, and rows keep their numbers", async () => {
  const _ = undefined;
  const { table } = await read(
    workbook({
      Orders: [
        [_, "Orders, May"],
        [],
        [_, "Item", "Price", "Note"],
        [_, 'a; "b"\nc & d', 1.234],
        [],
        [],
        [_, "e", 0.1 + 0.2, "x"],
      ],
    }),
  );
  expect(table.headerLine).toBe(3);
  expect(convertCells(table, z.toJSONSchema(z.object({ Price: z.number() }))).rows).toEqual([
    { line: 4, fields: { Item: 'a; "b"\nc & d', Price: 1.234, Note: "" } },
    { line: 7, fields: { Item: "e", Price: 0.3, Note: "x" } },
  ]);
});

test("a cell gives what the spreadsheet means by it", async () => {
  const cells = [
    [' s="1"><v>45292</v>', "2024-01-01"],
    [' s="2"><v>45292.75</v>', "2024-01-01T18:00:00"],
    [' s="3"><v>1234</v>', "01234"],
    [' s="4"><v>12.5</v>', "12.5"],
    [' t="b"><v>1</v>', "TRUE"],
    [' t="e"><f>1/0</f><v>#DIV/0!</v>', "#DIV/0!"],
    ["><f>1+1</f><v>2</v>", "2"],
    ["><f>1+1</f>", "#UNCALCULATED!"],
    [' t="inlineStr"><is><r><t>a_x000A_</t></r><r><t>b</t></r><rPh><t>no</t></rPh></is>', "a\nb"],
  ];
  const codes = ["dd/mm/yyyy hh:mm", "00000", "[Red]0.0 &quot;days&quot;"].map(
    (code, index) => `<numFmt numFmtId="${164 + index}" formatCode="${code}"/>`,
  );
  const styles = `<styleSheet><numFmts>${codes.join("")}</numFmts><cellXfs>${[0, 14, 164, 165, 166].map((id) => `<xf numFmtId="${id}"/>`).join("")}</cellXfs></styleSheet>`;
  const { table } = await read(
    workbook({ One: [["value"], ...cells.map(([xml]) => [{ xml }])] }, { "xl/styles.xml": styles }),
  );
  expect(table.rows.map(({ fields }) => fields.value)).toEqual(cells.map(([, text]) => text));
});

test("among several sheets it takes the one that is named or has the columns, and never guesses", async () => {
  const book = workbook({ Notes: [["note"], ["x"]], Empty: [], Data: [["id"], [1]] });
  expect((await read(book, { columns: ["ID"] })).table.columns).toEqual(["ID"]);
  expect((await read(book, { sheet: "notes" })).table.columns).toEqual(["note"]);
  expect((await read(book)).reason).toMatch(/"Notes", "Data" all hold data/);
  expect((await read(book, { sheet: "May" })).reason).toMatch(/no sheet named "May"/);
});

test("a workbook that is cut off or past a limit is refused", async () => {
  const sheets = { One: Array(50).fill(["a".repeat(500), "b"]) };
  expect(
    (await read(workbook(sheets, { "xl/worksheets/s0.xml": "<worksheet><sheetData><row>" }))).reason,
  ).toMatch(/damaged/);
  for (const [limits, reason] of [
    [{ rows: 10 }, /10 rows/],
    [{ columns: 1 }, /1 columns/],
    [{ unzippedBytes: 1000 }, /unzips/],
    [{ textBytes: 5000 }, /text is larger/],
  ])
    expect((await read(workbook(sheets), { limits })).reason).toMatch(reason);
});

test("`header` names the columns of a file that has none, and gives way to one that it has", async () => {
  for (const content of [
    "x,1\ny,2\n",
    "Export\n\nx;1\ny;2\n",
    "B,A\n1,x\n2,y\n",
    workbook({
      One: [
        ["x", 1],
        ["y", 2],
      ],
    }),
  ])
    expect((await read(content, { header: ["a", "b"] })).table.rows.map(({ fields }) => fields)).toEqual([
      { a: "x", b: "1" },
      { a: "y", b: "2" },
    ]);
  expect((await read("x,1\n", { header: ["a", "b", "c"] })).table.badRows[0].reason).toMatch(
    /2 cells, and a row of this table has 3/,
  );
});

test("a number in brackets, or with its sign last, is negative", async () => {
  const { table } = await read("a;b\n(1.250,50);12-\n(-1);1\n");
  const { rows, badRows } = convertCells(table, z.toJSONSchema(z.object({ a: z.number(), b: z.number() })));
  expect([rows[0].fields, badRows.length]).toEqual([{ a: -1250.5, b: -12 }, 1]);
});

test("`missing` cells count as empty, except in text, and a number may end in its decimal mark", async () => {
  const { table } = await read("a;b\nn/a;n/a\nx;36.\nx;warm\n");
  const { rows, badRows } = convertCells(
    table,
    z.toJSONSchema(z.object({ a: z.string(), b: z.number().optional() })),
    { missing: /^n\/a$/g },
  );
  expect(rows.map(({ fields }) => fields)).toEqual([{ a: "n/a" }, { a: "x", b: 36 }]);
  expect(badRows).toEqual([{ line: 4, reason: 'b: "warm" is not a number' }]);
});
