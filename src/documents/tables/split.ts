import { CsvError, type Options, parse } from "csv-parse/sync";

const CR = 13;
const LF = 10;
const BATCH_ROWS = 500;

/** The cells of one row, or none if it opens a quote that is never closed. */
export interface Split {
  readonly line: number;
  readonly cells?: readonly string[];
  /** No line end follows it, or its quote is still open where the text ends. */
  readonly unended?: boolean;
}

class RunawayQuote extends Error {}

/** Whether a quote that was left open has swallowed the rows up to some later quote. */
function isRunaway(cells: string[], raw: Buffer, options: Options): boolean {
  // Relaxed parsing keeps the quotes of a cell that goes on after its closing one.
  if (!cells.some((cell) => cell.startsWith('"') && /[\r\n]/.test(cell))) return false;
  try {
    parse(raw, options);
    return false;
  } catch {
    return true;
  }
}

/** Splits UTF-8 text into rows, a batch at a time. After an open quote it carries on at the next line. */
export function* splitRows(
  bytes: Buffer,
  delimiter: string | string[],
  batchRows: number = BATCH_ROWS,
): Generator<Split[]> {
  const options: Options = {
    delimiter,
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    skip_empty_lines: true,
  };
  let offset = 0;
  let line = 1;
  const isLineEnd = (at: number): boolean => bytes[at] === CR || bytes[at] === LF;
  // The parser's own count takes a CRLF inside quotes for two lines.
  const advanceTo = (end: number): void => {
    for (; offset < end || isLineEnd(offset); offset++)
      if (bytes[offset] === LF || (bytes[offset] === CR && bytes[offset + 1] !== LF)) line++;
  };

  advanceTo(0);
  while (offset < bytes.length) {
    const base = offset;
    const batch: Split[] = [];
    try {
      parse(bytes.subarray(base), {
        ...options,
        relax_quotes: true,
        to: batchRows,
        on_record: (cells: string[], { bytes: read }) => {
          const end = base + read;
          if (isRunaway(cells, bytes.subarray(offset, end), options)) throw new RunawayQuote();
          batch.push({ line, cells, unended: !isLineEnd(end - 1) });
          advanceTo(end);
          return null;
        },
      });
      if (batch.length === 0) return;
    } catch (error) {
      if (
        !(
          error instanceof RunawayQuote ||
          (error instanceof CsvError && error.code === "CSV_QUOTE_NOT_CLOSED")
        )
      )
        throw error;
      batch.push({ line, unended: error instanceof CsvError });
      let end = offset;
      while (end < bytes.length && !isLineEnd(end)) end++;
      advanceTo(end);
    }
    yield batch;
  }
}
