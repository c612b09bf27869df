import { Unreadable } from "../failure.ts";
import type { Pace } from "../pace.ts";
import { extentOf, findLayout } from "./layout.ts";
import { respell } from "./names.ts";
import { type Split, splitRows } from "./split.ts";
import type { RowList, Table } from "./table.ts";

/** Excel's way to name the delimiter. Saving the file again may quote the line, or pad it. */
const SEP_LINE = /^"?sep=([^\r\n"])"?[,;\t ]*(?=[\r\n])/i;
/** Text files do not hold it, so that the commas in a file of one column stay in their cells. */
const NO_DELIMITER = "\u001f";

interface CsvSettings {
  readonly wanted: readonly string[];
  readonly maxColumns: number;
  readonly pace: Pace;
}

function namesOf(cells: readonly string[], line: number, { wanted, maxColumns }: CsvSettings): string[] {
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
function problemOf({ cells, unended }: Split, width: number, headerLine: number): string | undefined {
  if (!cells) return "it opens a quote that is never closed";
  const count = cells.length < width ? cells.length : extentOf(cells);
  if (cells.length >= width && count <= width) return undefined;
  const remedy =
    count > width
      ? "; put quotes round a cell that holds the delimiter"
      : unended
        ? "; the file seems to be cut off here"
        : "";
  return `it has ${count} ${count === 1 ? "cell" : "cells"}, and the header on line ${headerLine} has ${width}${remedy}`;
}

/** Reads delimited text into `list`, and gives what its header says. */
export async function parseCsv(
  text: string,
  list: RowList,
  settings: CsvSettings,
): Promise<Pick<Table, "columns" | "headerLine" | "delimiter">> {
  const [sepLine = "", declared] = SEP_LINE.exec(text) ?? [];
  const bytes = Buffer.from(text.slice(sepLine.length));
  const { headerLine, delimiter, spaced } = findLayout(bytes, settings.wanted, declared);
  const dividers = spaced ? [`${delimiter} `, `${delimiter}`] : [delimiter ?? NO_DELIMITER];
  let header: readonly string[] = [];
  let columns: string[] = [];
  // Files that were joined end to end repeat their header, perhaps after a byte-order mark.
  const repeatsHeader = (cells: readonly string[]): boolean =>
    columns.length > 1 && columns.every((_, index) => cells[index]?.trim() === header[index]?.trim());

  for (const batch of splitRows(bytes, dividers)) {
    for (const row of batch) {
      const { line, cells = [] } = row;
      if (line === headerLine) {
        header = cells;
        columns = namesOf(cells, line, settings);
      } else if (line < headerLine || (row.cells && extentOf(cells) === 0) || repeatsHeader(cells)) {
        list.pass();
      } else {
        const problem = problemOf(row, columns.length, headerLine);
        if (problem) list.refuse(line, problem);
        else list.add(line, Object.fromEntries(columns.map((name, index) => [name, cells[index]])));
      }
    }
    await settings.pace();
  }
  if (columns.length === 0) throw new Unreadable("it has no header");
  return { columns, headerLine, delimiter };
}
