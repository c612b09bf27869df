import { inspect } from "node:util";
import { typeOf } from "../documents/tables/cell-types.ts";
import { readCell, shownCell } from "../documents/tables/convert.ts";
import { readNumber } from "../documents/tables/numbers.ts";
import { Settings } from "../graph/settings.ts";
import { digestOf } from "../values/digest.ts";
import type { Sample, ScoreFunction } from "./score.ts";

export interface MatchOptions<Output> {
  /** Picks the part of the output to score. */
  of?: (output: Output) => unknown;
}

export interface TextOptions<Output> extends MatchOptions<Output> {
  ignoreCase?: boolean;
}

type Check<Output> = ScoreFunction<boolean, unknown, Output>;

function shown(value: unknown): string {
  return inspect(value, { depth: 3, maxStringLength: 200, maxArrayLength: 10, breakLength: Infinity });
}

/** Text without what depends on the program that saved it. */
function plain(text: string, ignoreCase = false): string {
  const tidied = text.trim().replace(/\r\n?/g, "\n").normalize("NFC");
  return ignoreCase ? tidied.toLowerCase() : tidied;
}

/** The expected value. A CSV cell has no type of its own, so it is read as the one that it is compared with. */
function expectedAs(type: string, { expected, cell }: Sample): unknown {
  if (expected === undefined) throw new Error("The case has no expected value.");
  if (!cell || typeof expected !== "string") return expected;
  const read = readCell(expected, new Set([type]), cell.decimal);
  if ("value" in read) return read.value;
  if (type !== "number" || !/\d/.test(expected)) return expected;
  throw new Error(`The expected value ${shownCell(expected)} ${read.problem}.`);
}

function same(actual: unknown, expected: unknown, ignoreCase?: boolean): boolean {
  if (typeof actual === "string" && typeof expected === "string")
    return plain(actual, ignoreCase) === plain(expected, ignoreCase);
  return actual === expected || digestOf(actual) === digestOf(expected);
}

/** Passes an output that is deeply equal to the expected value. Space round a text does not count. */
export function equals<Output = unknown>({ of, ignoreCase }: TextOptions<Output> = {}): Check<Output> {
  return (sample) => {
    const actual = of ? of(sample.output) : sample.output;
    const expected = expectedAs(typeOf(actual), sample);
    return (
      same(actual, expected, ignoreCase) || {
        score: false,
        reason: `expected ${shown(expected)}, got ${shown(actual)}`,
      }
    );
  };
}

/** Passes a text or a list that holds the expected value or, if that is a list, each of its items. */
export function contains<Output = unknown>({ of, ignoreCase }: TextOptions<Output> = {}): Check<Output> {
  return (sample) => {
    const actual = of ? of(sample.output) : sample.output;
    if (typeof actual !== "string" && !Array.isArray(actual))
      throw new Error(
        `The output is neither text nor a list: ${shown(actual)}. Pick a part of it with { of }.`,
      );
    const parts: unknown[] = [expectedAs("array", sample)].flat();
    if (parts.length === 0 || parts.some((part) => plain(String(part)) === ""))
      throw new Error("The expected value is empty, and any output contains that.");
    const holds = (part: unknown): boolean =>
      typeof actual === "string"
        ? plain(actual, ignoreCase).includes(plain(String(part), ignoreCase))
        : actual.some((item) =>
            same(item, expectedAs(typeOf(item), { ...sample, expected: part }), ignoreCase),
          );
    const missing = parts.filter((part) => !holds(part));
    return (
      missing.length === 0 || {
        score: false,
        reason: `${missing.map(shown).join(", ")} is not in ${shown(actual)}`,
      }
    );
  };
}

/** Passes a number, or a text that is one, at most `tolerance` away from the expected number. */
export function near<Output = unknown>(tolerance: number, { of }: MatchOptions<Output> = {}): Check<Output> {
  if (!(Number.isFinite(tolerance) && tolerance >= 0))
    new Settings("near", "invalid_option").refuse("the tolerance must be a number, zero or more.");
  return (sample) => {
    const given = of ? of(sample.output) : sample.output;
    const read = typeof given === "string" ? readNumber(given, ".") : { value: given };
    const actual = "value" in read ? read.value : undefined;
    const expected = expectedAs("number", { ...sample, cell: sample.cell ?? { decimal: "." } });
    if (typeof expected !== "number")
      throw new Error(`The expected value ${shown(expected)} is not a number.`);
    // In binary, 1.1 is a little more than 0.1 away from 1.
    const slack = 2 * Number.EPSILON * Math.max(Math.abs(expected), tolerance);
    const passed =
      typeof actual === "number" && Math.abs(actual - expected) <= tolerance + (tolerance && slack);
    return passed || { score: false, reason: `expected ${expected} ± ${tolerance}, got ${shown(given)}` };
  };
}
