import { Unreadable } from "../failure.ts";

/** `csv` is any delimited text, TSV included, or a sheet of a workbook, whose cells are read as text too. `json` is one array of records. */
export type TableFormat = "csv" | "jsonl" | "json";

export interface Row {
  /** The line of the file on which it begins, from 1. */
  readonly line: number;
  /** By column. The cells of a CSV file are text, exactly as written. */
  readonly fields: Readonly<Record<string, unknown>>;
}

/** A row that cannot be used, and why in plain words. */
export interface BadRow {
  readonly line: number;
  readonly reason: string;
}

export interface Table {
  readonly format: TableFormat;
  /** The header's names, or every key that some record has. */
  readonly columns: readonly string[];
  readonly rows: readonly Row[];
  readonly badRows: readonly BadRow[];
  /** CSV only. The lines above it were passed over as titles. */
  readonly headerLine?: number;
  /** CSV only, and absent if the file has one column. */
  readonly delimiter?: string;
}

/** Why a row with U+FFFD in it is bad, in a file that did not decode cleanly. */
export const DAMAGED = "it holds bytes that are not text in the file's encoding";

/** Gathers a file's rows in order, and stops the reading as soon as there are too many. */
export class RowList {
  readonly rows: Row[] = [];
  readonly badRows: BadRow[] = [];
  readonly #max: number;
  readonly #damaged: boolean;
  #count = 0;

  constructor(max: number, damaged: boolean) {
    this.#max = max;
    this.#damaged = damaged;
  }

  add(line: number, fields: Row["fields"]): void {
    if (this.#damaged && JSON.stringify(fields).includes("\ufffd")) {
      this.refuse(line, DAMAGED);
      return;
    }
    this.pass();
    this.rows.push({ line, fields });
  }

  refuse(line: number, reason: string): void {
    this.pass();
    this.badRows.push({ line, reason });
  }

  /** Counts a row that is not kept, since it was work to read all the same. */
  pass(): void {
    if (++this.#count > this.#max)
      throw new Unreadable(`it has more than ${this.#max.toLocaleString("en-US")} rows`);
  }
}
