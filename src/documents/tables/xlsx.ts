import { checkUnzippedSize, openArchive } from "../archive.ts";
import { Unreadable } from "../failure.ts";
import { describeBytes, type Limits } from "../limits.ts";
import type { Pace } from "../pace.ts";
import { type HeadingSettings, parseCsv } from "./csv.ts";
import { looseName } from "./names.ts";
import { RowList, type Table } from "./table.ts";
import { DAMAGED_WORKBOOK, type Sheet, type SheetRow, sheetsOf } from "./workbook.ts";

/** How many of a sheet's first rows may be its header, when sheets are compared. */
const HEADER_ROWS = 50;

interface Settings extends HeadingSettings {
  readonly sheet: string | undefined;
  readonly limits: Limits;
  readonly pace: Pace;
  readonly signal: AbortSignal | undefined;
}

function quote(cell: string | undefined): string {
  return cell === undefined ? "" : `"${cell.replaceAll('"', '""')}"`;
}

function listed(sheets: readonly { name: string }[]): string {
  return sheets.map(({ name }) => JSON.stringify(name)).join(", ");
}

async function chosenRows(sheets: readonly Sheet[], { sheet, wanted }: Settings): Promise<SheetRow[]> {
  const eligible = sheets.filter(({ name, hidden }) =>
    sheet === undefined ? !hidden : looseName(name) === looseName(sheet),
  );
  if (sheet !== undefined && eligible.length === 0)
    throw new Unreadable(`it has no sheet named ${JSON.stringify(sheet)}, only ${listed(sheets)}`);
  const names = new Set(wanted.map(looseName));
  const matchesIn = ({ cells }: SheetRow): number =>
    cells.filter((cell) => names.has(looseName(cell ?? ""))).length;
  const filled: { name: string; rows: SheetRow[]; matches: number }[] = [];
  for (const each of eligible) {
    const rows = await each.rows();
    if (rows.length > 0)
      filled.push({ name: each.name, rows, matches: Math.max(...rows.slice(0, HEADER_ROWS).map(matchesIn)) });
  }
  const [best, next] = filled.toSorted((a, b) => b.matches - a.matches);
  if (!best) throw new Unreadable("it is empty");
  if (next?.matches === best.matches)
    throw new Unreadable(`its sheets ${listed(filled)} all hold data; name one, or save it by itself`);
  return best.rows;
}

/** Reads a sheet as the CSV file that it would be saved as, so that titles and headers are found in the one way. */
export async function parseXlsx(bytes: Buffer, settings: Settings): Promise<Table> {
  const { limits, pace, signal } = settings;
  const zip = await openArchive(bytes, DAMAGED_WORKBOOK);
  if (!zip.file("xl/workbook.xml"))
    throw new Unreadable("it is an archive or a document, and no XLSX workbook; save it as XLSX or CSV");
  await checkUnzippedSize(zip, DAMAGED_WORKBOOK, limits, signal);
  const rows = await chosenRows(await sheetsOf(zip, limits, pace), settings);

  const margin = rows.reduce((least, { cells }) => Math.min(least, cells.findIndex(Boolean)), Infinity);
  const width = rows.reduce((most, { cells }) => Math.max(most, cells.length), 0) - margin;
  const rowAt = new Map<number | undefined, number>();
  let [text, line, last] = ["sep=,\n", 2, 0];
  for (const { number, cells } of rows) {
    const quoted = Array.from({ length: width }, (_, index) => quote(cells[margin + index]));
    const gap = number > last + 1 ? "\n" : "";
    const written = `${gap}${quoted.join(",")}\n`;
    rowAt.set(line + gap.length, number);
    line += written.match(/\r\n|[\r\n]/g)?.length ?? 0;
    last = number;
    text += written;
    // One shared string can fill any number of cells.
    if (text.length > limits.textBytes)
      throw new Unreadable(`its text is larger than ${describeBytes(limits.textBytes)}`);
    await pace();
  }
  const list = new RowList(limits.rows, false);
  const { columns, headerLine, delimiter } = await parseCsv(text, list, settings);
  const onSheet = <Placed extends { line: number }>(row: Placed): Placed => ({
    ...row,
    line: rowAt.get(row.line) ?? row.line,
  });
  return {
    format: "csv",
    columns,
    headerLine: rowAt.get(headerLine),
    delimiter,
    rows: list.rows.map(onSheet),
    badRows: list.badRows.map(onSheet),
  };
}
