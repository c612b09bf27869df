import { appendFileSync, renameSync, writeFileSync } from "node:fs";
import { open, stat } from "node:fs/promises";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { fromCsv } from "../../src/mailboxes/sources/index.ts";
import { scratch } from "../support/scratch.ts";
import { feeder } from "./sources-feeder.ts";

vi.mock("node:fs/promises", { spy: true });

const schema = z.toJSONSchema(z.object({ name: z.string(), amount: z.number() }), { io: "input" });
const CLEAN = 'name,amount\n"Müller,\nJörg",1.5\nZoë €,1250\n';
const INPUTS = [
  { name: "Müller,\nJörg", amount: 1.5 },
  { name: "Zoë €", amount: 1250 },
];
const legacy = (text) => Buffer.from(text.replace("€", "\x80"), "latin1");
const numbered = (count, row) => Array.from({ length: count }, (_, index) => row(index)).join("");

function watch(content, { options = {}, ...settings } = {}) {
  const path = join(scratch({ "tasks.csv": content }), "tasks.csv");
  return { path, feed: feeder(() => fromCsv(path, options), { schema, ...settings }) };
}

test.each([
  ["a byte-order mark and CRLF", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`],
  ["CR and Ctrl-Z", `${CLEAN.replaceAll("\n", "\r")}\x1a`],
  ["UTF-16", Buffer.from(`\ufeff${CLEAN}`, "utf16le")],
  ["big-endian UTF-16 with no mark", Buffer.from(CLEAN, "utf16le").swap16()],
  ["Windows-1252 and decimal commas", legacy('Name;Amount\n"Müller,\nJörg";1,50\nZoë €;1.250\n')],
  ["two encodings", Buffer.concat([legacy(CLEAN.split("Zoë")[0]), Buffer.from("Zoë €,1250\n")])],
  ["a sep= line", 'sep=^\nname^amount\n"Müller,\nJörg"^1.5\nZoë €^1250\n'],
  ["a title and blank rows", `Tasks for May\n\n${CLEAN.replace("Zoë", ",\n\nZoë")},\n`],
  ["swapped columns and no last line end", 'amount,name\n1.5,"Müller,\nJörg"\n1250,Zoë €'],
  ["a code fence", `\`\`\`csv\n${CLEAN}\`\`\`\n`],
])("a file with %s gives the same tasks under the same ids", async (_, content) => {
  const { path, feed } = watch(content, { limit: 1 });
  expect(await feed.settle()).toEqual(INPUTS);
  writeFileSync(path, CLEAN);
  expect(await feed.settle()).toEqual([]);
  expect([feed.offered, feed.problems.size, feed.conflicts]).toEqual([4, 0, []]);
});

test("bad rows are set aside with their lines, swallow nothing, and run once mended", async () => {
  const rows = `id,name,amount\n1,a\n2,"b,2\n3,c,3\n4,"d",x\n,e,5\n6,${"f".repeat(1_200_000)},6\n1.2E+15,g,7\n8,"h,8\n9,i,9\n`;
  const { path, feed } = watch(rows, { limit: 3 });
  await feed.settle();
  expect([...feed.tasks.keys()]).toEqual(["3", "9"]);
  expect([...feed.problems.values()]).toEqual([
    "line 2: it has 2 cells, and the header on line 1 has 3",
    "line 3: it opens a quote that is never closed",
    'line 5 (id 4): amount: "x" is not a number',
    "line 6: id is empty",
    "line 7: it is longer than 1 MiB",
    "line 8 (id 1.2E+15): a spreadsheet has rounded its id; format that column as text",
    "line 9: it opens a quote that is never closed",
  ]);
  writeFileSync(path, rows.replace('"d",x', "d,4"));
  expect(await feed.settle()).toEqual([{ id: "4", name: "d", amount: 4 }]);
  expect(feed.problems.has("4")).toBe(false);
});

test("a bad row of several lines names them all", async () => {
  const { feed } = watch('name,amount\na,1\n"b\r\nc",2,3\nd,4\n');
  expect(await feed.settle()).toHaveLength(2);
  expect([...feed.problems.values()]).toEqual([expect.stringMatching(/^lines 3 to 4: it has 3 cells/)]);
});

test("an open quote far from the end blocks nothing, and a cell may be longer than a window", async () => {
  const long = "line\n".repeat(30_000);
  const rest = numbered(1200, (index) => `${"x".repeat(1000)},${index}\n`);
  const { feed } = watch(`name,amount\nz,0\n"${long}",1\n"open,2\n${rest}`);
  const inputs = await feed.drain();
  expect([inputs.length, inputs[1].name]).toEqual([1202, long]);
  expect([...feed.problems.values()]).toEqual(["line 30004: it opens a quote that is never closed"]);
});

test.each(["utf8", "utf16le"])(
  "a file in %s that grows byte by byte gives only whole rows",
  async (encoding) => {
    const { path, feed } = watch("");
    for (const byte of Buffer.from(`\ufeff${CLEAN}bad\n`.replaceAll("\n", "\r\n"), encoding)) {
      appendFileSync(path, Buffer.of(byte));
      feed.now += 1000;
      await feed.drain();
    }
    expect([...feed.tasks.values()]).toEqual(INPUTS);
    expect([...feed.problems.values()]).toEqual(["line 5: it has 1 cell, and the header on line 1 has 2"]);
  },
);

test("a last row with no line end waits until the file is still, and is read again if it goes on", async () => {
  const { path, feed } = watch("name,amount\na,1\nb");
  expect(await feed.drain()).toEqual([{ name: "a", amount: 1 }]);
  feed.now += 1999;
  expect(await feed.read()).toMatchObject({ items: [], nextAt: feed.now + 1 });
  await feed.settle();
  expect([...feed.problems.values()]).toEqual([expect.stringMatching(/^line 3: .*cut off/)]);
  appendFileSync(path, "ob,2\n");
  expect(await feed.settle()).toEqual([{ name: "bob", amount: 2 }]);
});

test("an unchanged file costs one stat, and appending offers only the new rows, across restarts too", async () => {
  const { path, feed } = watch(`name,amount\n${"same,1\n".repeat(4500)}`, { limit: 500 });
  expect(await feed.settle()).toHaveLength(4500);
  feed.restart();
  vi.clearAllMocks();
  await feed.read();
  expect([stat.mock.calls.length, open.mock.calls.length]).toEqual([1, 0]);
  for (const _ of [1, 2]) {
    appendFileSync(path, "same,1\n");
    expect(await feed.settle()).toHaveLength(1);
  }
  expect(feed.offered).toBe(4502);
});

test("an edit that keeps the size of a large file is found, over several reads", async () => {
  const content = `name,amount\n${"x".repeat(9_000_000)}\na,149\n`;
  const { path, feed } = watch(content);
  await feed.settle();
  writeFileSync(path, content.replace(",149\n", ",941\n"));
  expect(await feed.read()).toMatchObject({ items: [], nextAt: feed.now });
  expect((await feed.settle()).map(({ amount }) => amount)).toEqual([941]);
});

test("however it is saved again, restarted or read twice, each row runs once", async () => {
  const row = fc.record({ name: fc.constantFrom("a", "é", 'b,"\nc'), amount: fc.constantFrom(1, 2.5) });
  const save = fc.record({
    rows: fc.array(row, { maxLength: 8 }),
    append: fc.boolean(),
    german: fc.boolean(),
    upsets: fc.array(fc.constantFrom("read", "restart", "repeat"), { maxLength: 4 }),
  });
  const property = fc.asyncProperty(fc.array(save, { maxLength: 4 }), async (saves) => {
    const { path, feed } = watch("", { limit: 2 });
    const most = new Map();
    let all = [];
    for (const { rows, append, german, upsets } of saves) {
      all = append ? [...all, ...rows] : rows;
      const lines = all.map(({ name, amount }) => {
        const cell = `"${name.replaceAll('"', '""')}"`;
        return german ? `${cell};${amount.toFixed(2).replace(".", ",")}\r\n` : `${cell},${amount}\n`;
      });
      const text = `name${german ? ";" : ","}amount\n${lines.join("")}`;
      writeFileSync(`${path}.new`, german ? legacy(text) : text);
      renameSync(`${path}.new`, path);
      for (const upset of upsets) {
        const { cursor } = feed;
        await feed.read();
        if (upset === "restart") feed.restart();
        if (upset === "repeat") feed.cursor = cursor;
      }
      await feed.settle();
      const keys = all.map((each) => JSON.stringify(each));
      for (const key of keys)
        most.set(key, Math.max(most.get(key) ?? 0, keys.filter((each) => each === key).length));
    }
    const expected = [...most].flatMap(([key, times]) => Array(times).fill(key));
    expect([...feed.tasks.values()].map((input) => JSON.stringify(input)).sort()).toEqual(expected.sort());
    expect([feed.conflicts, feed.problems.size]).toEqual([[], 0]);
  });
  await fc.assert(property, { seed: 38, numRuns: 40 });
});

test("an edited row keeps its id if there is an id column, and is a new task if there is none", async () => {
  const strict = z.toJSONSchema(z.strictObject({ name: z.string() }));
  const keyed = watch("Order No,name\n007,a\n", { options: { id: "order_no" }, schema: strict });
  expect(await keyed.feed.settle()).toEqual([{ name: "a" }]);
  writeFileSync(keyed.path, "Order No,name\n7,bb\n");
  expect([await keyed.feed.settle(), keyed.feed.conflicts]).toEqual([[], ["7"]]);
  const plain = watch("name,amount\na,10\n");
  await plain.feed.settle();
  writeFileSync(plain.path, "name,amount\na,100\n");
  expect(await plain.feed.settle()).toEqual([{ name: "a", amount: 100 }]);
});

test("adding or removing the id column runs nothing again", async () => {
  const [without, withId] = ["name,amount\na,1\n", "id,name,amount\n1,a,1\n"];
  const [gains, loses] = [watch(without), watch(withId)];
  await Promise.all([gains.feed.settle(), loses.feed.settle()]);
  writeFileSync(gains.path, withId);
  writeFileSync(loses.path, without);
  expect(await gains.feed.settle()).toEqual([]);
  await expect(loses.feed.settle()).rejects.toThrow('it has no column "id"');
});

test("notes in a new column, or another kind of space, run nothing again; a renamed column stops it", async () => {
  const { path, feed } = watch("name,city\na b,c\n", { schema: undefined });
  await feed.settle();
  writeFileSync(path, "Name,Note,City\na\u00a0b,seen,c\nd,,e\n");
  expect(await feed.settle()).toEqual([{ name: "d", Note: "", city: "e" }]);
  writeFileSync(path, "name,town\na b,c\n");
  await expect(feed.settle()).rejects.toThrow('no column "city", by which its rows are known');
});

test("a row of totals is set aside, and a customer named Total is not", async () => {
  const { feed } = watch("name,amount,city\nTotal,1,Paris\nb,2,\nTotal,3,\n");
  expect((await feed.settle()).map(({ amount }) => amount)).toEqual([1, 2]);
  expect([...feed.problems.values()]).toEqual([expect.stringMatching(/^line 4: .*row of totals/)]);
});

test("a number with two readings is set aside unless the decimal mark is given", async () => {
  const content = "name;amount\na;1.250\n";
  const { feed } = watch(content);
  await feed.settle();
  expect([...feed.problems.values()]).toEqual([expect.stringContaining("could be 1.25 or 1250")]);
  const told = watch(content, { options: { decimal: "," } });
  expect(await told.feed.settle()).toEqual([{ name: "a", amount: 1250 }]);
});

test("a file or an option that cannot be used is refused with the cause", async () => {
  await expect(watch("PK\x03\x04").feed.settle()).rejects.toThrow("save it as CSV");
  await expect(watch("name,sum\na,1\n").feed.settle()).rejects.toThrow(/no column "amount".*"name", "sum"/);
  await expect(feeder(() => fromCsv(join(scratch(), "no.csv"))).read()).rejects.toThrow("does not exist");
  expect(() => fromCsv("a.csv", { results: "./a.csv" })).toThrow("another file");
  expect(() => fromCsv("a.csv", { stillMs: -1 })).toThrow("stillMs");
});
