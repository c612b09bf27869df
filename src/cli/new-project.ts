import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { KeelsonError, messageOf } from "../core/error.ts";
import { MANIFEST, PACKAGE } from "./manifest.ts";

export interface Project {
  /** Contents by path. */
  files: Record<string, string | Buffer>;
  scripts: Record<string, string>;
}

type Names = Record<string, string>;
type Manifest = { type?: string; scripts?: Names; dependencies?: Names; devDependencies?: Names };

/** What every new project can do. */
export const SCRIPTS: Names = {
  start: "keelson run workflow.ts --input @sample.json --ask",
  test: "jiti workflow.test.ts",
  check: "keelson check workflow.ts",
};

const TSCONFIG = {
  compilerOptions: {
    target: "es2023",
    module: "nodenext",
    types: ["node"],
    strict: true,
    allowImportingTsExtensions: true,
    skipLibCheck: true,
    noEmit: true,
  },
};
const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

/** Files of this package, or whole folders of it, by their paths under `folder`. */
export function shipped(folder: string, paths: readonly string[] = ["."]): Project["files"] {
  const entries = (path: string): [string, Buffer][] => {
    const full = join(PACKAGE, folder, path);
    if (!statSync(full).isDirectory()) return [[path, readFileSync(full)]];
    return readdirSync(full).flatMap((name) =>
      /^(\.|out$|node_modules$)/.test(name) ? [] : entries(join(path, name)),
    );
  };
  return Object.fromEntries(paths.flatMap(entries));
}

function manifestIn(folder: string): Manifest | undefined {
  const path = join(folder, "package.json");
  try {
    return existsSync(path) ? JSON.parse(readFileSync(path, "utf8").replace(/^\uFEFF/, "")) : undefined;
  } catch (error) {
    throw new KeelsonError("invalid_input", `Cannot read ${path}: ${messageOf(error)}`);
  }
}

/** Where a new project gets this very Keelson: wherever the project that installed it did, or else its folder. */
function sourceFor(folder: string): string {
  const installer = dirname(dirname(PACKAGE));
  const theirs = basename(dirname(PACKAGE)) === "node_modules" ? manifestIn(installer) : undefined;
  const spec = theirs?.dependencies?.keelson ?? theirs?.devDependencies?.keelson ?? `file:${PACKAGE}`;
  return spec.startsWith("file:") ? `file:${relative(folder, resolve(installer, spec.slice(5)))}` : spec;
}

/** What is there already stands, apart from the test script that `npm init` writes. */
function manifestFor(folder: string, scripts: Names): Manifest {
  const present = manifestIn(folder);
  const lacking = (wanted: Names): Names =>
    Object.fromEntries(
      Object.entries(wanted).filter(
        ([name]) => !(name in { ...present?.dependencies, ...present?.devDependencies }),
      ),
    );
  const theirs = Object.entries(present?.scripts ?? {}).filter(
    ([, script]) => !script.includes("no test specified"),
  );
  const { zod = "", jiti = "" } = MANIFEST.dependencies;
  return {
    ...(present ?? { private: true }),
    // A project that has code of its own keeps its kind of modules.
    type: present && theirs.length > 0 ? present.type : "module",
    scripts: { ...scripts, ...Object.fromEntries(theirs) },
    dependencies: { ...present?.dependencies, ...lacking({ keelson: sourceFor(folder), zod }) },
    devDependencies: { ...present?.devDependencies, ...lacking({ "@types/node": "^20", jiti }) },
  };
}

/** Writes a project into a folder, and gives the paths of its files. If one of them is there already, it writes none. */
export function writeProject(given: string, { files, scripts }: Project): string[] {
  const folder = resolve(given);
  const refuse = (problem: string): never => {
    throw new KeelsonError("invalid_option", `Cannot write a project in ${given}: ${problem}`);
  };
  if (existsSync(folder) && !statSync(folder).isDirectory()) refuse("it is a file.");
  const isThere = (path: string): boolean => existsSync(join(folder, path));
  const { "README.md": readme, ...needed } = files;
  const taken = Object.keys(needed).filter(isThere);
  if (taken.length > 0) refuse(`it already has ${taken.slice(0, 5).join(", ")}. Nothing was written.`);
  const usual = {
    "README.md": readme,
    "tsconfig.json": json(TSCONFIG),
    ".gitignore": "node_modules/\n.keelson/\nout/\n",
  };
  const all = [
    ...Object.entries(needed),
    ...Object.entries(usual).filter(([path, content]) => content !== undefined && !isThere(path)),
    ["package.json", json(manifestFor(folder, scripts))],
  ] as [string, string | Buffer][];
  try {
    for (const [path, content] of all) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), content);
    }
  } catch (error) {
    refuse(messageOf(error));
  }
  return all.map(([path]) => path).sort();
}

export function nextSteps(folder: string, files: readonly string[]): string {
  const there = resolve(folder) === resolve(".") ? "Next" : `Next, in ${folder}`;
  return `Wrote ${files.length} files. ${there}:\n  npm install\n  npm start\n  npm test`;
}
