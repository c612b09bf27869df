import { createHash, type Hash } from "node:crypto";
import type { FileHandle } from "node:fs/promises";
import { encodingShownBy, evidentEncoding } from "../encoding.ts";
import { Unreadable } from "../failure.ts";
import { defaultLimits, describeBytes, MIB } from "../limits.ts";
import { decodeLines, lineEnds } from "../lines.ts";
import { findHeading, type Heading, readRow } from "./csv.ts";
import { detectTable, unwrapped } from "./detect.ts";
import { SAMPLE_BYTES } from "./layout.ts";
import type { Converted } from "./numbers.ts";
import { splitRows } from "./split.ts";
import { DAMAGED } from "./table.ts";

const WINDOW_BYTES = 64 * 1024;
const MAX_ROW_BYTES = MIB;

/** The part of an open file that may be read. Unless it is `final`, its last row may be half written. */
export interface Extent {
  readonly file: FileHandle;
  readonly end: number;
  readonly final: boolean;
}

export interface Dialect extends Heading {
  readonly encoding: string | undefined;
  /** It was copied from a chat with its code fence. */
  readonly fenced: boolean;
}

/** A row's fields or its problem. If it could not be divided, its one cell is its first line. */
export type StreamedRow = { readonly line: number; readonly cells: readonly string[] } & Converted<
  Record<string, string>
>;

/** Fewer bytes than were asked for, if the file has shrunk. */
export async function readRange(file: FileHandle, start: number, end: number): Promise<Buffer> {
  const length = Math.max(0, end - start);
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, start);
  return buffer.subarray(0, bytesRead);
}

/** How a CSV file is written, or nothing if it has no whole line yet. Throws `Unreadable`. */
export async function sniff(
  path: string,
  { file, end, final }: Extent,
  wanted: readonly string[],
): Promise<Dialect | undefined> {
  const head = await readRange(file, 0, Math.min(end, SAMPLE_BYTES));
  if (detectTable(path, head) !== "csv") throw new Unreadable("it is JSON, not CSV");
  const cut = lineEnds(head, evidentEncoding(head)).at(-1);
  if (cut === undefined && end > SAMPLE_BYTES)
    throw new Unreadable(`its first line is longer than ${describeBytes(SAMPLE_BYTES)}`);
  const lines = final && end <= SAMPLE_BYTES ? head : head.subarray(0, cut ?? 0);
  const encoding = encodingShownBy(lines);
  const { text } = decodeLines(lines, encoding);
  if (!/\S/.test(text)) return undefined;
  const { heading } = findHeading(unwrapped(text), { wanted, maxColumns: defaultLimits.columns });
  return { ...heading, encoding, fenced: text.startsWith("```") };
}

/** Reads a CSV file of any size from the top, a window at a time. */
export class RowStream {
  dialect: Dialect;
  /** Where the next row begins. */
  offset = 0;
  /** It took a row as finished only because the file ended there. More text may prove that wrong. */
  guessed = false;
  #line = 1;
  #inLongLine = false;
  #endedInCr = false;
  readonly #hash: Hash = createHash("sha256");

  constructor(dialect: Dialect) {
    this.dialect = dialect;
  }

  /** SHA-256 of the bytes before `offset`. */
  digest(): string {
    return this.#hash.copy().digest("hex");
  }

  /** Up to `limit` rows, or none after a window of blank ones. It gives nothing if it cannot move on. */
  async next(extent: Extent, limit: number): Promise<StreamedRow[] | undefined> {
    if (this.offset >= extent.end) return undefined;
    const rows = await this.#window(extent, limit, WINDOW_BYTES);
    return rows ?? (await this.#window(extent, limit, MAX_ROW_BYTES));
  }

  async #window(extent: Extent, limit: number, size: number): Promise<StreamedRow[] | undefined> {
    const { encoding, dividers, fenced } = this.dialect;
    const bytes = await readRange(extent.file, this.offset, Math.min(extent.end, this.offset + size));
    const ends = lineEnds(bytes, encoding);
    const full = bytes.length === MAX_ROW_BYTES;
    if (bytes.length === 0) return undefined;
    if (this.#endedInCr && this.#unitAt(bytes, 0) === "\n") return this.#advance(bytes, ends[0], 0, []);
    if (this.#inLongLine || (full && ends.length === 0)) return this.#passLongLine(bytes, ends[0]);

    const final = extent.final && this.offset + bytes.length === extent.end;
    const whole = final ? bytes : bytes.subarray(0, ends.at(-1) ?? 0);
    const { text, damaged } = decodeLines(whole, encoding);
    const utf8 = Buffer.from(text.endsWith("\u001a") ? text.slice(0, -1) : text);
    const rows: StreamedRow[] = [];
    const stopBefore = (line: number): StreamedRow[] | undefined =>
      line > 1 ? this.#advance(bytes, ends[line - 2], line - 1, rows) : undefined;
    // One row beyond the limit shows where the last one ends.
    for (const batch of splitRows(utf8, dividers, limit + 1)) {
      for (const split of batch) {
        if (rows.length >= limit) return stopBefore(split.line);
        if (split.unended && !final && !(full && split.line === 1)) return stopBefore(split.line);
        if (split.unended && final) this.guessed = true;
        const line = this.#line + split.line - 1;
        const read = readRow({ ...split, line }, this.dialect);
        if (!read || (fenced && split.cells?.join() === "```")) continue;
        const cells = split.cells ?? [
          decodeLines(whole.subarray(ends[split.line - 2] ?? 0, ends[split.line - 1]), encoding).text,
        ];
        const spoilt = damaged && cells.some((cell) => cell.includes("\ufffd"));
        rows.push({ line, cells, ...(spoilt ? { problem: DAMAGED } : read) });
      }
    }
    return whole.length > 0 ? this.#advance(bytes, whole.length, ends.length, rows) : undefined;
  }

  #passLongLine(bytes: Buffer, end: number | undefined): StreamedRow[] {
    const problem = `it is longer than ${describeBytes(MAX_ROW_BYTES)}`;
    const start = decodeLines(bytes.subarray(0, 1024), this.dialect.encoding).text;
    const rows = this.#inLongLine ? [] : [{ line: this.#line, cells: [start], problem }];
    this.#inLongLine = end === undefined;
    return this.#advance(bytes, end, end === undefined ? 0 : 1, rows);
  }

  /** The code unit at an index, which counts from the end if it is negative. */
  #unitAt(bytes: Buffer, index: number): string {
    const { encoding } = this.dialect;
    const width = encoding?.startsWith("utf-16") ? 2 : 1;
    return decodeLines(bytes.subarray(index * width).subarray(0, width), encoding).text;
  }

  #advance(bytes: Buffer, length: number | undefined, lines: number, rows: StreamedRow[]): StreamedRow[] {
    const passed = bytes.subarray(0, length);
    this.#hash.update(passed);
    this.offset += passed.length;
    this.#line += lines;
    this.#endedInCr = this.#unitAt(passed, -1) === "\r";
    return rows;
  }
}
