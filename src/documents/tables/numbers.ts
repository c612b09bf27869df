import type { Table } from "./table.ts";

export type DecimalMark = "." | ",";

/** A value that was read from text, or why none can be. */
export type Converted<Value = unknown> = { readonly value: Value } | { readonly problem: string };

const FORMS: Readonly<Record<DecimalMark, RegExp>> = {
  ".": /^([+-]?)(\d*|[1-9]\d{0,2}(?:[, ]\d{3})+)(?:\.(\d+)|\.$)?(e[+-]?\d+)?$/i,
  ",": /^([+-]?)(\d*|[1-9]\d{0,2}(?:[. ]\d{3})+)(?:,(\d+)|,$)?(e[+-]?\d+)?$/i,
};

/** The number in JavaScript's own spelling, if the text is one with this decimal mark. */
function spelled(text: string, mark: DecimalMark): string | undefined {
  const plain = text
    .trim()
    .replace(/[\uff0b-\uff19]/g, (wide) => wide.normalize("NFKC"))
    .replace("\u2212", "-")
    // Accountants write a negative number in brackets, and some banks put its sign last.
    .replace(/^\((\d[^()]*)\)$|^(\d[^-]*)-$/, "-$1$2")
    .replace(/[\u00a0\u202f\u2009'\u2019]/g, " ");
  const [, sign, whole = "", fraction, exponent = ""] = FORMS[mark].exec(plain) ?? [];
  if (!whole && !fraction) return undefined;
  return `${sign}${whole.replace(/\D/g, "")}${fraction ? `.${fraction}` : ""}${exponent}`;
}

/** Reads a number as people write one. Without a decimal mark, it takes only what has one reading. */
export function readNumber(text: string, decimal: DecimalMark | undefined): Converted<number> {
  const marks: DecimalMark[] = decimal ? [decimal] : [".", ","];
  const [reading, other = reading] = marks.flatMap((mark) => spelled(text, mark) ?? []);
  if (reading === undefined) {
    const misspelled = decimal && spelled(text, decimal === "." ? "," : ".");
    return { problem: `is not a number${misspelled ? ` with the decimal mark "${decimal}"` : ""}` };
  }
  const value = Number(reading);
  if (value !== Number(other))
    return { problem: `could be ${value} or ${Number(other)}; say whether the decimal mark is "." or ","` };
  if (/^[+-]?0\d/.test(reading)) return { problem: "would lose its leading zeros as a number" };
  if (!Number.isFinite(value) || (/^[+-]?\d+$/.test(reading) && BigInt(reading) !== BigInt(value)))
    return { problem: "cannot be held exactly as a number" };
  return { value };
}

/** The decimal mark that a column's own numbers prove, if they prove one. */
export function decimalMarkOf({ rows, delimiter }: Table, column: string): DecimalMark | undefined {
  const proven = new Set<DecimalMark>();
  let commas = false;
  for (const { fields } of rows) {
    const text = String(fields[column]);
    const [point, comma] = [spelled(text, "."), spelled(text, ",")];
    if ((point === undefined) !== (comma === undefined)) proven.add(point === undefined ? "," : ".");
    commas ||= comma !== undefined && text.includes(",");
  }
  if (proven.size > 0) return proven.size === 1 ? [...proven][0] : undefined;
  // Where the decimal mark is a comma, programs divide cells with something else.
  return delimiter === "," && !commas ? "." : undefined;
}
