import { type Document, positionAt } from "keelson/documents";
import { z } from "zod";

/** A source's own words, and where they are. */
export interface Quotation {
  /** Relative to the folder, with forward slashes. */
  file: string;
  /** Exactly the extracted text from `start` to `end`, line breaks included. */
  quote: string;
  line: number;
  /** PDF only; `line` then counts from the top of the page. */
  page?: number | undefined;
  /** DOCX only. */
  paragraph?: number | undefined;
  start: number;
  end: number;
}

/** The shape of a quotation. Whether it is true to its source is for `checkQuotations` to say. */
export const Quotation: z.ZodType<Quotation, Quotation> = z.object({
  file: z.string().min(1),
  quote: z.string(),
  line: z.int().positive(),
  page: z.int().positive().optional(),
  paragraph: z.int().positive().optional(),
  start: z.int().nonnegative(),
  end: z.int().nonnegative(),
});

/** The quotation of `[start, end)` in a document. */
export function quotationOf(file: string, document: Document, start: number, end: number): Quotation {
  return { file, quote: document.text.slice(start, end), ...positionAt(document, start), start, end };
}

/** Where a person should look: "line 12", "page 3, line 12" or "paragraph 4". */
export function describePosition({
  line,
  page,
  paragraph,
}: Pick<Quotation, "line" | "page" | "paragraph">): string {
  if (paragraph !== undefined) return `paragraph ${paragraph}`;
  return page === undefined ? `line ${line}` : `page ${page}, line ${line}`;
}
