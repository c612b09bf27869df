import { createHash, type Hash } from "node:crypto";
import { MIB } from "../../documents/limits.ts";
import type { CellType } from "../../documents/tables/cell-types.ts";
import { convertColumns } from "../../documents/tables/convert.ts";
import type { DecimalMark } from "../../documents/tables/numbers.ts";
import {
  type Dialect,
  type Extent,
  RowStream,
  readRange,
  type StreamedRow,
} from "../../documents/tables/stream.ts";
import type { Table } from "../../documents/tables/table.ts";
import type { SourceItem } from "../source.ts";
import { contentId, plainCell, plainId, shortDigest } from "./row-ids.ts";
import { Tally } from "./tally.ts";

const CHECK_BYTES = 8 * MIB;
const SAMPLE_ROWS = 200;
/** How a spreadsheet saves a long number, having dropped most of its digits. */
const ROUNDED = /^\d[.,]\d+E\+\d\d$/;
const TOTAL = /^((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|合計|合计|итого)\s*:?$/i;

/** All that decides what the rows of a file become. */
export interface Rules {
  readonly dialect: Dialect;
  readonly types: ReadonlyMap<string, CellType>;
  readonly decimal: DecimalMark | undefined;
  /** The first rows. They show the decimal marks, which must not depend on where a window falls. */
  readonly sample: Table;
  readonly idColumn: string;
  /** Ids come from `idColumn`, and not from content. */
  readonly keyed: boolean;
  /** The columns that ids are made from. */
  readonly naming: string[];
  /** The schema would refuse an input that had the id in it. */
  readonly dropsId: boolean;
}

function tableOf({ columns, delimiter }: Dialect, streamed: readonly StreamedRow[]): Table {
  const rows = streamed.flatMap((row) => ("value" in row ? [{ line: row.line, fields: row.value }] : []));
  return { format: "csv", columns, delimiter, rows, badRows: [] };
}

export async function sampleOf(dialect: Dialect, extent: Extent): Promise<Table> {
  return tableOf(dialect, (await new RowStream(dialect).next(extent, SAMPLE_ROWS)) ?? []);
}

/** Differs between two sets of rules that would divide or name the same bytes differently. */
export function signatureOf({ dialect: { columns, headerLine, dividers }, keyed, naming }: Rules): string {
  return JSON.stringify([columns, headerLine, dividers, keyed, naming]);
}

/** One reading of a file from the top. It counts equal rows, so it cannot begin anywhere else. */
export class Pass {
  rules: Rules;
  readonly stream: RowStream;
  #tally: Tally | undefined;
  #check: { offset: number; hash: Hash } | undefined;

  constructor(rules: Rules) {
    this.rules = rules;
    this.stream = new RowStream(rules.dialect);
  }

  /** Stands for all that has been read, and for how it was read. */
  mark(): string {
    return shortDigest(signatureOf(this.rules) + this.stream.digest());
  }

  /** The file has changed. A check goes on while it only grows, or a busy writer would starve the reader. */
  doubt(rules: Rules, grew: boolean): void {
    this.rules = rules;
    this.stream.dialect = rules.dialect;
    if (!grew || !this.#check) this.#check = { offset: 0, hash: createHash("sha256") };
  }

  /** Takes one step in finding whether the file still begins with what has been read. */
  async check({ file }: Extent): Promise<"same" | "changed" | "unfinished"> {
    const check = this.#check;
    if (!check) return "same";
    const end = Math.min(this.stream.offset, check.offset + CHECK_BYTES);
    for (; check.offset < end; check.offset = Math.min(end, check.offset + MIB))
      check.hash.update(await readRange(file, check.offset, Math.min(end, check.offset + MIB)));
    if (end < this.stream.offset) return "unfinished";
    this.#check = undefined;
    return check.hash.digest("hex") === this.stream.digest() ? "same" : "changed";
  }

  /** The items of the next window, or nothing if no whole row is left. */
  async next(extent: Extent, limit: number): Promise<SourceItem[] | undefined> {
    const rows = await this.stream.next(extent, limit);
    if (!rows) return undefined;
    const { dialect, types, decimal, sample, idColumn, keyed, naming, dropsId } = this.rules;
    // Spreadsheets rewrite the line ends inside a cell, which must not make it another input.
    for (const row of rows) {
      if (!("value" in row)) continue;
      for (const [name, cell] of Object.entries(row.value))
        if (cell.includes("\r")) row.value[name] = cell.replace(/\r\n?/g, "\n");
    }
    const table = convertColumns(tableOf(dialect, rows), types, { decimal }, sample);
    const inputs = new Map(table.rows.map(({ line, fields }) => [line, fields]));
    const reasons = new Map(table.badRows.map(({ line, reason }) => [line, reason]));

    const items: SourceItem[] = [];
    for (const row of rows) {
      const cells = "value" in row ? row.value : {};
      const given = keyed ? plainId(cells[idColumn] ?? "") : "";
      const problem =
        "problem" in row
          ? row.problem
          : (totalIn(cells) ?? reasons.get(row.line) ?? (keyed && problemWith(given, idColumn)));
      if (problem) {
        // Not under the row's own id, which must stay free for the row once it is mended.
        const said = JSON.stringify(row.cells.map(plainCell).filter(Boolean).sort());
        const breaks = row.cells.length > 1 ? row.cells.join().split(/\r\n?|\n/).length - 1 : 0;
        const lines = breaks > 0 ? `lines ${row.line} to ${row.line + breaks}` : `line ${row.line}`;
        const where = `${lines}${given ? ` (${idColumn} ${given})` : ""}`;
        items.push({ id: await this.#numbered(`bad~${shortDigest(said)}`), problem: `${where}: ${problem}` });
        continue;
      }
      const input = { ...inputs.get(row.line) };
      if (dropsId) delete input[idColumn];
      items.push({ id: keyed ? given : await this.#numbered(contentId(cells, input, naming)), input });
    }
    return items;
  }

  close(): void {
    this.#tally?.close();
  }

  async #numbered(id: string): Promise<string> {
    this.#tally ??= await Tally.open();
    const times = this.#tally.add(id.slice(id.indexOf("~")));
    return times === 1 ? id : `${id}~${times}`;
  }
}

/** A row of totals would be a task for all the others' amounts again. */
function totalIn(fields: Readonly<Record<string, string>>): string | undefined {
  const cells = Object.values(fields).map((cell) => cell.trim());
  const [label = "", ...sums] = cells.filter(Boolean);
  const isTotal =
    TOTAL.test(label) && cells.includes("") && sums.length > 0 && sums.every((sum) => /^\P{L}+$/u.test(sum));
  return isTotal ? "it looks like a row of totals; if it is a task, fill in its empty cells" : undefined;
}

function problemWith(id: string, column: string): string | undefined {
  if (id === "") return `${column} is empty`;
  return ROUNDED.test(id) ? `a spreadsheet has rounded its ${column}; format that column as text` : undefined;
}
