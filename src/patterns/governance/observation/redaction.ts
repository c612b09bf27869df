import type { Settings } from "../../../index.ts";

/** What a report must not show. The journal itself keeps everything. */
export interface Redaction {
  /** Fields to hide at any depth. Case, "_", "-" and spaces are ignored, so `apiKey` hides `API_KEY`. */
  fields?: readonly string[];
  /** What to hide within any text or number. */
  text?: readonly RegExp[];
}

export interface Redactor {
  text(text: string): string;
  /** A bounded copy as plain data. */
  value(value: unknown): unknown;
}

const HIDDEN = "[redacted]";
const MAX = { characters: 2000, parts: 200 };

function plain(field: string): string {
  return field.toLowerCase().replace(/[\s_-]/g, "");
}

function partsOf(value: object): Iterable<[unknown, unknown]> {
  if (value instanceof Map) return value;
  const own = Object.entries(value);
  return value instanceof Error ? [["name", value.name], ["message", value.message], ...own] : own;
}

export function redactor(settings: Settings, redaction: Redaction = {}): Redactor {
  settings.only(redaction, ["fields", "text"], "the parts of redact");
  const { fields = [], text: given = [] } = redaction;
  if (!Array.isArray(fields) || !fields.every((field) => typeof field === "string"))
    settings.refuse("redact.fields must be a list of names.");
  if (!Array.isArray(given) || !given.every((pattern) => pattern instanceof RegExp))
    settings.refuse("redact.text must be a list of regular expressions.");
  const hidden = new Set(fields.map(plain));
  const patterns = given.map(({ source, flags }) => new RegExp(source, `${flags.replace(/[gy]/g, "")}g`));

  const text = (whole: string): string => {
    // Cutting first could leave half of what a pattern would have matched.
    const clean = patterns.reduce((rest, pattern) => rest.replace(pattern, HIDDEN), whole);
    return clean.length > MAX.characters ? `${clean.slice(0, MAX.characters)}…` : clean;
  };
  const copy = (value: unknown, room: { parts: number }): unknown => {
    if (typeof value === "number") return text(String(value)) === String(value) ? value : HIDDEN;
    if (value === null || value === undefined || typeof value === "boolean") return value;
    if (value instanceof Date) return text(value.toJSON() ?? "");
    if (typeof value !== "object" || value instanceof URL || value instanceof RegExp)
      return text(String(value));
    if (ArrayBuffer.isView(value)) return `[${value.byteLength} bytes]`;
    if (Symbol.iterator in value && !(value instanceof Map)) {
      const items: unknown[] = [];
      for (const item of value as Iterable<unknown>) {
        if (room.parts-- <= 0) return [...items, "…"];
        items.push(copy(item, room));
      }
      return items;
    }
    const entries: [string, unknown][] = [];
    for (const [key, part] of partsOf(value)) {
      if (room.parts-- <= 0) return Object.fromEntries([...entries, ["…", "…"]]);
      entries.push([text(String(key)), hidden.has(plain(String(key))) ? HIDDEN : copy(part, room)]);
    }
    return Object.fromEntries(entries);
  };
  return { text, value: (value) => copy(value, { parts: MAX.parts }) };
}
