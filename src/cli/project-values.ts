import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { comparedIn, constantsIn } from "../testing/explorer/literals.ts";

const MAX_FILES = 200;
const IMPORTED = /\b(?:from|import|require)\s*\(?["'](\.\.?\/[^"']+)["']/g;

function fileAt(path: string): string | undefined {
  const endings = ["", ".ts", ".js", "/index.ts", "/index.js"];
  const candidates = [...endings.map((ending) => path + ending), path.replace(/\.(m?)js$/, ".$1ts")];
  return candidates.find(
    (file) => /\.[cm]?[jt]s$/.test(file) && statSync(file, { throwIfNoEntry: false })?.isFile(),
  );
}

/**
 * The values that a workflow's code may compare with and that its functions' own text does not show: the comparisons
 * in its file, and the constants that the file or those functions name, in any file that it imports by a relative path.
 */
export function projectValues(file: string, functions: string): (number | string)[] {
  const sources = new Map([[file, readFileSync(file, "utf8")]]);
  for (const [path, source] of sources) {
    for (const [, specifier = ""] of source.matchAll(IMPORTED)) {
      const found = fileAt(resolve(dirname(path), specifier));
      if (found && !sources.has(found) && sources.size < MAX_FILES)
        sources.set(found, readFileSync(found, "utf8"));
    }
  }
  const own = sources.get(file) ?? "";
  const named = new Set(`${own}\n${functions}`.match(/\w+/g));
  return [
    ...[...sources.values()].flatMap((source) => constantsIn(source, (name) => named.has(name))),
    ...comparedIn(own),
  ];
}
