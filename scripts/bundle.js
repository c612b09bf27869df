// Turns the TypeScript in src/ into JavaScript. Types are checked by `npm run typecheck`, not here.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { quickStart } from "./quick-start.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const { exports } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));

/** The source file of each module that package.json exports, by the name that a user imports. */
export const EXPORTED = Object.fromEntries(
  Object.entries(exports).flatMap(([subpath, target]) => {
    const [, file] = /^\.\/dist\/(.+)\.js$/.exec(target.default ?? target) ?? [];
    return file ? [[`keelson${subpath.slice(1)}`, `src/${file}.ts`]] : [];
  }),
);

/** Sources that are loaded by their path in dist, though they are not exported. */
const PRIVATE = ["src/cli/main.ts", "src/process/index.ts"];

/**
 * Writes each entry point to its own path under `outdir`, and what they share or load lazily to `chunks/`, so that
 * every module exists once. Nothing is minified, since users read these files in stack traces.
 */
export function bundle(entryPoints, outdir, plugins = [], more = {}) {
  return build({
    absWorkingDir: root,
    entryPoints,
    outbase: "src",
    outdir,
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    packages: "external",
    format: "esm",
    platform: "node",
    target: "node20.19",
    plugins,
    ...more,
  });
}

/** The client stands alone, so that a browser can load it. */
export async function bundlePackage(outdir) {
  const { "keelson/client": client, ...others } = EXPORTED;
  const entryPoints = [...Object.values(others), ...PRIVATE];
  const { metafile } = await bundle(entryPoints, outdir, [], { write: false, metafile: true });
  await Promise.all([
    bundle(entryPoints, outdir, [quickStart(root, metafile.inputs)]),
    bundle([client], outdir),
  ]);
}

/** Writes the code that runs in Temporal's sandbox as one file, for the installed SDK to put its own code round. */
export async function bundleTemporalWorkflow(outfile) {
  await build({
    absWorkingDir: root,
    entryPoints: ["src/temporal/workflow/index.ts"],
    outfile,
    bundle: true,
    packages: "external",
    format: "esm",
    target: "node20.19",
  });
}
