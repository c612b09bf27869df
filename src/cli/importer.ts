import { createRequire } from "node:module";
import { dirname, extname, join, relative } from "node:path";
import type { Jiti, TransformOptions } from "jiti";
import { sha256 } from "../values/digest.ts";
import { MANIFEST } from "./manifest.ts";

/** `src` or `dist`. This module is one folder down in either. */
export const LIBRARY = dirname(import.meta.dirname);

/** The file of each `keelson/…` that the package exports. */
function subpaths(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(MANIFEST.exports)
      .filter(([subpath, file]) => subpath !== "." && file.startsWith("./dist/"))
      .map(([subpath, file]) => [`keelson${subpath.slice(1)}`, join(LIBRARY, relative("dist", file))]),
  );
}

/** A project that has not installed zod yet gets this package's, so that a first workflow runs at once. */
function lent(path: string): Record<string, string> {
  try {
    createRequire(path).resolve("zod");
    return {};
  } catch {
    return { zod: dirname(createRequire(import.meta.url).resolve("zod/package.json")) };
  }
}

/**
 * jiti caches by path, and a miss loads Babel, which takes longer than all else in a command. Naming a source by
 * its hash lets every checkout and release of a project share the work. The real path shows in the output only for
 * `import.meta` and in a syntax error.
 */
function compile(compiler: Jiti, options: TransformOptions): string {
  if (/\bimport\s*\.\s*meta\b/.test(options.source)) return compiler.transform(options);
  const filename = `/keelson/${sha256(options.source)}${extname(options.filename ?? "")}`;
  const code = compiler.transform({ ...options, filename });
  return code.includes(filename) ? compiler.transform(options) : code;
}

/** Imports a user's TypeScript or JavaScript. It gets this very copy of the library, wherever it lies. */
export async function importUserFile(path: string): Promise<Record<string, unknown>> {
  // With `import`, Node would first scan all of jiti's CommonJS for the names that it exports.
  const { createJiti }: typeof import("jiti") = createRequire(import.meta.url)("jiti");
  const compiler = createJiti(import.meta.url, { interopDefault: false });
  return createJiti(import.meta.url, {
    virtualModules: { keelson: await import("../index.ts") },
    alias: { ...subpaths(), ...lent(path) },
    interopDefault: false,
    fsCache: false,
    transform: (options) => ({ code: compile(compiler, options) }),
  }).import(path);
}
