import { sha256 } from "../../values/digest.ts";

// JSON.parse rounds a number to a double and forgets how it was spelled, and an id that is off by one names
// something else. So numbers are changed in the text, before it is parsed.

const NUMBER = /-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const WHOLE = /^-?\d+$/;
const FIRST_UNSAFE = 2 ** 53;

function closingQuote(text: string, opening: number): number {
  const quote = text.charAt(opening);
  for (let at = text.indexOf(quote, opening + 1); at >= 0; at = text.indexOf(quote, at + 1)) {
    let backslashes = 0;
    while (text[at - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

/** A JSON text or a JSONPath with each of its numbers replaced, and how deep its brackets go. */
function respell(text: string, replace: (number: string) => string): { text: string; depth: number } {
  const pieces: string[] = [];
  let [copied, level, depth] = [0, 0, 0];
  for (let at = 0; at < text.length; at++) {
    const character = text.charAt(at);
    if (character === '"' || character === "'") {
      at = closingQuote(text, at);
    } else if (character === "[" || character === "{") {
      depth = Math.max(depth, ++level);
    } else if (character === "]" || character === "}") {
      level--;
    } else if (character === "-" || (character >= "0" && character <= "9")) {
      NUMBER.lastIndex = at;
      const [number = character] = NUMBER.exec(text) ?? [];
      // In a path, digits may also end a name.
      const replaced = /\w/.test(text.charAt(at - 1)) ? number : replace(number);
      if (replaced !== number) {
        pieces.push(text.slice(copied, at), replaced);
        copied = at + number.length;
      }
      at += number.length - 1;
    }
  }
  return { text: pieces.join("") + text.slice(copied), depth };
}

/** The digits of a number that is too large for a double to tell from its neighbours. */
function unsafeDigits(number: string): string | undefined {
  const size = Math.abs(Number(number));
  if (!(size >= FIRST_UNSAFE)) return undefined;
  if (WHOLE.test(number)) return number.replace("-", "");
  return size === Infinity ? undefined : String(BigInt(size));
}

/** The first whole number in a JSON text that parsing would change. */
export function roundedIn(text: string): string | undefined {
  let found: string | undefined;
  respell(text, (number) => {
    if (WHOLE.test(number) && unsafeDigits(number) && String(Number(number)) !== number) found ??= number;
    return number;
  });
  return found;
}

/** A JSON object or list whose numbers are shown as they were written. */
export class JsonText {
  /** The parsed text. A number that would be spelled differently is a marked string, which `spell` undoes. */
  readonly value: unknown;
  readonly depth: number;
  readonly #text: string;
  readonly #mark: string;

  private constructor(text: string) {
    this.#text = text;
    // No text holds its own digest, so none of its strings can pass for a number.
    this.#mark = sha256(text).slice(0, 20);
    const marked = respell(text, (number) =>
      String(Number(number)) === number ? number : `"${this.#mark}${number}"`,
    );
    this.value = JSON.parse(marked.text);
    this.depth = marked.depth;
  }

  static parse(text: string): JsonText | undefined {
    if (!/^\s*[[{]/.test(text)) return undefined;
    try {
      // Marking could turn what is no JSON, such as a number for a key, into JSON.
      JSON.parse(text);
    } catch {
      return undefined;
    }
    return new JsonText(text);
  }

  isNumber(value: string): boolean {
    return value.startsWith(this.#mark);
  }

  /** `value`, or any part of it, as JSON. */
  spell(value: unknown): string {
    return JSON.stringify(value).replace(new RegExp(`"${this.#mark}([^"]*)"`, "g"), "$1");
  }

  /** The parts of `value` that a JSONPath selects. It throws if that is no path. */
  async select(path: string): Promise<unknown[]> {
    const { exec } = await import("jsonpath-rfc9535");
    const [comparable, expression] = withExactOrder(this.#text, path);
    const found: unknown[] = [];
    exec(JSON.parse(comparable), expression, (_, steps) => {
      found.push(steps.reduce((value, step) => Reflect.get(Object(value), keyOf(step)), this.value));
    });
    return found;
  }
}

/** Filters compare doubles, so in both texts each unsafe number gives way to a double of the same rank. */
function withExactOrder(text: string, path: string): [text: string, path: string] {
  const unsafe = new Set<string>();
  for (const each of [text, path])
    respell(each, (number) => {
      const digits = unsafeDigits(number);
      if (digits) unsafe.add(digits);
      return number;
    });
  if (unsafe.size === 0) return [text, path];
  const ordered = [...unsafe].sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
  const doubles = new Map(ordered.map((digits, rank) => [digits, FIRST_UNSAFE + 2 * rank]));
  const standIn = (number: string): string => {
    const double = doubles.get(unsafeDigits(number) ?? "");
    return double === undefined ? number : `${number.startsWith("-") ? "-" : ""}${double}`;
  };
  return [respell(text, standIn).text, respell(path, standIn).text];
}

/** The steps to a match come escaped, as they would stand between single quotes. */
function keyOf(step: string | number): string | number {
  if (typeof step === "number" || !step.includes("\\")) return step;
  return JSON.parse(`"${step.replace(/\\.|"/g, (pair) => ({ "\\'": "'", '"': '\\"' })[pair] ?? pair)}"`);
}
