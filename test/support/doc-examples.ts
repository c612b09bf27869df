import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { dependencies, devDependencies } from "../../package.json" with { type: "json" };
import { launch, ROOT } from "./processes.ts";
import { scratch } from "./scratch.ts";

const TSC = join(ROOT, "node_modules/typescript-7/bin/tsc");
const COMPILER_OPTIONS = {
  strict: true,
  module: "nodenext",
  target: "es2023",
  types: ["node"],
  skipLibCheck: true,
};

// Each page has a folder of its own to work in. A NUL on both streams marks where its output begins.
const RUNNER = `
for (const [page, count] of JSON.parse(process.argv[2])) {
  for (const stream of [process.stdout, process.stderr]) stream.write("\\0");
  process.chdir(\`\${import.meta.dirname}/\${page}\`);
  for (let number = 1; number <= count; number++) await import(\`./\${page}/\${number}.js\`).catch(console.error);
}`;

/** A user's project, which has installed the built package. */
function projectWith(files) {
  const folder = scratch({
    ...files,
    "run.js": RUNNER,
    "package.json": '{ "type": "module" }',
    "tsconfig.json": JSON.stringify({ compilerOptions: COMPILER_OPTIONS }),
  });
  const installed = (name) => join(folder, "node_modules", name);
  mkdirSync(installed(""));
  symlinkSync(ROOT, installed("keelson"));
  const names = Object.keys({ ...dependencies, ...devDependencies }).map((name) => name.split("/")[0]);
  for (const name of new Set(names)) symlinkSync(join(ROOT, "node_modules", name), installed(name));
  return folder;
}

/**
 * Takes pairs of a page and its examples. One compiler and one process serve them all, since starting either costs
 * far more than an example does. Gives, for each page, the type errors and the output of its examples.
 */
export async function tryExamples(pages) {
  const files = pages.flatMap(([page, examples]) => [
    [`${page}/docs/lease.txt`, "The rent is due monthly."],
    ...examples.map((code, index) => [`${page}/${index + 1}.ts`, code]),
  ]);
  const cwd = projectWith(Object.fromEntries(files));
  const node = (...args) => launch(process.execPath, args, { cwd }).ended;
  const built = await node(join(ROOT, "scripts/ready.js"));
  if (built.code !== 0) throw new Error(built.stderr);

  const compiled = await node(TSC, "--pretty", "false");
  const errors = compiled.stdout.split(/^(?=\S)/m).filter(Boolean);
  const isIn = (page, error) => error.startsWith(`${page}/`);
  const unplaced = errors.filter((error) => !pages.some(([page]) => isIn(page, error)));
  if (compiled.code !== 0 && unplaced.length === errors.length)
    throw new Error(compiled.stdout + compiled.stderr);

  const ran = await node("run.js", JSON.stringify(pages.map(([page, examples]) => [page, examples.length])));
  const [stdout, stderr] = [ran.stdout, ran.stderr].map((text) => text.split("\0").slice(1));
  return new Map(
    pages.map(([page], index) => [
      page,
      {
        typeErrors: [...errors.filter((error) => isIn(page, error)), ...unplaced],
        stdout: stdout[index],
        stderr: stderr[index] ?? "The process ended before this page.",
        // The last page to begin answers for how the process ended.
        code: index === stdout.length - 1 ? ran.code : 0,
      },
    ]),
  );
}
