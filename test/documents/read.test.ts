import { symlinkSync } from "node:fs";
import { join } from "node:path";
import {
  type Document,
  offsetAt,
  type Position,
  positionAt,
  type ReadOptions,
  readDocument,
  readInFolder,
} from "keelson/documents";
import { describe, expect, test, vi } from "vitest";
import { docxOf, folderWith, paragraph, pdfOf, zipOf } from "./fixtures.ts";

async function read(name: string, content: string | Uint8Array): Promise<Document> {
  const reading = await readDocument(join(folderWith({ [name]: content }), name));
  if (reading.status === "unread") throw new Error(reading.reason);
  return reading.document;
}

async function reason(name: string, content: string | Uint8Array, options?: ReadOptions): Promise<string> {
  const reading = await readDocument(join(folderWith({ [name]: content }), name), options);
  return reading.status === "unread" ? reading.reason : "it was read";
}

const where = (document: Document, words: string): Position =>
  positionAt(document, document.text.indexOf(words));
const headings = ({ headings, text }: Document): [number, string][] =>
  headings.map(({ level, start, end }) => [level, text.slice(start, end)]);

describe("text", () => {
  const text = "Café “menu”\ncosts 5 €\n";
  const utf16 = (value: string): Buffer => Buffer.from(value, "utf16le");

  test.each<[string, string | Buffer]>([
    ["UTF-8", text],
    ["UTF-8 with a mark", `\ufeff${text}`],
    ["UTF-16LE with a mark", utf16(`\ufeff${text}`)],
    ["UTF-16BE with a mark", utf16(`\ufeff${text}`).swap16()],
    ["UTF-16LE", utf16(text)],
    ["UTF-16BE", utf16(text).swap16()],
    ["Windows-1252", Buffer.from("Caf\xe9 \x93menu\x94\ncosts 5 \x80\n", "latin1")],
    ["CRLF", text.replaceAll("\n", "\r\n")],
    ["CR", text.replaceAll("\n", "\r")],
    ["terminal colours", `\u001b[1;32m${text}\u001b[0m`],
    ["soft hyphens", text.replace("menu", "me\u00adnu")],
    ["NFD", text.normalize("NFD")],
  ])("reads the same from %s", async (_, content) => {
    const document = await read("NOTE.TXT", content);
    expect(document.text).toBe(text);
    expect(where(document, "costs")).toEqual({ line: 2 });
  });

  test("reads Cyrillic UTF-16 that has no mark", async () => {
    expect((await read("a.txt", utf16("Возврат товара возможен всегда\n"))).text).toBe(
      "Возврат товара возможен всегда\n",
    );
  });

  test("keeps UTF-8 that has one stray byte", async () => {
    const damaged = Buffer.concat([Buffer.from("déjà vu, été "), Buffer.from([0xff])]);
    expect((await read("a.txt", damaged)).text).toContain("déjà vu, été");
  });

  test("keeps line ends and accents whole throughout a long file", async () => {
    const document = await read("long.txt", "e\u0301\r\n".repeat(300_000));
    expect(document.text === "é\n".repeat(300_000)).toBe(true);
  });

  test("finds Markdown headings outside fences and front matter", async () => {
    const document = await read("a.MD", "---\na: b\n---\n# One\n```sh\n# comment\n```\n\nTwo\n---\ntext\n");
    expect(headings(document)).toEqual([
      [1, "# One"],
      [2, "Two"],
    ]);
  });
});

describe("HTML", () => {
  const page = `<!doctype html><style>p { color: red }</style>
<script>if (a < b) write("<p>secret</p>")</script>
<h1>Fish &amp; chips</h1><!-- unseen -->
<p>First <b>bo</b>ld
   second&nbsp;line<p hidden>gone</p>
<table><tr><td><p>Cod</p><td>&pound;9</table>`;

  test("gives what a browser shows, at the lines of the source", async () => {
    const document = await read("page.html", page);
    expect(document.text).toBe("Fish & chips\n\nFirst bold second line\n\nCod | £9");
    expect(["Fish", "First", "second", "£9"].map((words) => where(document, words).line)).toEqual([
      3, 4, 5, 6,
    ]);
    expect(headings(document)).toEqual([[1, "Fish & chips"]]);
    expect(offsetAt(document, { line: 5 })).toBe(document.text.indexOf("second"));
  });

  test("honours a declared charset, unless the bytes are plainly UTF-8", async () => {
    const declared = '<meta charset="windows-1251"><p>';
    expect((await read("a.htm", Buffer.from(`${declared}\xcc\xe8\xf0`, "latin1"))).text).toBe("Мир");
    expect((await read("a.htm", `${declared}Мир`)).text).toBe("Мир");
  });
});

describe("PDF", () => {
  test("gives page and line, and names pages without text", async () => {
    const document = await read("a.PDF", pdfOf([["One"], [], ["Three", "Needle here"]]));
    expect(where(document, "Needle")).toEqual({ page: 3, line: 2 });
    expect(offsetAt(document, { page: 3, line: 2 })).toBe(document.text.indexOf("Needle"));
    expect(offsetAt(document, { page: 1, line: 9 })).toBeUndefined();
    expect(document.pagesWithoutText).toEqual([2]);
  });

  test("explains scans, passwords and damage without writing to the console", async () => {
    const spies = (["log", "warn", "error"] as const).map((method) => vi.spyOn(console, method));
    expect(await reason("a.pdf", pdfOf([[]]))).toMatch(/scan/);
    expect(await reason("a.pdf", pdfOf([["Secret"]], true))).toMatch(/password/);
    expect(await reason("a.pdf", pdfOf([["Cut"]]).subarray(0, 120))).toMatch(/damaged/);
    expect(spies.flatMap((spy) => spy.mock.calls)).toEqual([]);
    vi.restoreAllMocks();
  });
});

describe("DOCX", () => {
  test("counts paragraphs, and keeps headings and table rows", async () => {
    const row = `<w:tbl><w:tr><w:tc>${paragraph("Fee")}</w:tc><w:tc>${paragraph("$5")}</w:tc></w:tr></w:tbl>`;
    const body = [paragraph("Terms", "Heading1"), paragraph(""), paragraph("A &lt; B"), row];
    const document = await read("a.docx", await docxOf(...body));
    expect(document.text).toBe("Terms\n\nA < B\n\nFee | $5");
    expect(where(document, "$5")).toEqual({ paragraph: 3, line: 5 });
    expect(headings(document)).toEqual([[1, "Terms"]]);
  });

  test("reads several at once, and goes on after a damaged one", async () => {
    expect(await reason("a.docx", await zipOf({ "word/document.xml": "<w:docu" }))).toMatch(/damaged/);
    expect(await reason("a.docx", (await docxOf(paragraph("Cut"))).subarray(0, 90))).toMatch(/damaged/);
    const documents = await Promise.all(
      ["A", "B", "C"].map(async (text) => read("a.docx", await docxOf(paragraph(text)))),
    );
    expect(documents.map(({ text }) => text)).toEqual(["A", "B", "C"]);
  });
});

test("goes by content where the extension is missing or wrong", async () => {
  const documents = await Promise.all([
    read("report.txt", pdfOf([["Text"]])),
    read("report.pdf", await docxOf(paragraph("Text"))),
    read("report.doc", "<html><p>Text"),
    read("report.docx", "Text"),
    read("README", "Text"),
  ]);
  expect(documents.map(({ format, text }) => `${format} ${text.trim()}`)).toEqual(
    ["pdf", "docx", "html", "text", "text"].map((format) => `${format} Text`),
  );
});

test("says in plain words why a file is not read", async () => {
  expect(await reason("a.txt", "")).toBe("it is empty");
  expect(await reason("a.txt", " \n")).toBe("it holds no text");
  expect(await reason("a.txt", Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)))).toMatch(
    /not text/,
  );
  expect(await reason("a.doc", Buffer.from("d0cf11e0a1b11ae1", "hex"))).toMatch(/old Office/);
  expect(await reason("a.xlsx", await zipOf({ "xl/workbook.xml": "<a/>" }))).toMatch(/spreadsheet/);
});

test("refuses files past the limits", async () => {
  expect(await reason("a.txt", "four", { limits: { textBytes: 3 } })).toBe("it is larger than 3 bytes");
  expect(await reason("a.pdf", pdfOf([["a"], ["b"]]), { limits: { pages: 1 } })).toMatch(/more than 1 pages/);
  expect(await reason("a.html", "<div>".repeat(10_001))).toMatch(/nested more than/);
  const swollen = await docxOf(paragraph("a".repeat(200_000)));
  expect(await reason("a.docx", swollen, { limits: { unzippedBytes: 5000 } })).toMatch(/unzips to more/);
});

test("rejects when aborted", async () => {
  await expect(reason("a.txt", "a", { signal: AbortSignal.abort(new Error("stop")) })).rejects.toThrow(
    "stop",
  );
});

test("readInFolder stays in the folder", async () => {
  const parent = folderWith({ "in/a.txt": "a", "inner.txt": "b" });
  const folder = join(parent, "in");
  symlinkSync("../inner.txt", join(folder, "link.txt"));
  expect((await readInFolder(folder, "a.txt")).status).toBe("read");
  for (const file of ["../inner.txt", join(parent, "inner.txt"), "link.txt"]) {
    expect(await readInFolder(folder, file)).toEqual({
      status: "unread",
      reason: "it is outside the folder",
    });
  }
});
