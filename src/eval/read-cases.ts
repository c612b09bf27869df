import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import { KeelsonError } from "../core/error.ts";
import { type CellType, cellTypesOf, typeOf, typesOf } from "../documents/tables/cell-types.ts";
import { type ConvertOptions, convertColumns } from "../documents/tables/convert.ts";
import { decimalMarkOf } from "../documents/tables/numbers.ts";
import { readTable, type TableOptions } from "../documents/tables/read.ts";
import type { BadRow, Row, Table } from "../documents/tables/table.ts";
import { definitionOf, type Workflow } from "../graph/program.ts";
import { inspect, type Schema, spellIssues } from "../graph/schema.ts";
import type { Case } from "./case.ts";

const ID = "id";

export interface CaseOptions extends ConvertOptions, Omit<TableOptions, "columns"> {
  /** `input` unless set. Without such a column, the input is an object made of the others. */
  inputColumn?: string | undefined;
  /** `expected` unless set. */
  expectedColumn?: string | undefined;
}

/** The rows of a file that make cases, and those that do not. */
export interface DataSet<Input = unknown> {
  cases: Case<Input>[];
  badRows: BadRow[];
  /** The columns that were gathered into each input, unless one column holds it whole. */
  inputFields?: string[];
}

/** Empty for a schema that cannot describe itself, which leaves every cell as text. */
function jsonSchemaOf(schema: Schema | undefined): object {
  const standard: Partial<StandardJSONSchemaV1.Props> | undefined = schema?.["~standard"];
  try {
    // One date in a Zod schema would otherwise hide the types of all its other fields.
    return (
      standard?.jsonSchema?.input({ target: "draft-07", libraryOptions: { unrepresentable: "any" } }) ?? {}
    );
  } catch {
    return {};
  }
}

/** Whether one column holds the whole input, and not a field of it that happens to be named `input`. */
function hasWholeInput(table: Table, properties: ReadonlyMap<string, CellType>): boolean {
  if (!table.columns.includes("input")) return false;
  const types = properties.get("input")?.types;
  return (
    !types || (!types.has("object") && table.rows.some(({ fields }) => typeOf(fields.input) === "object"))
  );
}

/** Reads cases from a CSV, TSV, JSONL or JSON file, and fits them to a workflow's input schema. */
export async function readCases<Input>(
  path: string,
  workflow: Workflow<Input>,
  options: CaseOptions = {},
): Promise<DataSet<Input>> {
  const { inputColumn: input = "input", expectedColumn: expected = "expected", signal, limits } = options;
  const schema = definitionOf(workflow).code[0]?.[0]?.schema;
  const json = jsonSchemaOf(schema);
  const properties = cellTypesOf(json);
  const reading = await readTable(path, {
    signal,
    limits,
    columns: [...properties.keys(), input, expected, ID],
  });
  if (reading.status === "unread")
    throw new KeelsonError("invalid_input", `Cannot read ${path}: ${reading.reason}.`);
  const { table } = reading;

  const types = typesOf(json, json);
  const whole =
    options.inputColumn !== undefined ||
    hasWholeInput(table, properties) ||
    (types.size > 0 && !types.has("object"));
  const others = table.columns.filter((name) => name !== expected && name !== ID);
  const parts = properties.size > 0 ? [...properties.keys()] : others;
  const needed =
    whole || parts.length === 0 ? [input] : parts.filter((name) => properties.get(name)?.required);
  const missing = [...needed, options.expectedColumn].find((name) => name && !table.columns.includes(name));
  // A schema whose fields are all optional would accept an empty input from a file that has none of them.
  const absent =
    missing ?? (whole || parts.some((name) => table.columns.includes(name)) ? undefined : parts[0]);
  if (absent !== undefined && table.rows.length > 0) {
    const where = table.headerLine ? `The header, on line ${table.headerLine}, has` : "Its records have";
    const names = table.columns.map((name) => JSON.stringify(name)).join(", ");
    throw new KeelsonError(
      "invalid_input",
      `${path} has no column ${JSON.stringify(absent)}. ${where}: ${names}.`,
    );
  }

  const converted = convertColumns(
    table,
    whole ? new Map([[input, { types, required: true }]]) : properties,
    options,
  );
  const cell =
    table.format === "csv" ? { decimal: options.decimal ?? decimalMarkOf(table, expected) } : undefined;
  const inputOf = ({ fields }: Row): unknown =>
    whole
      ? fields[input]
      : Object.fromEntries(
          parts.filter((name) => Object.hasOwn(fields, name)).map((name) => [name, fields[name]]),
        );
  const cases: Case<Input>[] = [];
  const badRows = [...converted.badRows];
  const lines = new Map<string, number>();
  let nth = 0;
  for (const [index, row] of converted.rows.entries()) {
    const { line, fields } = row;
    // A whole JSON array may be on one line.
    nth = converted.rows[index - 1]?.line === line ? nth + 1 : 1;
    const place = nth === 1 ? `line ${line}` : `line ${line} #${nth}`;
    const named = fields[ID] ?? "";
    const id = (typeof named === "string" ? named.trim() : JSON.stringify(named)) || place;
    const given = inputOf(row);
    const reason = lines.has(id)
      ? `line ${lines.get(id)} has the id ${JSON.stringify(id)} too`
      : given === undefined
        ? `it has no ${JSON.stringify(input)}`
        : await problemWith(schema, given);
    if (reason) badRows.push({ line, reason });
    else {
      lines.set(id, line);
      cases.push({ id, line, input: given as Input, expected: fields[expected], columns: fields, cell });
    }
  }
  const inputFields = whole ? undefined : parts.filter((name) => table.columns.includes(name));
  return { cases, badRows: badRows.sort((a, b) => a.line - b.line), inputFields };
}

async function problemWith(schema: Schema | undefined, input: unknown): Promise<string | undefined> {
  const result = schema && (await inspect(schema, input));
  return result && "issues" in result ? `its input is not valid: ${spellIssues(result.issues)}` : undefined;
}
