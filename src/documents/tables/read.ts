import { extname } from "node:path";
import { decodeVerbatim, looksBinary, sample } from "../encoding.ts";
import { reasonFor, Unreadable } from "../failure.ts";
import { defaultLimits, type Limits, type ReadOptions } from "../limits.ts";
import { load } from "../load.ts";
import { pacer } from "../pace.ts";
import { parseJsonArray, parseJsonLines } from "./records.ts";
import { RowList, type Table, type TableFormat } from "./table.ts";

export interface TableOptions extends ReadOptions {
  /**
   * Names that the caller looks for in a CSV file. They tell the header from titles, and a column that
   * differs from one only in case, spaces, `_` or `-` takes its spelling. None of them has to be there.
   */
  readonly columns?: readonly string[] | undefined;
}

/** A table, or in plain words why there is none. */
export type TableReading =
  { readonly status: "read"; readonly table: Table } | { readonly status: "unread"; readonly reason: string };

/** Reads a CSV, TSV, JSONL or JSON file of records. A bad row blocks no other. Rejects only when aborted. */
export async function readTable(path: string, options: TableOptions = {}): Promise<TableReading> {
  const { signal, columns: wanted = [] } = options;
  const limits: Limits = { ...defaultLimits, ...options.limits };
  try {
    signal?.throwIfAborted();
    const { format, bytes } = await load(path, signal, (head) => ({
      format: detectTable(path, head),
      maxBytes: limits.textBytes,
    }));
    const decoded = decodeVerbatim(bytes);
    const text = unwrapped(decoded.text);
    if (!/\S/.test(text)) throw new Unreadable("it is empty");
    const list = new RowList(limits.rows, decoded.damaged);
    const { rows, badRows } = list;
    const pace = pacer(signal);
    if (format === "csv") {
      const { parseCsv } = await import("./csv.ts");
      const heading = await parseCsv(text, list, { wanted, maxColumns: limits.columns, pace });
      return { status: "read", table: { format, ...heading, rows, badRows } };
    }
    await (format === "json" ? parseJsonArray : parseJsonLines)(text, list, pace);
    const columns = new Set<string>();
    for (const { fields } of rows) for (const key of Object.keys(fields)) columns.add(key);
    return { status: "read", table: { format, columns: [...columns], rows, badRows } };
  } catch (error) {
    signal?.throwIfAborted();
    return { status: "unread", reason: reasonFor(error) };
  }
}

/** Drops a closing Ctrl-Z, and the fence round a table that was copied from a chat. Lines keep their numbers. */
function unwrapped(whole: string): string {
  const text = whole.endsWith("\u001a") ? whole.slice(0, -1) : whole;
  const [fence] = /^```\w*(?=[\r\n])/.exec(text) ?? [];
  if (!fence) return text;
  const body = text.slice(fence.length).trimEnd();
  return /[\r\n]```$/.test(body.slice(-4)) ? body.slice(0, -3) : text.slice(fence.length);
}

function detectTable(path: string, head: Buffer): TableFormat {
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
