import { KeelsonError } from "../core/error.ts";
import type { Json } from "../core/ref.ts";
import { toBase64 } from "./base64.ts";
import { List } from "./list.ts";

/** Marks an encoded object as standing for something that JSON lacks. Plain JSON encodes to itself. */
export const TAG = "$k";
export const MAX_DEPTH = 512;
export const MAX_VALUE_BYTES = 64 * 2 ** 20;

export interface EncodeOptions {
  /** Names the value in an error, as in `output.items[2]`. */
  name?: string;
  /** Sees every text, and bytes as Latin-1. It may change them, or throw `Unstorable`. */
  screen?: (text: string) => string;
  /** Moves large parts out into blobs. Each returns nothing to leave the part in place. */
  spill?: {
    part(content: string | Uint8Array): Json | undefined;
    list(list: List<unknown>, encodeItems: (items: unknown[]) => Json): Json;
  };
}

/** Thrown from deep inside a value; the path is gathered on the way out, so success pays nothing for it. */
export class Unstorable {
  readonly path: (string | number)[] = [];
  readonly reason: string;

  constructor(reason: string) {
    this.reason = reason;
  }
}

/** Encodes a value as JSON without loss, or throws an error that names the part that cannot be. */
export function encode(value: unknown, options: EncodeOptions = {}): Json {
  try {
    return new Encoder(options).value(value);
  } catch (thrown) {
    if (!(thrown instanceof Unstorable)) throw thrown;
    const steps = thrown.path.reverse().slice(0, 20);
    const path = (options.name ?? "value") + steps.map(spellStep).join("");
    throw new KeelsonError("unstorable", `Cannot store ${path}: ${thrown.reason}`, { details: { path } });
  }
}

function spellStep(step: string | number): string {
  if (typeof step === "number") return `[${step}]`;
  return /^[A-Za-z_$][\w$]*$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
}

/** Holds for a value from another realm, which `instanceof` does not, and needs no module of Node's. */
function isBuiltIn<T extends object>(value: object, type: string): value is T {
  return Object.prototype.toString.call(value) === `[object ${type}]`;
}

function tagged(tag: string, value: Json = null): Json {
  return value === null ? { [TAG]: tag } : { [TAG]: tag, v: value };
}

/** Assignment would run the `__proto__` setter instead of making a field. */
export function setField(target: object, key: string, value: unknown): void {
  if (key === "__proto__")
    Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
  else (target as Record<string, unknown>)[key] = value;
}

class Encoder {
  readonly #options: EncodeOptions;
  readonly #ancestors = new Set<object>();
  #size = 0;

  constructor(options: EncodeOptions) {
    this.#options = options;
  }

  value(value: unknown): Json {
    this.#count(4);
    switch (typeof value) {
      case "string":
        return this.#text(value);
      case "number":
        if (Object.is(value, -0)) return tagged("number", "-0");
        return Number.isFinite(value) ? value : tagged("number", String(value));
      case "boolean":
        return value;
      case "undefined":
        return tagged("undefined");
      case "bigint":
        return tagged("bigint", value.toString());
      case "object":
        return value === null ? null : this.#nested(value);
      default:
        throw new Unstorable(`it is a ${typeof value}. Pass live objects through the runtime's services.`);
    }
  }

  #count(bytes: number): void {
    this.#size += bytes;
    if (this.#size <= MAX_VALUE_BYTES) return;
    throw new Unstorable(
      `the value passes ${MAX_VALUE_BYTES / 2 ** 20} MiB here. Keep large content with context.store().`,
    );
  }

  #screen(text: string): string {
    this.#count(text.length);
    return this.#options.screen?.(text) ?? text;
  }

  #text(raw: string): Json {
    const text = this.#screen(raw);
    // RFC 8785 and UTF-8 both refuse half a surrogate pair; JSON's escapes can carry one.
    if (!text.isWellFormed()) return tagged("utf16", JSON.stringify(text));
    return this.#options.spill?.part(text) ?? text;
  }

  #bytes(type: string, buffer: ArrayBufferLike, offset = 0, length = buffer.byteLength): Json {
    this.#count(length);
    const { screen } = this.#options;
    const bytes = screen
      ? Buffer.from(screen(Buffer.from(buffer, offset, length).toString("latin1")), "latin1")
      : new Uint8Array(buffer, offset, length);
    return tagged("bytes", [type, this.#options.spill?.part(bytes) ?? toBase64(bytes)]);
  }

  #nested(value: object): Json {
    if (this.#ancestors.has(value)) throw new Unstorable("it contains itself.");
    if (this.#ancestors.size >= MAX_DEPTH) throw new Unstorable(`it is nested more than ${MAX_DEPTH} deep.`);
    this.#ancestors.add(value);
    const encoded = this.#object(value);
    this.#ancestors.delete(value);
    return encoded;
  }

  #at(step: string | number, value: unknown): Json {
    try {
      return this.value(value);
    } catch (thrown) {
      if (thrown instanceof Unstorable) thrown.path.push(step);
      throw thrown;
    }
  }

  #items(items: readonly unknown[]): Json[] {
    const encoded: Json[] = [];
    for (let index = 0; index < items.length; index++) encoded.push(this.#at(index, items[index]));
    return encoded;
  }

  #object(value: object): Json {
    const prototype: object | null = Object.getPrototypeOf(value);
    if (prototype === Object.prototype) return this.#fields(value);
    if (Array.isArray(value)) {
      const keys = Object.keys(value);
      const dense =
        keys.length === value.length && (keys.length === 0 || keys.at(-1) === String(value.length - 1));
      return dense ? this.#items(value) : tagged("array", [value.length, this.#fields(value)]);
    }
    if (prototype === null) return tagged("bare", this.#fields(value));
    if (value instanceof List) {
      return (
        this.#options.spill?.list(value, (items) => this.#items(items)) ??
        tagged("list", this.#items(value.toArray()))
      );
    }
    if (isBuiltIn<Error>(value, "Error") || value instanceof Error) return this.#error(value);
    return this.#builtIn(value, String(prototype.constructor?.name));
  }

  /** Goes by the class's name, so that values from another realm pass and subclasses do not. */
  #builtIn(value: object, type: string): Json {
    if (type === "Object" && Object.getPrototypeOf(Object.getPrototypeOf(value)) === null)
      return this.#fields(value);
    if (type === "Date" && isBuiltIn<Date>(value, type)) return tagged("date", value.toJSON());
    if (type === "Map" && isBuiltIn<Map<unknown, unknown>>(value, type))
      return tagged("map", this.#items([...value]));
    if (type === "Set" && isBuiltIn<Set<unknown>>(value, type)) return tagged("set", this.#items([...value]));
    if (type === "RegExp" && isBuiltIn<RegExp>(value, type))
      return tagged("regexp", [this.#text(value.source), value.flags]);
    if (value instanceof URL) return tagged("url", this.#text(value.href));
    if (isBuiltIn<ArrayBuffer>(value, "ArrayBuffer")) return this.#bytes("ArrayBuffer", value);
    if (ArrayBuffer.isView(value) && type in globalThis)
      return this.#bytes(type, value.buffer, value.byteOffset, value.byteLength);
    const remedy = type === "Promise" ? "Await it first." : "Return its data as a plain object.";
    throw new Unstorable(`it is an instance of ${type}. ${remedy}`);
  }

  #error(error: Error): Json {
    const hidden: Record<string, unknown> = { name: error.name, message: error.message };
    for (const key of ["cause", "errors"])
      if (Object.hasOwn(error, key)) hidden[key] = Reflect.get(error, key);
    return tagged("error", [this.#fields(hidden), this.#fields(error)]);
  }

  #fields(value: object): Json {
    if (
      Object.getOwnPropertySymbols(value).some((key) =>
        Object.prototype.propertyIsEnumerable.call(value, key),
      )
    ) {
      throw new Unstorable("it has a symbol as a key.");
    }
    const keys = Object.keys(value);
    const field = (key: string): Json => this.#at(key, Reflect.get(value, key));
    if (keys.some((key) => !key.isWellFormed()))
      return tagged(
        "entries",
        keys.sort().map((key) => [this.#text(key), field(key)]),
      );
    const encoded: Record<string, Json> = {};
    for (const key of keys) setField(encoded, this.#screen(key), field(key));
    return Object.hasOwn(encoded, TAG) ? tagged("object", encoded) : encoded;
  }
}
