import { inspect } from "node:util";
import type { JsonSchema } from "../../agent/json-schema.ts";
import { propertiesOf, requiredOf, targetOf } from "../../agent/models/schema-forms.ts";
import { setField } from "../../values/encode.ts";
import { oneLine } from "../../values/one-line.ts";
import { EPOCH } from "../timeline.ts";
import { type Literals, matchesOf } from "./literals.ts";

type Key = string | number;

/** One part of a value, replaced. An undefined `value` takes the part out. */
export interface Change {
  path: Key[];
  value: unknown;
  /** The schema or the code singles this value out. */
  telling?: boolean;
  /** It is one of the few values that the part can have. */
  listed?: boolean;
}

const MAX_DEPTH = 6;
const FORMATS: Record<string, (salt: number) => string> = {
  email: (salt) => `name${salt || ""}@example.invalid`,
  uri: (salt) => `https://example.invalid/${salt || ""}`,
  uuid: (salt) => `00000000-0000-4000-8000-${String(salt).padStart(12, "0")}`,
  date: () => "2030-01-01",
  time: () => "12:00:00",
  "date-time": () => "2030-01-01T12:00:00Z",
  duration: () => "P1D",
  ipv4: () => "192.0.2.1",
};

/** Values that JSON lacks, under the formats that `samplerOf` gives them. */
const NATIVE: Record<string, () => unknown> = {
  "native date": () => new Date(EPOCH),
  "native bigint": () => 1n,
};

function fitsPattern(pattern: string, text: string): boolean {
  return ["u", ""].some((flags) => {
    try {
      return new RegExp(pattern, flags).test(text);
    } catch {
      return false;
    }
  });
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

export function changed(base: unknown, { path: [key, ...path], value }: Change): unknown {
  if (key === undefined) return value;
  const inner = changed(Object(base)[key], { path, value });
  if (Array.isArray(base)) return base.with(Number(key), inner);
  const copy = { ...Object(base) };
  if (inner === undefined) delete copy[key];
  else setField(copy, String(key), inner);
  return copy;
}

export function textOf(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "nothing";
  } catch {
    return inspect(value, { breakLength: Infinity });
  }
}

/** Each two of some changes that touch different parts. */
export function* pairsOf(changes: readonly Change[]): Generator<[Change, Change]> {
  for (const [index, first] of changes.entries()) {
    for (const second of changes.slice(index + 1))
      if (first.path.some((key, at) => at < second.path.length && key !== second.path[at]))
        yield [first, second];
  }
}

export function spellChange({ path, value }: Change): string {
  const said = value === undefined ? "absent" : oneLine(textOf(value), 100);
  return path.length === 0 ? said : `${path.join(".")}: ${said}`;
}

/** Makes values that fit a JSON Schema, and values near a given one. With no schema it goes by that value's shape. */
export class Sampler {
  readonly #root: JsonSchema;
  readonly #literals: Literals;

  constructor(schema: JsonSchema | undefined, literals: Literals) {
    this.#root = schema ?? {};
    this.#literals = literals;
  }

  /** The plainest value. Those with another `salt` differ wherever they can. */
  usual(given = this.#root, salt = 0, depth = 0): unknown {
    const [schema = {}] = this.#forms(given);
    if ("const" in schema) return schema.const;
    if (Array.isArray(schema.enum)) return schema.enum[salt % schema.enum.length];
    if (schema.default !== undefined) return schema.default;
    if (Array.isArray(schema.examples) && schema.examples.length > 0) return schema.examples[0];
    switch (schema.type) {
      case "object": {
        const fields = depth < MAX_DEPTH ? requiredOf(schema) : [];
        return Object.fromEntries(
          fields.map((name) => [name, this.usual(propertiesOf(schema)[name] ?? {}, salt, depth + 1)]),
        );
      }
      case "array": {
        const length = Array.isArray(schema.items) ? schema.items.length : Number(schema.minItems ?? 0);
        return Array.from({ length: depth < MAX_DEPTH ? length : 0 }, (_, index) =>
          this.usual(this.#item(schema, index), index, depth + 1),
        );
      }
      case "integer":
      case "number": {
        const [least, most] = this.#range(schema);
        return Math.min(most, Math.max(least, Number(schema.multipleOf ?? 1)) + salt);
      }
      case "boolean":
        return true;
      case "null":
        return null;
      default:
        return (
          NATIVE[String(schema.format)]?.() ??
          FORMATS[String(schema.format)]?.(salt) ??
          this.#matching(schema, `text${salt || ""}`, salt) ??
          `text${salt || ""}`
            .padEnd(Number(schema.minLength ?? 0), "x")
            .slice(0, Number(schema.maxLength ?? Infinity))
        );
    }
  }

  /** Ways to change one part of a value, the telling ones first. Not all of them fit the schema. */
  changes(base: unknown): Change[] {
    const all = [...this.#changes(base, this.#root, 0)];
    const distinct = new Map(all.toReversed().map((change) => [spellChange(change), change]));
    const kept = all.filter((change) => distinct.get(spellChange(change)) === change);
    const rank = ({ listed, telling }: Change): number => (listed ? 0 : telling ? 1 : 2);
    return kept.sort((a, b) => rank(a) - rank(b));
  }

  *#changes(value: unknown, given: JsonSchema, depth: number): Generator<Change> {
    if (depth > MAX_DEPTH) return;
    const forms = this.#forms(given);
    const own = forms.find((form) => this.#suits(value, form)) ?? {};
    for (const form of forms)
      if (form !== own && Object.keys(form).length > 0) yield* this.#fresh(form, depth, (made) => made);
    if (Array.isArray(value)) {
      yield* this.#listChanges(value, own, depth);
    } else if (isRecord(value)) {
      const properties = propertiesOf(own);
      for (const name of new Set([...Object.keys(value), ...Object.keys(properties)])) {
        const field = properties[name] ?? {};
        const inner =
          value[name] === undefined
            ? this.#fresh(field, depth + 1, (made) => made)
            : this.#changes(value[name], field, depth + 1);
        for (const change of inner) yield { ...change, path: [name, ...change.path] };
        if (value[name] !== undefined && name in properties && !requiredOf(own).includes(name))
          yield { path: [name], value: undefined, telling: true };
      }
    } else {
      const [telling, others] = this.#leaves(value, own);
      const listed = typeof value === "boolean" || "enum" in own;
      for (const leaf of telling) if (leaf !== value) yield { path: [], value: leaf, telling: true, listed };
      for (const leaf of others) if (leaf !== value) yield { path: [], value: leaf };
    }
  }

  /** A part that the value lacks, in its usual form and in each of the others. */
  *#fresh(schema: JsonSchema, depth: number, place: (made: unknown) => unknown): Generator<Change> {
    const made = this.usual(schema, 0, depth);
    yield { path: [], value: place(made), telling: true };
    // Going deeper faster keeps a schema that refers to itself small.
    for (const change of this.#changes(made, schema, depth + 1))
      yield { ...change, path: [], value: place(changed(made, change)) };
  }

  *#listChanges(list: unknown[], schema: JsonSchema, depth: number): Generator<Change> {
    const item = this.#item(schema, 0);
    if (list.length > 0) {
      if (!schema.minItems) yield { path: [], value: [], telling: true };
      for (const index of new Set([0, list.length - 1])) {
        for (const change of this.#changes(list[index], this.#item(schema, index), depth + 1))
          yield { ...change, path: [index, ...change.path] };
      }
    } else if (schema.items) {
      yield* this.#fresh(item, depth + 1, (made) => [made]);
    }
    if (list.length > 1 || Array.isArray(schema.items) || schema.maxItems === 1 || !(schema.items ?? list[0]))
      return;
    // Code that looks only at the first item is a common slip.
    const [first, second] = [list[0] ?? this.usual(item), schema.items ? this.usual(item, 1) : list[0]];
    if (schema.items) yield { path: [], value: [first, second], telling: true };
    for (const change of this.#changes(second, item, depth + 1))
      if (change.telling) yield { path: [], value: [first, changed(second, change)], telling: true };
  }

  #leaves(value: unknown, schema: JsonSchema): [telling: unknown[], others: unknown[]] {
    const { numbers, texts } = this.#literals;
    if ("const" in schema) return [[], []];
    if (Array.isArray(schema.enum)) return [schema.enum, []];
    if (typeof value === "boolean") return [[!value], []];
    if (typeof value === "string") {
      const fits = (text: string): boolean =>
        text.length >= Number(schema.minLength ?? 0) && text.length <= Number(schema.maxLength ?? Infinity);
      if (schema.format === "email")
        return [texts.map((text) => (text.includes("@") ? text.replace(/^@/, "name@") : `name@${text}`)), []];
      // Lengths are compared with numbers too.
      const long = numbers.filter((n) => n >= 8 && n <= 10_000).map((n) => "x".repeat(n + 1));
      return schema.format ? [[], []] : [texts.filter(fits), ["", ...long].filter(fits)];
    }
    if (typeof value !== "number") return [[], []];
    const [least, most] = this.#range(schema);
    const fits = (n: number): boolean =>
      n >= least && n <= most && (schema.type !== "integer" || Number.isInteger(n));
    const step = (n: number): number => (Number.isInteger(n) ? 1 : 0.01);
    // A count that drives a real loop must not be enormous.
    const far = [0, -1, 0.5, least, most, 1000].filter((n) => Math.abs(n) <= 1_000_000);
    return [numbers.flatMap((n) => [n, n + step(n), n - step(n)]).filter(fits), far.filter(fits)];
  }

  /** Text that fits a schema's pattern, where the plain text does not. */
  #matching({ pattern }: JsonSchema, plain: string, salt: number): string | undefined {
    if (typeof pattern !== "string" || fitsPattern(pattern, plain)) return undefined;
    const made = matchesOf(pattern);
    return made[salt % made.length];
  }

  #range({ type, minimum, maximum, exclusiveMinimum, exclusiveMaximum }: JsonSchema): [number, number] {
    const step = type === "integer" ? 1 : 0.01;
    return [
      Math.max(Number(minimum ?? -Infinity), Number(exclusiveMinimum ?? -Infinity) + step),
      Math.min(Number(maximum ?? Infinity), Number(exclusiveMaximum ?? Infinity) - step),
    ];
  }

  #item({ items }: JsonSchema, index: number): JsonSchema {
    return Object(Array.isArray(items) ? items[index] : items);
  }

  #suits(value: unknown, form: JsonSchema): boolean {
    if ("const" in form) return form.const === value;
    const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
    if (form.type !== undefined && type !== (form.type === "integer" ? "number" : form.type)) return false;
    return Object.entries(propertiesOf(form)).every(
      ([name, field]) => !("const" in Object(field)) || field.const === Object(value)[name],
    );
  }

  /** A schema's alternatives, each with one type. */
  #forms(given: JsonSchema, hops = 0): JsonSchema[] {
    const { $ref, anyOf, oneOf, allOf, ...schema } = Object(given) as JsonSchema;
    if (hops > MAX_DEPTH) return [];
    const target = targetOf(this.#root, $ref);
    const others = target ? [target] : ((anyOf ?? oneOf) as JsonSchema[] | undefined);
    if (others) return others.flatMap((other) => this.#forms({ ...schema, ...other }, hops + 1));
    if (Array.isArray(allOf)) {
      const parts = [schema, ...allOf.flatMap((part) => this.#forms(part, hops + 1).slice(0, 1))];
      const properties = Object.assign({}, ...parts.map(propertiesOf));
      return [{ ...Object.assign({}, ...parts), properties, required: parts.flatMap(requiredOf) }];
    }
    return Array.isArray(schema.type) ? schema.type.map((type) => ({ ...schema, type })) : [schema];
  }
}
