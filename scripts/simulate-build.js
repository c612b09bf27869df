// The simulator is no part of the package, so the scripts that play it build it for themselves.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { bundle } from "./bundle.js";
import { plant } from "./mutate-faults.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const ENTRY_POINTS = ["simulation", "journal", "tally"].map((name) => `src/testing/simulator/${name}.ts`);

// From here a build finds the project's dependencies.
const cache = join(root, "node_modules/.cache");
mkdirSync(cache, { recursive: true });
const folder = mkdtempSync(join(cache, "simulator-"));
writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

function planting(fault) {
  const file = join(root, "src", fault.file);
  const contents = plant(fault, readFileSync(file, "utf8"));
  const load = ({ path }) => (path === file ? { contents, loader: "ts" } : undefined);
  return { name: "fault", setup: (build) => build.onLoad({ filter: /\.ts$/ }, load) };
}

/** Builds the simulator, with the fault in it if there is one. Gives the URL of the folder that has its modules. */
export async function buildSimulator(fault) {
  const outdir = mkdtempSync(join(folder, "build-"));
  await bundle(ENTRY_POINTS, outdir, fault ? [planting(fault)] : []);
  return `${pathToFileURL(outdir)}/testing/simulator`;
}
