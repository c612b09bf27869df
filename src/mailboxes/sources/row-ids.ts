import { looseName } from "../../documents/tables/names.ts";
import { readNumber } from "../../documents/tables/numbers.ts";
import { sha256 } from "../../values/digest.ts";

const SLUG_CHARACTERS = 24;

/** 80 bits: ten million rows share one by chance about once in twenty billion files. */
export function shortDigest(content: string | Uint8Array): string {
  return sha256(content).slice(0, 20);
}

/** An id as a spreadsheet would save it again. */
export function plainId(cell: string): string {
  return cell
    .trim()
    .normalize("NFC")
    .replace(/^0+(?=\d+$)/, "");
}

/** A cell without what a spreadsheet changes merely by saving it. */
export function plainCell(cell: string): string {
  const text = plainId(cell).replace(/\s+/g, " ");
  if (/^(true|false)$/i.test(text)) return text.toLowerCase();
  const number = /^[^a-z]*\d$|^[\d.,+-]+e[+-]?\d+$/i.test(text) ? readNumber(text, undefined) : undefined;
  return number && "value" in number ? String(number.value) : text;
}

/** Names a row by what it says in the `naming` columns. It begins with the row's own words, for a person to find it by. */
export function contentId(
  cells: Readonly<Record<string, string>>,
  converted: Readonly<Record<string, unknown>>,
  naming: readonly string[],
): string {
  const said = Object.entries(cells)
    .filter(([name, cell]) => naming.includes(name) && cell.trim() !== "")
    .map(([name, cell]): [string, string] => {
      const value = converted[name];
      return [looseName(name), typeof value === "number" ? String(value) : plainCell(cell)];
    })
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const words = said.map(([, text]) => text.slice(0, SLUG_CHARACTERS)).join(" ");
  const slug = (words.match(/[\p{L}\p{N}]+/gu) ?? ["row"]).join("-").slice(0, SLUG_CHARACTERS);
  return `${slug.replace(/[-\ud800-\udbff]$/, "")}~${shortDigest(JSON.stringify(said))}`;
}
