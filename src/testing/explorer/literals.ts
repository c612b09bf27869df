import RandExp from "randexp";
import type { Program } from "../../graph/program.ts";
import { momentsOf } from "../../verify/invariants.ts";
import type { ExploreOptions } from "./options.ts";
import { plumbingOf } from "./plumbing.ts";

/** The numbers and texts that code compares things with, and so those most likely to send it another way. */
export interface Literals {
  numbers: number[];
  texts: string[];
}

const MAX_OF_A_KIND = 24;
const NUMBER = String.raw`-?\b\d[\d_]*(?:\.\d+)?(?:e\d+)?\b`;
const LITERAL = String.raw`(?:"([^"\\\n]*)"|'([^'\\\n]*)'|(${NUMBER}(?:\s*\*\s*${NUMBER})*))`;
const COMPARED = [
  String.raw`(?:[=!]==?|(?<!=)[<>]=?|\bcase|\b(?:includes|startsWith|endsWith|has|indexOf)\()\s*${LITERAL}`,
  String.raw`${LITERAL}\s*(?:[=!]==?|[<>]=?)`,
].map((pattern) => new RegExp(pattern, "g"));
const PATTERN = String.raw`/((?:[^/\\\n*]|\\.)(?:[^/\\\n]|\\.){0,200})/[a-z]*`;
const TESTED = new RegExp(String.raw`${PATTERN}\.(?:test|exec)\(|\.match\(${PATTERN}`, "g");
const SEARCHED = /\[([^[\]]{1,2000})\]\s*\)?\s*\.(?:includes|has|some)\(/g;
/** A constant whose value is a literal, a pattern, or a list, set or object that holds no code. */
const CONSTANT = new RegExp(
  String.raw`\bconst\s+(\w+)(?:\s*:[^=\n]{1,80})?\s*=\s*(?:${PATTERN}|(?:new Set\(|Object\.freeze\()?([[{][^()=;]{1,2000}[\]}]|${LITERAL}))`,
  "g",
);
/** Real steps get these as input, so nothing that could be a path, a URL or a command is taken. */
const HARMLESS = /^[\p{L}\p{N}_@ -][\p{L}\p{N}_@ .-]{0,39}$/u;

/** The shortest text that a pattern matches, for each of its first few alternatives. */
export function matchesOf(pattern: string): string[] {
  try {
    const maker = new RandExp(pattern);
    const made = [0, 1, 2, 3].map((choice) => {
      maker.max = 1;
      maker.randInt = (least, most) => Math.min(least + choice, most);
      return maker.gen();
    });
    return [...new Set(made)];
  } catch {
    // What looked like a pattern may have been two divisions.
    return [];
  }
}

function matched(source: string, pattern: RegExp): (number | string)[] {
  return Array.from(source.matchAll(pattern), ([, double, single, product]) =>
    product === undefined
      ? (double ?? single ?? "")
      : product.split("*").reduce((total, factor) => total * Number(factor.replaceAll("_", "")), 1),
  );
}

function allIn(text: string): (number | string)[] {
  return matched(text, new RegExp(LITERAL, "g"));
}

function harmless(found: (number | string)[]): (number | string)[] {
  return found.filter((each) => typeof each === "number" || HARMLESS.test(each));
}

/** The literals that some source code compares things with. */
export function comparedIn(source: string): (number | string)[] {
  return harmless([
    ...COMPARED.flatMap((pattern) => matched(source, pattern)),
    ...Array.from(source.matchAll(SEARCHED), ([, list = ""]) => allIn(list)).flat(),
    ...Array.from(source.matchAll(TESTED), ([, tested, searched]) =>
      matchesOf(tested ?? searched ?? ""),
    ).flat(),
  ]);
}

/** The literals in those constants of some source code whose names are wanted. */
export function constantsIn(source: string, isWanted: (name: string) => boolean): (number | string)[] {
  const wanted = [...source.matchAll(CONSTANT)].filter(([, name = ""]) => isWanted(name));
  return harmless(
    wanted.flatMap(([, , pattern, value = ""]) =>
      pattern === undefined ? allIn(value) : matchesOf(pattern),
    ),
  );
}

/** The text of the user's functions, routers first. */
export function sourceOf({ plan, code }: Program, { invariants = {} }: ExploreOptions): string {
  const plumbing = plumbingOf(plan);
  const own = code.filter((_, flow) => !plumbing.has(flow)).flat();
  const [choose, ...others] = (["choose", "until", "check", "run", "input", "inline"] as const).map((part) =>
    own.map((node) => node[part]),
  );
  const conditions = [
    ...momentsOf(invariants).map(({ where }) => where),
    ...Object.values(invariants).map((each) => Object(each).holds),
  ];
  return [choose, conditions, ...others].flat().filter(Boolean).join("\n");
}

/** Those that were given come first, since there is room for only so many. */
export function literalsOf(program: Program, options: ExploreOptions): Literals {
  const all = [...new Set([...(options.values ?? []), ...comparedIn(sourceOf(program, options))])];
  return {
    numbers: all.filter((each) => typeof each === "number").slice(0, MAX_OF_A_KIND),
    texts: all.filter((each) => typeof each === "string").slice(0, MAX_OF_A_KIND),
  };
}
