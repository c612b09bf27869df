import { extname } from "node:path";
import type { Format } from "./document.ts";
import { looksBinary, sample } from "./encoding.ts";
import { Unreadable } from "./failure.ts";

/** How much of a file's start `detectFormat` needs. */
export const HEAD_BYTES = 8192;

const MARKDOWN: ReadonlySet<string> = new Set([".md", ".markdown", ".mdx", ".mdown", ".mkd"]);
const HTML: ReadonlySet<string> = new Set([".html", ".htm", ".xhtml", ".shtml"]);
const PICTURE = /^\.(png|jpe?g|gif|webp|bmp|tiff?|heic|ico|svg)$/;

/** A file's format, by content first, since extensions are often missing or wrong. Throws `Unreadable`. */
export function detectFormat(path: string, head: Buffer): Format {
  const extension = extname(path).toLowerCase();
  const start = head.toString("latin1", 0, 1024);
  // Downloads may carry junk before the signature, but so does a note that mentions it.
  if (start.startsWith("%PDF-") || (extension === ".pdf" && start.includes("%PDF-"))) return "pdf";
  if (start.startsWith("PK\x03\x04")) return "docx";
  if (start.startsWith("\xd0\xcf\x11\xe0")) {
    throw new Unreadable(
      extension === ".docx"
        ? "it is protected by a password or in the old Word format; save it as a plain DOCX"
        : "it is in an old Office format; save it as DOCX or PDF",
    );
  }
  if (start.startsWith("{\\rtf")) throw new Unreadable("it is in RTF format; save it as DOCX or PDF");
  if (start.startsWith("\xff\xfe\0\0") || start.startsWith("\0\0\xfe\xff")) {
    throw new Unreadable("it is encoded as UTF-32; save it as UTF-8");
  }
  const binary = looksBinary(head);
  if (PICTURE.test(extension) && (binary || extension === ".svg")) throw new Unreadable("it is a picture");
  if (binary) throw new Unreadable("it is not text, Markdown, HTML, PDF or DOCX");
  if (MARKDOWN.has(extension)) return "markdown";
  const text = sample(head).trimStart();
  if (/^(<\?xml[^>]*>\s*)?(<!--[^>]*>\s*){0,8}<(!doctype\s+html|html|head|body)[\s>]/i.test(text))
    return "html";
  return HTML.has(extension) && /<[a-z!]|&#?\w+;/i.test(text) ? "html" : "text";
}
