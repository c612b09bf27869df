import type { Anchor, Document } from "./document.ts";
import { tidy } from "./encoding.ts";
import { Unreadable } from "./failure.ts";
import { describeBytes, type Limits } from "./limits.ts";
import type { Pace } from "./pace.ts";

type Pdf = Awaited<ReturnType<typeof import("unpdf").getDocumentProxy>>;

const DAMAGED = "it is a damaged or incomplete PDF";

/** The text layer of a PDF, page by page. Throws `Unreadable`. */
export async function parsePdf(bytes: Buffer, limits: Limits, pace: Pace): Promise<Document> {
  const pdf = await openPdf(bytes);
  try {
    if (pdf.numPages > limits.pages) throw new Unreadable(`it has more than ${limits.pages} pages`);
    const anchors: Anchor[] = [];
    const pagesWithoutText: number[] = [];
    let damaged = false;
    let text = "";
    for (let page = 1; page <= pdf.numPages; page++) {
      await pace();
      const content = await pageText(pdf, page).catch((): undefined => undefined);
      damaged ||= content === undefined;
      if (!content) pagesWithoutText.push(page);
      anchors.push({ offset: text.length, line: 1, page });
      text += `${content ?? ""}\n\n`;
      if (text.length > limits.textBytes) {
        throw new Unreadable(`it holds more than ${describeBytes(limits.textBytes)} of text`);
      }
    }
    if (pagesWithoutText.length === pdf.numPages) {
      throw new Unreadable(damaged ? DAMAGED : "it is a PDF with no text, probably a scan; run OCR on it");
    }
    return { format: "pdf", text, anchors, headings: [], pagesWithoutText };
  } finally {
    await pdf.loadingTask.destroy();
  }
}

async function openPdf(bytes: Buffer): Promise<Pdf> {
  const { getDocumentProxy } = await import("unpdf");
  try {
    // The copy is needed because the library detaches its input; verbosity 0 keeps it off the console.
    return await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 });
  } catch (error) {
    const locked = error instanceof Error && error.name === "PasswordException";
    throw new Unreadable(locked ? "it is a PDF protected by a password" : DAMAGED);
  }
}

async function pageText(pdf: Pdf, number: number): Promise<string> {
  const page = await pdf.getPage(number);
  const { items } = await page.getTextContent();
  let text = "";
  let baseline: number | undefined;
  for (const item of items) {
    if (!("str" in item)) continue;
    if (item.str.trim() !== "") {
      // The library marks most line ends, but not a jump to a separately drawn block.
      const y = Number(item.transform[5]);
      const upright = item.transform[1] === 0;
      if (upright && baseline !== undefined && Math.abs(y - baseline) > item.height * 1.1) text += "\n";
      baseline = y;
    }
    text += item.str;
    if (item.hasEOL) {
      text += "\n";
      baseline = undefined;
    }
  }
  page.cleanup();
  return tidy(text).trim();
}
