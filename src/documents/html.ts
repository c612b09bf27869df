import type { Anchor, Document, Heading } from "./document.ts";
import { tidy } from "./encoding.ts";
import { Unreadable } from "./failure.ts";
import type { Pace } from "./pace.ts";

const CHUNK_CHARS = 32 * 1024;
/** The parser's cost for each tag grows with the number left open. */
const MAX_NESTING = 10_000;
const UNSEEN: ReadonlySet<string> = new Set(["script", "style", "template", "noscript", "svg", "iframe"]);
const BLOCKS: ReadonlySet<string> = new Set(
  `address article aside blockquote body caption dd details div dl dt fieldset figcaption figure footer form
  h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre section summary table title tr ul`.split(
    /\s+/,
  ),
);

/** The charset that the start of an HTML file declares. */
export function declaredCharset(head: string): string | undefined {
  return /<(?:meta[^<>]{0,300}?charset|\?xml[^<>]{0,80}?encoding)\s?=\s?["']?([\w:-]+)/i.exec(head)?.[1];
}

/**
 * The text that a browser would show, with a blank line between blocks and " | " between cells.
 * Lines are those of `source`, so that an editor finds them.
 */
export async function parseHtml(source: string, pace: Pace): Promise<Document> {
  const { Parser } = await import("htmlparser2");
  const page = new VisibleText();
  const hidden: boolean[] = [];
  let preformatted = 0;
  let line = 1;
  let nextFeed = source.indexOf("\n");

  const parser = new Parser({
    onopentag(name: string, attributes: Record<string, string>): void {
      hidden.push(hidden.at(-1) === true || UNSEEN.has(name) || "hidden" in attributes);
      if (hidden.length > MAX_NESTING)
        throw new Unreadable(`its tags are nested more than ${MAX_NESTING} deep`);
      if (name === "pre") preformatted++;
      if (hidden.at(-1) === false) page.open(name);
    },
    onclosetag(name: string): void {
      if (name === "pre") preformatted--;
      if (hidden.pop() === false) page.close(name);
    },
    ontext(text: string): void {
      if (hidden.at(-1) === true) return;
      while (nextFeed !== -1 && nextFeed < parser.startIndex) {
        line++;
        nextFeed = source.indexOf("\n", nextFeed + 1);
      }
      for (const [index, piece] of text.split("\n").entries()) {
        if (index > 0) page.separate(preformatted > 0 ? "\n" : " ");
        page.write(piece, line + index);
      }
    },
  });
  for (let at = 0; at < source.length; at += CHUNK_CHARS) {
    parser.write(source.slice(at, at + CHUNK_CHARS));
    await pace();
  }
  parser.end();
  return { format: "html", text: page.pieces.join(""), anchors: page.anchors, headings: page.headings };
}

/** From weakest to strongest: where several fall between two words, the strongest is written. */
const SEPARATORS = ["", " ", "\n", "\n\n"] as const;
type Separator = (typeof SEPARATORS)[number];

class VisibleText {
  readonly pieces: string[] = [];
  readonly anchors: Anchor[] = [];
  readonly headings: Heading[] = [];
  #length = 0;
  #pending: Separator = "";
  #headingStart: number | undefined;
  #rowHasText = false;
  /** Blocks that wrap a cell's text must not part a label from its value in the next cell. */
  #atCellStart = false;

  open(name: string): void {
    if (name === "br") this.separate("\n");
    if (name === "tr") this.#rowHasText = false;
    if (name === "td" || name === "th") this.#atCellStart = this.#rowHasText;
    if (/^h[1-6]$/.test(name)) this.#headingStart = undefined;
    if (BLOCKS.has(name)) this.separate("\n\n");
  }

  close(name: string): void {
    if (name === "tr" || name === "table") this.#atCellStart = false;
    if (/^h[1-6]$/.test(name) && this.#headingStart !== undefined) {
      this.headings.push({ start: this.#headingStart, end: this.#length, level: Number(name[1]) });
      this.#headingStart = undefined;
    }
    if (BLOCKS.has(name)) this.separate("\n\n");
  }

  separate(separator: Separator): void {
    if (SEPARATORS.indexOf(separator) > SEPARATORS.indexOf(this.#pending)) this.#pending = separator;
  }

  write(raw: string, line: number): void {
    const spaced = raw.replace(/\s+/g, " ");
    const words = tidy(spaced).trim();
    if (spaced.startsWith(" ")) this.separate(" ");
    if (words === "") return;
    const separator = this.#length === 0 ? "" : this.#atCellStart ? " | " : this.#pending;
    this.#atCellStart = false;
    this.#rowHasText = true;
    const offset = this.#length + separator.length;
    if (this.anchors.at(-1)?.line !== line || separator.includes("\n")) this.anchors.push({ offset, line });
    this.#headingStart ??= offset;
    this.pieces.push(separator + words);
    this.#length = offset + words.length;
    this.#pending = spaced.endsWith(" ") ? " " : "";
  }
}
