export type Cell = string | number | boolean | undefined;

/** Begins a CSV file. Without it, Excel reads UTF-8 as a legacy encoding. */
export const BOM = "\ufeff";

/** What a spreadsheet would run as a formula, quoted or not. */
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;

function spell(cell: Cell): string {
  if (typeof cell !== "string") return String(cell ?? "");
  return `"${FORMULA.test(cell) ? "'" : ""}${cell.replaceAll('"', '""')}"`;
}

/** One row with its line end. Text is always quoted, and gets a leading `'` if it could be a formula. */
export function csvLine(cells: readonly Cell[], delimiter = ","): string {
  return `${cells.map(spell).join(delimiter)}\r\n`;
}

/** A whole CSV file that a spreadsheet opens as it was meant: in UTF-8, and with no text run as a formula. */
export function csvText(rows: Iterable<readonly Cell[]>): string {
  return BOM + Array.from(rows, (cells) => csvLine(cells)).join("");
}
