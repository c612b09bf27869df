import { extname } from "node:path";
import { looksBinary, sample } from "../encoding.ts";
import { Unreadable } from "../failure.ts";
import type { TableFormat } from "./table.ts";

/** Drops a closing Ctrl-Z, and the fence round a table that was copied from a chat. Lines keep their numbers. */
export function unwrapped(whole: string): string {
  const text = whole.endsWith("\u001a") ? whole.slice(0, -1) : whole;
  const [fence] = /^```\w*(?=[\r\n])/.exec(text) ?? [];
  if (!fence) return text;
  const body = text.slice(fence.length).trimEnd();
  return /[\r\n]```$/.test(body.slice(-4)) ? body.slice(0, -3) : text.slice(fence.length);
}

/** A table's format, from the start of its file. Throws `Unreadable`. */
export function detectTable(path: string, head: Buffer): TableFormat {
  const start = head.toString("latin1", 0, 4);
  if (start === "PK\x03\x04" || start === "\xd0\xcf\x11\xe0")
    throw new Unreadable("it is a spreadsheet or an archive; save it as CSV");
  if (start === "\xff\xfe\0\0" || start === "\0\0\xfe\xff")
    throw new Unreadable("it is encoded as UTF-32; save it as UTF-8");
  if (start === "%PDF" || looksBinary(head)) throw new Unreadable("it is not CSV, TSV, JSONL or JSON");
  const text = unwrapped(sample(head)).trimStart();
  if (/^<(\?xml|!doctype|html|table)\b/i.test(text))
    throw new Unreadable("it is HTML or XML; save it as CSV");
  const named = /^\.(json|jsonl|ndjson)$/i.test(extname(path));
  if (/\.json$/i.test(path) && /^[^[{]/.test(text))
    throw new Unreadable("it does not begin with [ or {; JSON has no comments or titles");
  // A title may be in brackets too, so without the extension it takes the start of a record.
  if (/^\[\s*\{/.test(text) || (named && text.startsWith("["))) return "json";
  return named || /^\{\s*"/.test(text) ? "jsonl" : "csv";
}
