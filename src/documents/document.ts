/** The formats that are read. */
export type Format = "text" | "markdown" | "html" | "pdf" | "docx";

/** Where a person finds a piece of text. All numbers start at 1. */
export interface Position {
  /** Line of the file (text, Markdown, HTML), of the page (PDF) or of the extracted text (DOCX). */
  readonly line: number;
  /** PDF only. */
  readonly page?: number;
  /** DOCX only; counts the paragraphs that hold text. */
  readonly paragraph?: number;
}

/** The position of one offset. Until the next anchor, each line feed adds one to `line`. */
export interface Anchor extends Position {
  readonly offset: number;
}

/** A heading's place in the text; level 1 is the outermost. */
export interface Heading {
  readonly start: number;
  readonly end: number;
  readonly level: number;
}

/** What was extracted from one file. Offsets count UTF-16 code units of `text`. */
export interface Document {
  readonly format: Format;
  /** In NFC, with line feeds as the only line ends. */
  readonly text: string;
  /** In order of offset. */
  readonly anchors: readonly Anchor[];
  readonly headings: readonly Heading[];
  /** Pages of a PDF that hold no text, such as scans among typed pages. */
  readonly pagesWithoutText?: readonly number[];
}

/** The position of the character at `offset`. */
export function positionAt(document: Document, offset: number): Position {
  const anchor = document.anchors.findLast((each) => each.offset <= offset) ?? { offset: 0, line: 1 };
  const { offset: from, ...position } = anchor;
  const between = document.text.slice(from, offset);
  let line = position.line;
  for (let at = between.indexOf("\n"); at !== -1; at = between.indexOf("\n", at + 1)) line++;
  return { ...position, line };
}

/**
 * The offset at which a page, a paragraph, a line or a line of a page begins; undefined if there is
 * none. A line of HTML that holds only markup gives the next text.
 */
export function offsetAt(document: Document, position: Partial<Position>): number | undefined {
  const { page, paragraph, line = 1 } = position;
  const { anchors, text } = document;
  if (paragraph !== undefined) return anchors.find((each) => each.paragraph === paragraph)?.offset;
  if (!Number.isInteger(line) || line < 1) return undefined;
  if (document.format === "html") {
    return page === undefined ? anchors.find((each) => each.line >= line)?.offset : undefined;
  }
  const index = page === undefined ? 0 : anchors.findIndex((each) => each.page === page);
  if (index === -1) return undefined;
  const end = (page === undefined ? undefined : anchors[index + 1]?.offset) ?? text.length;
  let offset = anchors[index]?.offset ?? 0;
  for (let at = 1; at < line; at++) {
    offset = text.indexOf("\n", offset) + 1;
    if (offset === 0) return undefined;
  }
  return offset < end ? offset : undefined;
}
