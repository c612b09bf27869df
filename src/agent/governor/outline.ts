import type { JsonText } from "./json-text.ts";
import { shorten } from "./text.ts";

/** How much of a value to keep: items of a list, keys of an object, bytes of a text, and levels. */
type Detail = [items: number, keys: number, bytes: number, depth: number];

const DETAILS: Detail[] = [
  [50, 100, 2000, 12],
  [20, 60, 400, 8],
  [8, 40, 200, 6],
  [3, 30, 120, 5],
  [2, 20, 80, 4],
  [1, 15, 60, 3],
  [1, 10, 50, 2],
  [1, 5, 40, 1],
];

function prune(json: JsonText, value: unknown, detail: Detail, level: number): unknown {
  const [items, keys, bytes, depth] = detail;
  if (typeof value === "string") return json.isNumber(value) ? value : shorten(value, bytes);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const kept =
      level < depth ? value.slice(0, items).map((item) => prune(json, item, detail, level + 1)) : [];
    return kept.length < value.length ? [...kept, `… ${value.length - kept.length} more items`] : kept;
  }
  const names = Object.keys(value);
  const kept =
    level < depth
      ? names
          .slice(0, keys)
          .map((name) => [shorten(name, 100), prune(json, Reflect.get(value, name), detail, level + 1)])
      : [];
  return Object.fromEntries(
    kept.length < names.length ? [...kept, ["…", `${names.length - kept.length} more keys`]] : kept,
  );
}

/** JSON with its structure kept, and its lists and texts cut until it fits. Each cut says how much it took. */
export function outline(json: JsonText, value: unknown, room: number): string {
  let text = "";
  for (const detail of DETAILS) {
    text = json.spell(prune(json, value, detail, 0));
    if (Buffer.byteLength(text) <= room) return text;
  }
  return shorten(text, room);
}
