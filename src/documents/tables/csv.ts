import { Unreadable } from "../failure.ts";
import type { Pace } from "../pace.ts";
import { extentOf, findLayout } from "./layout.ts";
import { looseName, respell } from "./names.ts";
import type { Converted } from "./numbers.ts";
import { type Split, splitRows } from "./split.ts";
import type { RowList, Table } from "./table.ts";

/** Excel's way to name the delimiter. Saving the file again may quote the line, or pad it. */
const SEP_LINE = /^"?sep=([^\r\n"])"?[,;\t ]*(?=[\r\n])/i;
/** Text files do not hold it, so that the commas in a file of one column stay in their cells. */
const NO_DELIMITER = "\u001f";

export interface HeadingSettings {
  /** The names for a file that has no header. */
  readonly header?: readonly string[] | undefined;
  readonly wanted: readonly string[];
  readonly maxColumns: number;
}

/** What the start of a file says about all its rows. */
export interface Heading {
  readonly columns: readonly string[];
  readonly headerLine: number;
  readonly delimiter?: string;
  /** What `splitRows` divides by. */
  readonly dividers: string[];
  /** The header's cells as written. */
  readonly header: readonly string[];
  /** The file has no header, and `headerLine` is the line before its first row. */
  readonly given?: boolean;
}

function namesOf(cells: readonly string[], line: number, { wanted, maxColumns }: HeadingSettings): string[] {
  const width = extentOf(cells);
  if (width > maxColumns)
    throw new Unreadable(`it has more than ${maxColumns.toLocaleString("en-US")} columns`);
  const written = cells
    .slice(0, width)
    .map((cell, index) => cell.trim().normalize("NFC") || `column ${index + 1}`);
  const names = respell(written, wanted);
  for (const [index, name] of names.entries()) {
    const first = names.indexOf(name);
    if (first === index) continue;
    throw new Unreadable(
      `columns ${first + 1} and ${index + 1} of its header, on line ${line}, are both named ${JSON.stringify(name)}; rename or remove one`,
    );
  }
  return names;
}

/** A short row is not padded, since nothing shows which of its cells is the missing one. */
function problemOf({ cells, unended }: Split, { columns, headerLine, given }: Heading): string | undefined {
  const width = columns.length;
  if (!cells) return "it opens a quote that is never closed";
  const count = cells.length < width ? cells.length : extentOf(cells);
  if (cells.length >= width && count <= width) return undefined;
  const remedy =
    count > width
      ? "; put quotes round a cell that holds the delimiter"
      : unended
        ? "; the file seems to be cut off here"
        : "";
  return `it has ${count} ${count === 1 ? "cell" : "cells"}, and ${given ? "a row of this table" : `the header on line ${headerLine}`} has ${width}${remedy}`;
}

/** Finds the header of delimited text, of which the start is enough. Gives the text as UTF-8 too. */
export function findHeading(text: string, settings: HeadingSettings): { heading: Heading; bytes: Buffer } {
  const [sepLine = "", declared] = SEP_LINE.exec(text) ?? [];
  const bytes = Buffer.from(text.slice(sepLine.length));
  const layout = findLayout(bytes, settings.wanted, declared);
  // Spaces divide cells only where nothing else does, and the caller knows that there are several.
  const bySpaces = layout.delimiter === undefined && (settings.header?.length ?? 0) > 1;
  const { headerLine, delimiter, spaced } = bySpaces ? findLayout(bytes, settings.wanted, " ") : layout;
  const dividers = spaced ? [`${delimiter} `, `${delimiter}`] : [delimiter ?? NO_DELIMITER];
  for (const [row] of splitRows(bytes, dividers, 1)) {
    if (!row || row.line < headerLine) continue;
    if (row.line > headerLine || !row.cells) break;
    const { header } = settings;
    const written = new Set(row.cells.map(looseName));
    if (header && !header.some((name) => written.has(looseName(name))))
      return {
        heading: { columns: header, headerLine: headerLine - 1, delimiter, dividers, header, given: true },
        bytes,
      };
    const columns = namesOf(row.cells, headerLine, settings);
    return { heading: { columns, headerLine, delimiter, dividers, header: row.cells }, bytes };
  }
  throw new Unreadable("it has no header");
}

/** A row's fields, or what is wrong with it. Nothing for a title, a header or a blank row. */
export function readRow(row: Split, heading: Heading): Converted<Record<string, string>> | undefined {
  const { columns, header, headerLine } = heading;
  const { line, cells = [] } = row;
  if (line <= headerLine || (row.cells && extentOf(cells) === 0)) return undefined;
  // Files that were joined end to end repeat their header, perhaps after a byte-order mark.
  if (columns.length > 1 && columns.every((_, index) => cells[index]?.trim() === header[index]?.trim()))
    return undefined;
  const problem = problemOf(row, heading);
  if (problem) return { problem };
  return { value: Object.fromEntries(columns.map((name, index) => [name, cells[index] ?? ""])) };
}

/** Reads delimited text into `list`, and gives what its header says. */
export async function parseCsv(
  text: string,
  list: RowList,
  settings: HeadingSettings & { readonly pace: Pace },
): Promise<Pick<Table, "columns" | "headerLine" | "delimiter">> {
  const { heading, bytes } = findHeading(text, settings);
  const { columns, headerLine, delimiter, dividers } = heading;
  for (const batch of splitRows(bytes, dividers)) {
    for (const row of batch) {
      if (row.line === headerLine) continue;
      const read = readRow(row, heading);
      if (!read) list.pass();
      else if ("problem" in read) list.refuse(row.line, read.problem);
      else list.add(row.line, read.value);
    }
    await settings.pace();
  }
  return heading.given ? { columns, delimiter } : { columns, headerLine, delimiter };
}
