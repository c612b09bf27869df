import { truncateSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { convertCells, readTable } from "keelson/documents";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { scratch } from "../support/scratch.ts";

const read = (content, name = "data.csv", options = {}) =>
  readTable(join(scratch({ [name]: content }), name), options);

async function tableOf(content, name?, options?) {
  const reading = await read(content, name, options);
  if (reading.status !== "read") throw new Error(reading.reason);
  return reading.table;
}

const fieldsOf = ({ rows }) => rows.map(({ fields }) => fields);
const linesOf = (rows) => rows.map(({ line }) => line);

const CLEAN = 'id,name,zip\n1,"Müller, Jörg",01234\n2,Zoë €,90210\n';
const FIELDS = [
  { id: "1", name: "Müller, Jörg", zip: "01234" },
  { id: "2", name: "Zoë €", zip: "90210" },
];
const divided = (by) => `id${by}name${by}zip\n1${by}Müller, Jörg${by}01234\n2${by}Zoë €${by}90210\n`;

describe("CSV", () => {
  test.each([
    ["a clean file", CLEAN, [2, 3]],
    ["a byte-order mark", `\ufeff${CLEAN}`, [2, 3]],
    ["UTF-16", Buffer.from(`\ufeff${divided("\t")}`, "utf16le"), [2, 3]],
    ["big-endian UTF-16 with no mark", Buffer.from(CLEAN, "utf16le").swap16(), [2, 3]],
    ["Windows-1252", Buffer.from(CLEAN.replace("€", "\x80"), "latin1"), [2, 3]],
    ["CRLF and Ctrl-Z", `${CLEAN.replaceAll("\n", "\r\n")}\x1a`, [2, 3]],
    ["CR", CLEAN.replaceAll("\n", "\r"), [2, 3]],
    ["no last line end", CLEAN.trimEnd(), [2, 3]],
    ["semicolons", divided(";"), [2, 3]],
    ["bars", divided("|"), [2, 3]],
    ["a sep= line", `sep=^\r\n${divided("^")}`, [3, 4]],
    ["titles", `Customers\nExported, 1 May\n\n${CLEAN}`, [5, 6]],
    ["padded titles", `[Customers];;\n;;\n${divided(";")}`, [4, 5]],
    ["blank rows", `\n${CLEAN.replace("\n2", "\n\n,,\n  \n2")}\n,,\n`, [3, 7]],
    ["a padded header", CLEAN.replace("id,name,zip", " id , name , zip "), [2, 3]],
    ["trailing delimiters", CLEAN.replaceAll("\n", ",,\n"), [2, 3]],
    ["a space after each delimiter", 'id, name, zip\n1, "Müller, Jörg", 01234\n2, Zoë €, 90210\n', [2, 3]],
    ["a repeated header", CLEAN.replace("\n2", "\n\ufeffid,name,zip\n2"), [2, 4]],
    ["a code fence", `\`\`\`csv\n${CLEAN}\`\`\`\n`, [3, 4]],
  ])("%s gives the same rows, on their own lines", async (_, content, lines) => {
    const table = await tableOf(content);
    expect(fieldsOf(table)).toEqual(FIELDS);
    expect([linesOf(table.rows), table.badRows]).toEqual([lines, []]);
  });

  test("cells stay exactly as written", async () => {
    const cells = [" e\u0301\u00ad ", "one\r\ntwo", '5" nail', '"Hi" she said', "=1+1"];
    const table = await tableOf(
      `a,b,c,d,__proto__\r\n${cells[0]},"${cells[1]}",${cells.slice(2)}\r\n1,2,3,4,5`,
    );
    expect(Object.values(table.rows[0].fields)).toEqual(cells);
    expect(linesOf(table.rows)).toEqual([2, 4]);
  });

  test("any text that is quoted comes back, whatever the delimiter", async () => {
    const text = fc.string({ unit: fc.constantFrom(...'a1é ,;\t|"\r\n') });
    const rows = fc.array(fc.tuple(text, text), { minLength: 1 });
    await fc.assert(
      fc.asyncProperty(rows, fc.constantFrom(",", ";", "\t"), async (pairs, by) => {
        const lines = pairs.map((pair) =>
          ["row", ...pair].map((cell) => `"${cell.replaceAll('"', '""')}"`).join(by),
        );
        const table = await tableOf([`n${by}x${by}y`, ...lines].join("\r\n"), "data.csv", {
          columns: ["x", "y"],
        });
        expect(fieldsOf(table)).toEqual(pairs.map(([x, y]) => ({ n: "row", x, y })));
      }),
      { numRuns: 25 },
    );
  });

  test("a bad row is reported by its line, and blocks no other", async () => {
    const table = await tableOf('a,b\n1,2\n3\n4,5,6\n7,"open\n8,9\n10,"x"\n11,12\n13,14\n15');
    expect(linesOf(table.rows)).toEqual([2, 6, 7, 8, 9]);
    expect(table.badRows).toEqual([
      { line: 3, reason: "it has 1 cell, and the header on line 1 has 2" },
      { line: 4, reason: expect.stringMatching(/3 cells.*put quotes/) },
      { line: 5, reason: "it opens a quote that is never closed" },
      { line: 10, reason: expect.stringMatching(/cut off/) },
    ]);
  });

  test("lines are right in a long file, and a cut inside quotes or a character is seen", async () => {
    const long = await tableOf(`a,b\n${'1,"x\ny"\n'.repeat(1200)}2,"cut`);
    expect([long.rows.length, long.rows.at(-1).line, linesOf(long.badRows)]).toEqual([1200, 2400, [2402]]);
    const cut = await tableOf(Buffer.from("a,b\n1,äöü\n2,ä").subarray(0, -1));
    expect(cut.badRows).toEqual([{ line: 3, reason: expect.stringMatching(/not text/) }]);
  });

  test("wanted names find the header, and give columns their spelling", async () => {
    const columns = ["input", "orderId"];
    const titled = await tableOf("Exported,1 May\nINPUT,Order ID\nhi,7\n", "data.csv", { columns });
    expect([titled.headerLine, fieldsOf(titled)]).toEqual([2, [{ input: "hi", orderId: "7" }]]);
    const single = await tableOf("input\nYes, please\nNo, thanks\nWell, no\n", "data.csv", { columns });
    expect(fieldsOf(single).map(({ input }) => input)).toEqual(["Yes, please", "No, thanks", "Well, no"]);
    expect((await tableOf(",name\n0,x\n1,y\n")).columns).toEqual(["column 1", "name"]);
  });
});

describe("JSON records", () => {
  test("JSONL keeps types and lines, and reports each bad line", async () => {
    const lines = [
      '\ufeff{"a":1}',
      "",
      "nonsense",
      "[1]",
      '{"a":1,"a":2}',
      '{"a":9007199254740993}',
      '{"b":[null]}',
      '{"a":"cu',
    ];
    const table = await tableOf(lines.join("\r\n"), "data.txt");
    expect(table).toMatchObject({ format: "jsonl", columns: ["a", "b"] });
    expect(table.rows).toEqual([
      { line: 1, fields: { a: 1 } },
      { line: 7, fields: { b: [null] } },
    ]);
    expect(table.badRows.map(({ line, reason }) => `${line} ${reason}`).join("\n")).toMatch(
      /^3 .*not valid JSON.*\n4 .*not a JSON object\n5 .*twice.*\n6 .*exactly.*\n8 .*cut off/,
    );
  });

  test("each item of an array has its line, and a bad or cut one spoils no other", async () => {
    const table = await tableOf(
      '[\n {"a": "],\\"{"},\n {"a": NaN},\n {\n "a": [1, {}]\n },\n {"a":',
      "data.json",
    );
    expect(table.rows).toEqual([
      { line: 2, fields: { a: '],"{' } },
      { line: 4, fields: { a: [1, {}] } },
    ]);
    expect(linesOf(table.badRows)).toEqual([3, 7]);
  });
});

test.each([
  ["data.csv", "a,b, a\n1,2,3\n", {}, /columns 1 and 3 of its header, on line 1, are both named "a"/],
  ["data.csv", "name;price, EUR\nx;1,5\n", {}, /commas or by semicolons.*sep=;/],
  ["data.csv", " \r\n", {}, /empty/],
  ["data.csv", "PK\x03\x04\0\0", {}, /damaged or incomplete XLSX/],
  ["data.json", '{\n "cases": []\n}', {}, /one record a line, or an array/],
  ["data.json", '// cases\n[{"a":1}]', {}, /no comments/],
  ["data.csv", "a\n1\n2\n3\n", { rows: 2 }, /more than 2 rows/],
  ["data.jsonl", "x\nx\nx\n", { rows: 2 }, /more than 2 rows/],
  ["data.csv", "a,b,c\n1,2,3\n", { columns: 2 }, /more than 2 columns/],
])("%s holding %j is refused", async (name, content, limits, reason) => {
  expect(await read(content, name, { limits })).toEqual({
    status: "unread",
    reason: expect.stringMatching(reason),
  });
});

test("a file past the size limit is refused unread, and an abort rejects", async () => {
  const path = join(scratch({ "big.csv": "a,b\n".repeat(4000) }), "big.csv");
  truncateSync(path, 2 ** 32);
  expect(await readTable(path)).toEqual({ status: "unread", reason: "it is larger than 64 MiB" });
  await expect(read(CLEAN, "data.csv", { signal: AbortSignal.abort(new Error("stop")) })).rejects.toThrow(
    "stop",
  );
});

describe("convertCells", () => {
  async function numbers(by, cells, decimal?) {
    const table = await tableOf([`id${by}n`, ...cells.map((cell) => `x${by}"${cell}"`)].join("\n"));
    const { rows, badRows } = convertCells(table, z.toJSONSchema(z.object({ n: z.number() })), { decimal });
    return [...rows.map(({ fields }) => fields.n), ...badRows.map(({ reason }) => reason)];
  }

  test("converts only what the schema asks for", async () => {
    const Size = z.number().meta({ id: "Size" });
    const schema = z.object({
      zip: z.string(),
      either: z.union([z.number(), z.string()]),
      size: Size,
      rush: z.boolean(),
      tags: z.array(z.string()),
      level: z.literal([1, 2]),
      note: z.string().optional(),
      rank: z.int().nullable(),
    });
    const table = await tableOf(
      'zip,either,SIZE,rush,tags,level,note,rank,other\n007,08, 1e3 ,Yes,"[""a""]",2,,,5\n1,1,,maybe,{},2,,,5',
    );
    const { rows, badRows } = convertCells(table, z.toJSONSchema(schema));
    expect(rows.map(({ fields }) => fields)).toStrictEqual([
      { zip: "007", either: "08", SIZE: 1000, rush: true, tags: ["a"], level: 2, rank: null, other: "5" },
    ]);
    expect(badRows).toEqual([
      {
        line: 3,
        reason: 'SIZE is empty; rush: "maybe" is not true or false; tags: "{}" is not a JSON array',
      },
    ]);
  });

  test.each([
    [",", ["1.234", "7"], undefined, [1.234, 7]],
    [",", ["1,234", "1,234.5", "−１２"], undefined, [1234, 1234.5, -12]],
    [";", ["1.234", "2,5", "1 000,25"], undefined, [1234, 2.5, 1000.25]],
    [";", ["1.234", "0.125"], undefined, [1.234, 0.125]],
    [";", ["1.234", "1,234"], ",", [1234, 1.234]],
    [";", ["1.234"], undefined, [expect.stringMatching(/"1.234" could be 1.234 or 1234/)]],
    [",", ["1,234"], undefined, [expect.stringMatching(/could be 1234 or 1.234/)]],
    [";", ["1.5", "2,5", "1,234"], undefined, [1.5, 2.5, expect.stringMatching(/could be/)]],
    [";", ["1.5"], ",", [expect.stringMatching(/not a number with the decimal mark ","/)]],
    [",", ["007"], undefined, [expect.stringMatching(/leading zeros/)]],
    [",", ["9007199254740993", "1e999"], undefined, Array(2).fill(expect.stringMatching(/exactly/))],
    [",", ["0x10", "5%", "-", "1,23,4"], undefined, Array(4).fill(expect.stringMatching(/not a number$/))],
  ])("between %j, %j with the decimal mark %j", async (by, cells, decimal, expected) => {
    expect(await numbers(by, cells, decimal)).toEqual(expected);
  });
});
