import { checkUnzippedSize, openArchive } from "./archive.ts";
import type { Anchor, Document } from "./document.ts";
import { docxToHtml } from "./docx-thread.ts";
import { Unreadable } from "./failure.ts";
import { parseHtml } from "./html.ts";
import type { Limits } from "./limits.ts";
import { pacer } from "./pace.ts";

const DAMAGED = "it is a damaged or incomplete DOCX or ZIP file";

/** The paragraphs, tables and notes of a Word document. Throws `Unreadable`. */
export async function parseDocx(bytes: Buffer, limits: Limits, signal?: AbortSignal): Promise<Document> {
  await checkArchive(bytes, limits, signal);
  const html = await docxToHtml(bytes, signal);
  if (html === undefined) throw new Unreadable(DAMAGED);
  const { text, headings } = await parseHtml(html, pacer(signal));
  const anchors: Anchor[] = [];
  let offset = 0;
  let line = 1;
  for (const paragraph of text.split("\n\n")) {
    anchors.push({ offset, line, paragraph: anchors.length + 1 });
    offset += paragraph.length + 2;
    line += paragraph.split("\n").length + 1;
  }
  return { format: "docx", text, anchors, headings };
}

async function checkArchive(bytes: Buffer, limits: Limits, signal: AbortSignal | undefined): Promise<void> {
  const zip = await openArchive(bytes, DAMAGED);
  const names = Object.keys(zip.files);
  const has = (prefix: string): boolean => names.some((name) => name.startsWith(prefix));
  if (!has("word/")) {
    if (has("xl/")) throw new Unreadable("it is a spreadsheet; save it as CSV or PDF");
    if (has("ppt/")) throw new Unreadable("it is a presentation; save it as PDF");
    if (has("content.xml")) throw new Unreadable("it is an OpenDocument file; save it as DOCX or PDF");
    throw new Unreadable("it is a ZIP archive; unpack it to have its files read");
  }
  await checkUnzippedSize(zip, DAMAGED, limits, signal);
}
