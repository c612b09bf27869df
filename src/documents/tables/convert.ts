import { ambiguityIn } from "../json-ambiguity.ts";
import { type CellType, cellTypesOf, typeOf } from "./cell-types.ts";
import { respell } from "./names.ts";
import { type Converted, type DecimalMark, decimalMarkOf, readNumber } from "./numbers.ts";
import type { BadRow, Row, Table } from "./table.ts";

const SHOWN_CHARACTERS = 40;

export interface ConvertOptions {
  /** Unless set, each column's own numbers must show it. */
  readonly decimal?: DecimalMark | undefined;
  /** Cells that stand for no value, such as `n/a` or a spreadsheet's error. They count as empty, except in text. */
  readonly missing?: RegExp | undefined;
}

function keepsText(types: ReadonlySet<string>): boolean {
  return types.size === 0 || types.has("string");
}

function readJson(text: string, types: ReadonlySet<string>): Converted | undefined {
  try {
    const value: unknown = JSON.parse(text);
    if (!types.has(typeOf(value))) return undefined;
    const ambiguity = ambiguityIn(text);
    return ambiguity ? { problem: `is JSON in which ${ambiguity}` } : { value };
  } catch {
    return undefined;
  }
}

/** Reads a cell as one of these JSON types. Wherever text is allowed, it stays text. */
export function readCell(
  text: string,
  types: ReadonlySet<string>,
  decimal: DecimalMark | undefined,
): Converted {
  if (keepsText(types)) return { value: text };
  const word = text.trim().toLowerCase();
  const number = types.has("number") || types.has("integer") ? readNumber(text, decimal) : undefined;
  if (number && "value" in number) return number;
  if (types.has("boolean") && /^(true|yes|1|false|no|0)$/.test(word)) return { value: /^[ty1]/.test(word) };
  if (types.has("null") && word === "null") return { value: null };
  const json = /^[[{]/.test(word) ? readJson(text, types) : undefined;
  const asked = types.has("boolean") ? "true or false" : `a JSON ${[...types].join(" or ")}`;
  return json ?? number ?? { problem: `is not ${asked}` };
}

/** A cell's text as it is written in a reason. */
export function shownCell(text: string): string {
  return JSON.stringify(text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text);
}

/** As `convertCells`, with the type of each column already worked out. `sample` shows the decimal marks. */
export function convertColumns(
  table: Table,
  columns: ReadonlyMap<string, CellType>,
  options: ConvertOptions = {},
  sample: Table = table,
): Table {
  if (table.format !== "csv") return table;
  const typed = [...columns]
    .filter(([name]) => table.columns.includes(name))
    .map(([name, type]) => {
      const decimal = keepsText(type.types) ? undefined : (options.decimal ?? decimalMarkOf(sample, name));
      return { name, ...type, decimal };
    });
  const isMissing = (text: string): boolean =>
    text === "" || (!!options.missing && text.search(options.missing) >= 0);
  const rows: Row[] = [];
  const badRows: BadRow[] = [...table.badRows];
  for (const { line, fields } of table.rows) {
    const values = new Map(Object.entries(fields));
    const problems: string[] = [];
    for (const { name, types, required, decimal } of typed) {
      const text = String(fields[name]);
      const blank = keepsText(types) ? text === "" : isMissing(text.trim());
      if (blank && !required) values.delete(name);
      else if (blank && types.has("null")) values.set(name, null);
      else {
        const cell = readCell(text, types, decimal);
        if ("value" in cell) values.set(name, cell.value);
        else problems.push(blank ? `${name} is empty` : `${name}: ${shownCell(text)} ${cell.problem}`);
      }
    }
    if (problems.length > 0) badRows.push({ line, reason: problems.join("; ") });
    else rows.push({ line, fields: Object.fromEntries(values) });
  }
  return { ...table, rows, badRows: badRows.sort((a, b) => a.line - b.line) };
}

/**
 * Turns a CSV file's cells into the numbers, booleans and JSON that a row's JSON Schema asks for. A row with
 * a cell that is no such value, or could be two, joins the bad rows. It does not validate, and leaves JSON
 * records as they are.
 */
export function convertCells(table: Table, schema: object, options: ConvertOptions = {}): Table {
  const types = cellTypesOf(schema);
  const names = respell(table.columns, [...types.keys()]);
  const columns = table.columns.flatMap((column, index): [string, CellType][] => {
    const type = types.get(names[index] ?? column);
    return type ? [[column, type]] : [];
  });
  return convertColumns(table, new Map(columns), options);
}
