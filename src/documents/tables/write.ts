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
