import { Unreadable } from "../failure.ts";
import { looseName } from "./names.ts";
import { splitRows } from "./split.ts";

const DELIMITERS: Readonly<Record<string, string>> = {
  ",": "commas",
  ";": "semicolons",
  "\t": "tabs",
  "|": "bars",
};
/** How much of a file's start decides its layout. */
export const SAMPLE_BYTES: number = 256 * 1024;
const SAMPLE_ROWS = 50;

/** Where a file's header is, and what divides its cells. A file of one column has no delimiter. */
export interface Layout {
  readonly headerLine: number;
  readonly delimiter?: string;
  /** The file was typed with a space after each delimiter, which is then no part of a cell. */
  readonly spaced?: boolean;
}

interface Sampled {
  readonly line: number;
  readonly cells: readonly string[];
}

interface Candidate {
  readonly delimiter: string;
  readonly header: Sampled;
  /** Compared in order; more is better. */
  readonly merits: readonly number[];
}

/** How many cells a row has, less the blank ones at its end. */
export function extentOf(cells: readonly string[]): number {
  return cells.findLastIndex((cell) => cell.trim() !== "") + 1;
}

function filledIn({ cells }: Sampled): number {
  return cells.filter((cell) => cell.trim() !== "").length;
}

function sampleRows(bytes: Buffer, delimiter: string): Sampled[] {
  const rows: Sampled[] = [];
  for (const batch of splitRows(bytes.subarray(0, SAMPLE_BYTES), delimiter, SAMPLE_ROWS)) {
    for (const { line, cells } of batch) if (cells && extentOf(cells) > 0) rows.push({ line, cells });
    if (rows.length >= SAMPLE_ROWS) break;
  }
  return rows.slice(0, SAMPLE_ROWS);
}

function mostCommon(numbers: number[]): number {
  const times = (number: number): number => numbers.filter((each) => each === number).length;
  return numbers.reduce((best, each) => (times(each) > times(best) ? each : best), numbers.at(-1) ?? 0);
}

/** A title is a lone cell, or a row that is narrower than the table and either sparse or set apart from it. */
function headerByShape(rows: Sampled[]): Sampled | undefined {
  if (mostCommon(rows.map(({ cells }) => cells.length)) === 1) return rows[0];
  const usual = mostCommon(rows.map(({ cells }) => extentOf(cells)));
  const isTitle = (row: Sampled, index: number): boolean =>
    (filledIn(row) === 1 && (usual === 1 || extentOf(row.cells) !== usual)) ||
    (extentOf(row.cells) < usual &&
      (filledIn(row) * 2 <= usual ||
        row.cells[0]?.startsWith("#") ||
        rows[index + 1]?.line !== row.line + 1));
  return rows.find((row, index) => !isTitle(row, index)) ?? rows[0];
}

function candidateFor(bytes: Buffer, delimiter: string, wanted: ReadonlySet<string>): Candidate[] {
  const rows = sampleRows(bytes, delimiter);
  const matches = ({ cells }: Sampled): number =>
    new Set(cells.map(looseName).filter((name) => wanted.has(name))).size;
  const shaped = headerByShape(rows);
  if (!shaped) return [];
  // One match is too little to move the header down: a cell of data may happen to be a wanted name.
  const above = rows.filter((row) => row.line <= shaped.line || matches(row) > 1);
  const named = above.reduce((best, row) => (matches(row) > matches(best) ? row : best), shaped);
  const width = extentOf(named.cells);
  const fitting = rows.filter(
    ({ line, cells }) => line >= named.line && cells.length >= width && extentOf(cells) <= width,
  );
  const divides = named.cells.length > 1;
  return [
    { delimiter, header: named, merits: [matches(named), divides ? fitting.length : 0, -named.line, width] },
  ];
}

function isSpaced(bytes: Buffer, { delimiter, header }: Candidate): boolean {
  const width = extentOf(header.cells);
  if (width < 2 || !header.cells.slice(1, width).every((cell) => cell.startsWith(" "))) return false;
  // A padded header alone says nothing of the rows.
  const rows = sampleRows(bytes, `${delimiter} `).filter(({ line }) => line > header.line);
  return rows.filter(({ cells }) => cells.length >= width).length * 2 > rows.length;
}

function compare(a: Candidate, b: Candidate): number {
  return a.merits.map((merit, index) => (b.merits[index] ?? 0) - merit).find((gap) => gap !== 0) ?? 0;
}

/** Finds the reading under which the header has most of the `wanted` names, and then fits most rows. */
export function findLayout(bytes: Buffer, wanted: readonly string[], declared?: string): Layout {
  const names = new Set(wanted.map(looseName));
  const [best, next] = (declared ? [declared] : Object.keys(DELIMITERS))
    .flatMap((delimiter) => candidateFor(bytes, delimiter, names))
    .sort(compare);
  if (!best) throw new Unreadable("it has no header");
  const { delimiter, header } = best;
  if (header.cells.length === 1) return { headerLine: header.line, delimiter: declared };
  if (next && compare(best, next) === 0) {
    throw new Unreadable(
      `its cells could be divided by ${DELIMITERS[delimiter]} or by ${DELIMITERS[next.delimiter]}; say which with a first line such as sep=${next.delimiter}`,
    );
  }
  return { headerLine: header.line, delimiter, spaced: isSpaced(bytes, best) };
}
