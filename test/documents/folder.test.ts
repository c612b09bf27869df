import { execFileSync } from "node:child_process";
import { chmodSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Listing, listFolder, readDocument } from "keelson/documents";
import { expect, test } from "vitest";
import { folderWith } from "./fixtures.ts";

const names = ({ files }: Listing): string[] => files.map(({ file }) => file);
const reasons = ({ skipped }: Listing): Record<string, string> =>
  Object.fromEntries(skipped.map(({ file, reason }) => [file, reason]));

test("lists recursively in a stable order, whatever the names", async () => {
  const files = ["-rf.txt", "B.txt", "a/z/deep.md", "b #1 (50%).txt", "line\nbreak", "日本語.txt"];
  const folder = folderWith(Object.fromEntries(files.toReversed().map((file) => [file, "x"])));
  expect(names(await listFolder(folder))).toEqual(files);
});

test("reports what it passes over, once for a folder", async () => {
  const folder = folderWith({
    ".git/a": "x",
    ".git/b": "x",
    "node_modules/p/a.md": "x",
    "~$a.docx": "x",
    "a.txt": "x",
  });
  const listing = await listFolder(folder);
  expect(names(listing)).toEqual(["a.txt"]);
  expect(reasons(listing)).toEqual({
    ".git": "it is hidden",
    node_modules: "it holds installed packages",
    "~$a.docx": "it is an Office lock file",
  });
});

test("reports links and pipes without hanging or reading twice", async () => {
  const folder = folderWith({ "a.txt": "x", ".store/real": "x" });
  const links = {
    again: "a.txt",
    dangling: "gone",
    loop: "loop",
    out: "..",
    self: ".",
    stored: ".store/real",
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder, name));
  execFileSync("mkfifo", [join(folder, "pipe")]);
  const listing = await listFolder(folder);
  expect(names(listing)).toEqual(["a.txt", "stored"]);
  expect(reasons(listing)).toMatchObject({
    again: expect.stringContaining("link to a.txt"),
    dangling: expect.stringContaining("missing"),
    loop: expect.stringContaining("back to itself"),
    out: expect.stringContaining("outside"),
    self: expect.stringContaining("the folder itself"),
    pipe: expect.stringContaining("pipe"),
  });
  expect(await readDocument(join(folder, "pipe"))).toMatchObject({ status: "unread" });
});

test.runIf(process.platform === "linux")("reports a name that is not UTF-8", async () => {
  const folder = folderWith({});
  writeFileSync(Buffer.concat([Buffer.from(`${folder}/caf`), Buffer.from([0xe9])]), "x");
  expect(Object.values(reasons(await listFolder(folder)))).toEqual(["its name is not UTF-8; rename it"]);
});

test.skipIf(process.getuid?.() === 0)("reports what it may not read", async () => {
  const folder = folderWith({ "shut/a.txt": "x", "b.txt": "x" });
  for (const name of ["shut", "b.txt"]) chmodSync(join(folder, name), 0);
  const listing = await listFolder(folder);
  chmodSync(join(folder, "shut"), 0o700);
  expect(reasons(listing)).toEqual({ shut: "permission to read it is denied" });
  expect(await readDocument(join(folder, "b.txt"))).toMatchObject({
    reason: "permission to read it is denied",
  });
});

test("bounds depth and count", async () => {
  const folder = folderWith({ "a/b/c.txt": "x", "a/d.txt": "x" });
  const listing = await listFolder(folder, { limits: { depth: 1 } });
  expect([names(listing), Object.keys(reasons(listing))]).toEqual([["a/d.txt"], ["a/b"]]);
  await expect(listFolder(folder, { limits: { entries: 2 } })).rejects.toMatchObject({
    code: "folder_too_large",
  });
});

test("gives one clear error for a missing folder or a file", async () => {
  const folder = folderWith({ "a.txt": "x" });
  await expect(listFolder(join(folder, "no"))).rejects.toMatchObject({ code: "folder_missing" });
  await expect(listFolder(join(folder, "a.txt"))).rejects.toThrow(/is a file, not a folder/);
});
