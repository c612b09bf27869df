import { KeelsonError } from "../core/error.ts";
import type { Json } from "../core/ref.ts";
import { bufferOf, fromBase64 } from "./base64.ts";
import { setField, TAG } from "./encode.ts";
import { List } from "./list.ts";

export interface DecodeOptions {
  freeze?: boolean;
  /** Gives back what `spill` moved out of the value. */
  spilled?: (tag: string, hash: string) => unknown;
}

type Fields = { [key: string]: Json };

const ERRORS: Record<string, ErrorConstructor> = {
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
};

/** The value that `encode` was given. */
export function decode(json: Json, options: DecodeOptions = {}): unknown {
  if (typeof json !== "object" || json === null) return json;
  let value: unknown;
  if (Array.isArray(json)) value = json.map((item) => decode(item, options));
  else if (Object.hasOwn(json, TAG)) value = decodeTagged(String(json[TAG]), json.v ?? null, options);
  else value = decodeFields(json, options);
  return options.freeze ? freeze(value) : value;
}

function decodeFields(fields: Fields, options: DecodeOptions): object {
  const value = {};
  for (const key of Object.keys(fields)) setField(value, key, decode(fields[key] ?? null, options));
  return value;
}

function withEntries<T extends object>(target: T, entries: Iterable<[string, unknown]>): T {
  for (const [key, value] of entries) setField(target, key, value);
  return target;
}

function decodeTagged(tag: string, json: Json, options: DecodeOptions): unknown {
  if (tag === "object") return decodeFields(json as Fields, options);
  if (tag.endsWith("@")) return options.spilled?.(tag, String(json));
  const inner = decode(json, options);
  switch (tag) {
    case "undefined":
      return undefined;
    case "number":
      return Number(inner);
    case "bigint":
      return BigInt(String(inner));
    case "utf16":
      return JSON.parse(String(inner));
    case "date":
      return new Date(inner === null ? Number.NaN : String(inner));
    case "url":
      return new URL(String(inner));
    case "regexp":
      return new RegExp(...(inner as [string, string]));
    case "map":
      return new Map(inner as [unknown, unknown][]);
    case "set":
      return new Set(inner as unknown[]);
    case "list":
      return List.from(inner as unknown[]);
    case "bare":
      return withEntries(Object.create(null), Object.entries(inner as object));
    case "entries":
      return withEntries({}, inner as [string, unknown][]);
    case "array": {
      const [length, fields] = inner as [number, object];
      return withEntries(new Array(length), Object.entries(fields));
    }
    case "bytes":
      return decodeBytes(...(inner as [string, string | Uint8Array]));
    case "error":
      return decodeError(...(inner as [{ name: string }, object]));
    default:
      throw new KeelsonError(
        "database_newer",
        `A stored value has the unknown type "${tag}". Upgrade keelson.`,
      );
  }
}

function decodeBytes(type: string, content: string | Uint8Array): unknown {
  const { buffer } = new Uint8Array(typeof content === "string" ? fromBase64(content) : content);
  if (type === "ArrayBuffer") return buffer;
  if (type === "Buffer") return bufferOf(buffer);
  const View: unknown = /^(\w+\d\w*Array|DataView)$/.test(type) && Reflect.get(globalThis, type);
  if (typeof View !== "function")
    throw new KeelsonError("database_newer", `This Node.js has no ${type}. Upgrade it.`);
  return Reflect.construct(View, [buffer]);
}

function decodeError(hidden: { name: string }, own: object): Error {
  const error = new ((Object.hasOwn(ERRORS, hidden.name) && ERRORS[hidden.name]) || Error)();
  for (const [key, value] of Object.entries(hidden)) {
    Object.defineProperty(error, key, {
      value,
      writable: true,
      configurable: true,
      enumerable: Object.hasOwn(own, key),
    });
  }
  return withEntries(error, Object.entries(own));
}

function refusing(methods: string[]): PropertyDescriptorMap {
  const refuse = (): never => {
    throw new TypeError("A node's output is frozen. Change a copy of it.");
  };
  return Object.fromEntries(methods.map((name) => [name, { value: refuse }]));
}

const DATE_GUARDS = refusing(
  Object.getOwnPropertyNames(Date.prototype).filter((name) => name.startsWith("set")),
);
const MAP_GUARDS = refusing(["set", "delete", "clear"]);
const SET_GUARDS = refusing(["add", "delete", "clear"]);

/** `Object.freeze` misses the inner state of dates, maps and sets, fails on bytes and breaks patterns. */
function freeze(value: unknown): unknown {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value) || value instanceof RegExp)
    return value;
  if (value instanceof URL) return value;
  if (value instanceof Date) Object.defineProperties(value, DATE_GUARDS);
  else if (value instanceof Map) Object.defineProperties(value, MAP_GUARDS);
  else if (value instanceof Set) Object.defineProperties(value, SET_GUARDS);
  return Object.freeze(value);
}
