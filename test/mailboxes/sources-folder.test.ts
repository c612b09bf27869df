import { readdirSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { fromFolder } from "../../src/mailboxes/sources/index.ts";
import { scratch } from "../support/scratch.ts";
import { feeder } from "./sources-feeder.ts";

vi.mock("node:fs/promises", { spy: true });

function watch(files, options = () => ({})) {
  const folder = scratch(files);
  const at = (name) => join(folder, name);
  return { folder, at, feed: feeder(() => fromFolder(folder, options(at))) };
}

const byName = (inputs) => inputs.toSorted((a, b) => (a.name < b.name ? -1 : 1));

test("JSON is parsed, text is decoded, the rest goes by path, and no file is moved", async () => {
  const ignored = [
    ".hidden",
    "~$a.docx",
    "a.TMP",
    "a.part",
    "a.crdownload",
    "Thumbs.db",
    "sub/a.txt",
    "out.csv",
  ];
  const { folder, at, feed } = watch(
    {
      "a.JSON": Buffer.from('\ufeff{"to":"Zoë"}', "utf16le"),
      "b.txt": Buffer.from("caf\xe9 \x80\r\n", "latin1"),
      "b2.txt": "e\u0301\0",
      "c.png": Buffer.from("\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06", "latin1"),
      ...Object.fromEntries(ignored.map((name) => [name, "x"])),
    },
    (at) => ({ results: at("out.csv") }),
  );
  const before = readdirSync(folder);
  expect(byName(await feed.settle())).toEqual([
    { name: "a.JSON", data: { to: "Zoë" } },
    { name: "b.txt", text: "café €\n" },
    { name: "b2.txt", text: "é" },
    { name: "c.png", path: at("c.png") },
  ]);
  expect([feed.problems.size, readdirSync(folder)]).toEqual([0, before]);
});

test("a file waits until it is still; a change is a new task and a touch is not", async () => {
  const { at, feed } = watch({ "a.json": '{"n":' });
  await feed.drain();
  feed.now += 1500;
  writeFileSync(at("a.json"), '{"n":1}');
  feed.now += 1500;
  expect(await feed.drain()).toEqual([]);
  expect(await feed.settle()).toEqual([{ name: "a.json", data: { n: 1 } }]);
  utimesSync(at("a.json"), 5, 5);
  expect(await feed.settle()).toEqual([]);
  writeFileSync(at("a.json"), '{"n":22}');
  expect(await feed.settle()).toEqual([{ name: "a.json", data: { n: 22 } }]);
  expect([feed.problems.size, feed.conflicts]).toEqual([0, []]);
});

test.each([false, true])("an old file that is moved in is found (after a restart: %s)", async (restart) => {
  const { at, feed } = watch({ "new.txt": "new", "sub/old.txt": "old" });
  utimesSync(at("sub/old.txt"), 5, 5);
  await feed.settle();
  if (restart) feed.restart();
  renameSync(at("sub/old.txt"), at("old.txt"));
  expect(await feed.settle()).toEqual([{ name: "old.txt", text: "old" }]);
});

test("what cannot be a task is set aside with the reason, and runs once mended", async () => {
  const files = {
    "a.json": "{",
    "b.json": '{"n":1,"n":2}',
    "c.txt": "",
    "d.txt": "x".repeat(21),
    "z.txt": "z",
  };
  const { at, feed } = watch(files, () => ({ maxBytes: 20 }));
  symlinkSync(at("z.txt"), at("e.txt"));
  expect(await feed.settle()).toEqual([{ name: "z.txt", text: "z" }]);
  expect([...feed.problems.values()].sort()).toEqual([
    expect.stringMatching(/^a.json: it is not valid JSON/),
    'b.json: the key "n" is given twice. Keep one',
    "c.txt: it is empty",
    "d.txt: it is larger than 20 bytes",
    "e.txt: it is a link; put the file itself in the folder",
  ]);
  writeFileSync(at("a.json"), "{}");
  expect(await feed.settle()).toEqual([{ name: "a.json", data: {} }]);
  await expect(feeder(() => fromFolder(at("none"))).read()).rejects.toThrow("does not exist");
  await expect(feeder(() => fromFolder(at("z.txt"))).read()).rejects.toThrow("not a folder");
});

test("a read that is repeated gives its files again", async () => {
  const { feed } = watch({ "a.txt": "a" }, () => ({ stillMs: 0 }));
  const { items } = await feed.read();
  feed.cursor = undefined;
  expect([items.length, (await feed.read()).items]).toEqual([1, items]);
});

test("many files leave a small cursor and a cheap idle read, and a restart offers none again", async () => {
  const files = Object.fromEntries(Array.from({ length: 1200 }, (_, index) => [`${index}.txt`, "x"]));
  const { at, feed } = watch(files);
  expect(await feed.settle()).toHaveLength(1200);
  expect(JSON.stringify(feed.cursor).length).toBeLessThan(3000);
  vi.clearAllMocks();
  await feed.read();
  expect([lstat.mock.calls.length, readdir.mock.calls.length]).toEqual([500, 0]);
  writeFileSync(at("777.txt"), "edited");
  rmSync(at("5.txt"));
  for (const _ of [1, 2, 3]) await feed.read();
  expect(await feed.settle()).toEqual([{ name: "777.txt", text: "edited" }]);
  feed.restart();
  await feed.settle();
  expect(feed.offered).toBe(1201);
});
