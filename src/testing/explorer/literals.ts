import type { Program } from "../../graph/program.ts";
import { plumbingOf } from "./plumbing.ts";

/** The numbers and texts that code compares things with, and so those most likely to send it another way. */
export interface Literals {
  numbers: number[];
  texts: string[];
}

const MAX_OF_A_KIND = 16;
const LITERAL = String.raw`(?:"([^"\\\n]*)"|'([^'\\\n]*)'|(-?\b\d[\d_]*(?:\.\d+)?(?:e\d+)?)\b)`;
const PATTERNS = [
  String.raw`(?:[=!]==?|(?<!=)[<>]=?|\bcase|\b(?:includes|startsWith|endsWith|has|indexOf)\()\s*${LITERAL}`,
  String.raw`${LITERAL}\s*(?:[=!]==?|[<>]=?)`,
  String.raw`\bconst\s+\w+\s*=\s*${LITERAL}`,
].map((pattern) => new RegExp(pattern, "g"));
/** A list that is searched, and a pattern of plain words. */
const GROUPS =
  /\[((?:\s*["'][^"'\n]*["']\s*,?)+)\]\s*\)?\s*(?:\.includes|\.has|;)|\/\^?\(?([\w |-]+)\)?\$?\/\w*\.test/g;
/** Real steps get these as input, so nothing that could be a path, a URL or a command is taken. */
const HARMLESS = /^[\p{L}\p{N}_@ -][\p{L}\p{N}_@ .-]{0,39}$/u;

/** The literals in the comparisons and constants of some source code. */
export function literalsIn(source: string): (number | string)[] {
  const found = PATTERNS.flatMap((pattern) =>
    Array.from(source.matchAll(pattern), ([, double, single, number]) =>
      number === undefined ? (double ?? single ?? "") : Number(number.replaceAll("_", "")),
    ),
  );
  for (const [, list, words = ""] of source.matchAll(GROUPS))
    found.push(...(list === undefined ? words.split("|") : list.split(/\s*["']\s*,?\s*/)));
  return found.filter((each) => typeof each === "number" || HARMLESS.test(each));
}

/** Routers come first, since there is room for only so many. */
export function literalsOf({ plan, code }: Program, given: readonly (number | string)[]): Literals {
  const plumbing = plumbingOf(plan);
  const own = code.filter((_, flow) => !plumbing.has(flow)).flat();
  const sources = (["choose", "until", "check", "run", "input", "inline"] as const).flatMap((part) =>
    own.map((node) => String(node[part] ?? "")),
  );
  const all = [...new Set([...literalsIn(sources.join("\n")).slice(0, MAX_OF_A_KIND), ...given])];
  return {
    numbers: all.filter((each) => typeof each === "number").slice(0, 2 * MAX_OF_A_KIND),
    texts: all.filter((each) => typeof each === "string").slice(0, 2 * MAX_OF_A_KIND),
  };
}
