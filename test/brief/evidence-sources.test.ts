import { rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  byKeyword,
  checkQuotations,
  describePosition,
  locate,
  planQuery,
  type Quotation,
  readPassage,
  survey,
} from "../../examples/brief/evidence/index.ts";
import { docxOf, folderWith, paragraph, pdfOf } from "../documents/fixtures.ts";
import { surveyed } from "./surveyed.ts";

async function located(folder: string, file: string, quote: string): Promise<Quotation> {
  const quotation = await locate(folder, file, quote);
  if (quotation === undefined) throw new Error(`"${quote}" is not in ${file}`);
  return quotation;
}

test("survey accounts for every file, and for pages without text", async () => {
  const folder = folderWith({ "a.txt": "Text", "b.txt": "", "c.pdf": pdfOf([["Typed"], []]), ".env": "x" });
  expect(await survey(folder, await surveyed(folder))).toEqual({
    read: 2,
    unread: [
      { file: ".env", reason: "it is hidden" },
      { file: "b.txt", reason: "it is empty" },
      { file: "c.pdf", reason: "no text was found on page 2; the rest was read" },
    ],
  });
});

test("searches see files that were changed, added or removed", async () => {
  const folder = folderWith({ "a.txt": "The heron is grey.", "b.txt": "The heron is tall." });
  const library = await surveyed(folder);
  const quotes = async (): Promise<string[]> =>
    (await byKeyword(folder, planQuery("heron"), library)).map(({ quote }) => quote);
  expect(await quotes()).toHaveLength(2);
  writeFileSync(join(folder, "a.txt"), "The heron is purple.");
  writeFileSync(join(folder, "c.txt"), "The heron is gone.");
  rmSync(join(folder, "b.txt"));
  await survey(folder, library);
  expect(await quotes()).toEqual(["The heron is purple.", "The heron is gone."]);
});

test("an aborted search does not fail the one beside it", async () => {
  const folder = folderWith({ "a.txt": "The heron is grey." });
  const library = await surveyed(folder);
  const controller = new AbortController();
  const searches = [controller.signal, undefined].map((signal) =>
    byKeyword(folder, planQuery("heron"), { ...library, signal }),
  );
  controller.abort(new Error("stop"));
  expect(await Promise.allSettled(searches)).toMatchObject([
    { reason: { message: "stop" } },
    { value: [{ file: "a.txt" }] },
  ]);
});

test("locate forgives whitespace and quote marks, and nothing else", async () => {
  const folder = folderWith({ "a.txt": "Title   here\n\nShe said  “it’s\n   due” today." });
  expect(await locate(folder, "./a.txt", ` said "it's due" `)).toEqual({
    file: "a.txt",
    quote: "said  “it’s\n   due”",
    line: 3,
    start: 18,
    end: 37,
  });
  for (const quote of ["she said", "said it's due", "", " "])
    expect(await locate(folder, "a.txt", quote)).toBeUndefined();
});

test("neither locate nor readPassage reaches outside or hidden files", async () => {
  const parent = folderWith({ "in/.env": "secret", "out.txt": "secret" });
  const folder = join(parent, "in");
  symlinkSync("../out.txt", join(folder, "link.txt"));
  for (const file of ["../out.txt", join(parent, "out.txt"), "link.txt", ".env"]) {
    expect(await locate(folder, file, "secret")).toBeUndefined();
    expect(await readPassage(folder, file)).toMatchObject({ status: "unread" });
  }
});

test("readPassage reads around a place, and on from where it stopped", async () => {
  const lines = Array.from({ length: 900 }, (_, at) => `Line ${at + 1}.`);
  const folder = folderWith({ "a.txt": lines.join("\n"), "b.pdf": pdfOf([["One"], ["Two"]]) });
  const first = await readPassage(folder, "a.txt", { line: 500 }, { maxChars: 80 });
  expect(first).toMatchObject({ passage: { line: 498, quote: expect.stringContaining("Line 500.") } });
  const offset = first.status === "read" ? first.next : undefined;
  expect(await readPassage(folder, "a.txt", { offset })).toMatchObject({
    passage: { start: offset, line: 506 },
  });
  expect(await readPassage(folder, "b.pdf", { page: 2 })).toMatchObject({ passage: { page: 2, line: 1 } });
  expect(await readPassage(folder, "b.pdf", { page: 3 })).toMatchObject({
    reason: expect.stringContaining("ends at page 2"),
  });
});

test("checkQuotations checks the words and every position field", async () => {
  const folder = folderWith({
    "a.pdf": pdfOf([["One"], ["Two", "Pay in May."]]),
    "b.docx": await docxOf(paragraph("One"), paragraph("Pay in June.")),
  });
  const [pdf, docx] = [
    await located(folder, "a.pdf", "Pay in May."),
    await located(folder, "b.docx", "Pay in June."),
  ];
  expect([pdf, docx].map(describePosition)).toEqual(["page 2, line 2", "paragraph 2"]);
  expect(await checkQuotations(folder, [pdf, docx])).toEqual([]);
  const faults: [Quotation, RegExp][] = [
    [{ ...pdf, quote: "Pay in Mai." }, /not in that file/],
    [{ ...pdf, quote: "", end: pdf.start }, /is empty/],
    [{ ...pdf, page: 1 }, /wrong page/],
    [{ ...pdf, page: undefined }, /wrong page/],
    [{ ...pdf, line: 1 }, /wrong line/],
    [{ ...pdf, start: 0 }, /is at characters/],
    [{ ...pdf, end: pdf.end + 1 }, /is at characters/],
    [{ ...docx, paragraph: 1 }, /wrong paragraph/],
    [{ ...pdf, file: "gone.pdf" }, /does not exist/],
    [{ ...pdf, file: "../a.pdf" }, /outside the folder/],
  ];
  for (const [quotation, message] of faults) {
    expect(await checkQuotations(folder, [quotation])).toEqual([{ message: expect.stringMatching(message) }]);
  }
});

test("checkQuotations notices a source that changed", async () => {
  const folder = folderWith({ "a.txt": "Pay 30." });
  const quotation = await located(folder, "a.txt", "Pay 30.");
  writeFileSync(join(folder, "a.txt"), "Pay 14.");
  expect(await checkQuotations(folder, [quotation])).toHaveLength(1);
});
