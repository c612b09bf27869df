import { decodeVerbatim } from "../encoding.ts";
import { reasonFor, Unreadable } from "../failure.ts";
import { defaultLimits, type Limits, type ReadOptions } from "../limits.ts";
import { load } from "../load.ts";
import { pacer } from "../pace.ts";
import { detectTable, unwrapped } from "./detect.ts";
import { parseJsonArray, parseJsonLines } from "./records.ts";
import { RowList, type Table } from "./table.ts";

export interface TableOptions extends ReadOptions {
  /**
   * Names that the caller looks for in a CSV file. They tell the header from titles, and a column that
   * differs from one only in case, spaces, `_` or `-` takes its spelling. None of them has to be there.
   */
  readonly columns?: readonly string[] | undefined;
  /** The names of all columns, in order, for a file that may have no header. A header that has them is still used. */
  readonly header?: readonly string[] | undefined;
  /** The sheet of a workbook. It is needed only if several hold data, and `columns` does not tell them apart. */
  readonly sheet?: string | undefined;
}

/** A table, or in plain words why there is none. */
export type TableReading =
  { readonly status: "read"; readonly table: Table } | { readonly status: "unread"; readonly reason: string };

/** Reads a CSV, TSV, XLSX, JSONL or JSON file of records. A bad row blocks no other. Rejects only when aborted. */
export async function readTable(path: string, options: TableOptions = {}): Promise<TableReading> {
  const { signal, header, sheet, columns: wanted = header ?? [] } = options;
  const limits: Limits = { ...defaultLimits, ...options.limits };
  try {
    signal?.throwIfAborted();
    const { format, bytes } = await load(path, signal, (head) => ({
      format: head.toString("latin1", 0, 4) === "PK\x03\x04" ? ("xlsx" as const) : detectTable(path, head),
      maxBytes: limits.textBytes,
    }));
    const pace = pacer(signal);
    const settings = { wanted, header, maxColumns: limits.columns, pace };
    if (format === "xlsx") {
      const { parseXlsx } = await import("./xlsx.ts");
      return { status: "read", table: await parseXlsx(bytes, { ...settings, sheet, limits, signal }) };
    }
    const decoded = decodeVerbatim(bytes);
    const text = unwrapped(decoded.text);
    if (!/\S/.test(text)) throw new Unreadable("it is empty");
    const list = new RowList(limits.rows, decoded.damaged);
    const { rows, badRows } = list;
    if (format === "csv") {
      const { parseCsv } = await import("./csv.ts");
      const heading = await parseCsv(text, list, settings);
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
