// Turns a JSON Schema, or a value, into the fields of a form, and their texts back into a value.
import type { Json } from "../../src/client/index.ts";
import { ambiguityIn } from "../../src/documents/json-ambiguity.ts";
import { TAG } from "../../src/values/encode.ts";

/** The parts of JSON Schema that a form can use. The server checks the rest. */
export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: Json;
  enum?: Json[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
}

export interface Field {
  path: string[];
  kind: "text" | "number" | "choice" | "lines" | "json";
  required: boolean;
  description?: string;
  choices?: Json[];
  /** What it holds before anything is typed. */
  text: string;
}

const MOST_FIELDS = 100;
const MOST_DEPTH = 3;
/** As JSON writes one. */
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

export function labelOf({ path }: Field): string {
  return path.length === 0 ? "Value" : path.join(" › ");
}

function textOf(kind: Field["kind"], value: Json | undefined): string {
  if (value === undefined) return "";
  if (kind === "lines" && Array.isArray(value)) return value.join("\n");
  return kind === "text" ? String(value) : JSON.stringify(value, null, kind === "json" ? 2 : 0);
}

function kindOf({ type, enum: choices, items }: Schema): Field["kind"] {
  if (choices || type === "boolean") return "choice";
  if (type === "number" || type === "integer") return "number";
  if (type === "array" && items?.type === "string") return "lines";
  return type === "string" ? "text" : "json";
}

export function fieldsOf(schema: Schema, path: string[] = [], required = true): Field[] {
  const parts = Object.entries(schema.properties ?? {});
  if (required && parts.length > 0 && parts.length <= MOST_FIELDS && path.length < MOST_DEPTH)
    return parts.flatMap(([name, part]) =>
      fieldsOf(part, [...path, name], schema.required?.includes(name) === true),
    );
  const kind = kindOf(schema);
  const choices = schema.enum ?? (kind === "choice" ? [true, false] : undefined);
  return [
    {
      path,
      kind,
      required,
      choices,
      description: schema.description ?? schema.title,
      text: textOf(kind, schema.default),
    },
  ];
}

/** A schema whose defaults are this very value. A tagged value is edited whole, as JSON. */
export function schemaOf(value: Json): Schema {
  if (typeof value !== "object") return { type: typeof value, default: value };
  if (value === null || Array.isArray(value) || Object.hasOwn(value, TAG)) return { default: value };
  const properties = Object.fromEntries(Object.entries(value).map(([name, part]) => [name, schemaOf(part)]));
  return { default: value, properties, required: Object.keys(value) };
}

/** Refuses what `JSON.parse` would change in silence. */
export function parseJson(text: string, what: string): Json {
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} is not JSON: ${(error as Error).message}`);
  }
  const doubt = ambiguityIn(text);
  if (doubt) throw new Error(`In ${what}, ${doubt}.`);
  return value;
}

function read(field: Field, text: string): Json | undefined {
  if (text === "" && !field.required) return undefined;
  if (field.kind === "text") return text;
  if (field.kind === "lines") return text.split("\n").filter((line) => line.trim() !== "");
  if (text.trim() === "") throw new Error(`${labelOf(field)} needs a value.`);
  if (field.kind === "number" && !NUMBER.test(text.trim()))
    throw new Error(`${labelOf(field)} must be a number, written as 1500 or 1.5.`);
  return parseJson(text, labelOf(field));
}

function put(into: Json | undefined, [name, ...rest]: string[], value: Json): Json {
  if (name === undefined) return value;
  const object = (into ?? {}) as Record<string, Json>;
  return { ...object, [name]: put(Object.hasOwn(object, name) ? object[name] : undefined, rest, value) };
}

/** A field that was not touched keeps its part of `base` exactly, whatever a text box would do to its line ends. */
export function valueFrom(fields: Field[], typed: (string | undefined)[], base?: Json): Json | undefined {
  let value = base;
  for (const [at, field] of fields.entries()) {
    if (base !== undefined && typed[at] === undefined) continue;
    const part = read(field, typed[at] ?? field.text);
    // An object whose fields are all left out is still there.
    if (part !== undefined) value = put(value, field.path, part);
    else if (field.path.length > 0) value = ensure(value, field.path.slice(0, -1));
  }
  return value;
}

function ensure(value: Json | undefined, path: string[]): Json {
  const present = path.reduce<Json | undefined>((at, name) => Object(at)[name], value);
  return put(value, path, present ?? {});
}
