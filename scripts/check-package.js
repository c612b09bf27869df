// Installs the package outside the checkout, as a user would, and tries it there: npm run check:package -- [pack | git]
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { EXPORTED } from "./bundle.js";

const root = join(import.meta.dirname, "..");
const scratch = mkdtempSync(join(tmpdir(), "keelson-package-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

// What npm tells a script would make the commands below act on this project.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|config_(local_)?prefix)/.test(name),
  ),
);
env.PATH = env.PATH.split(":")
  .filter((folder) => !folder.startsWith(root))
  .join(":");

function run(cwd, command, { codes = [0], input } = {}) {
  console.error(`${cwd.slice(scratch.length + 1) || "."}: ${command}`);
  const { status, stdout, stderr } = spawnSync(command, { cwd, env, input, shell: true, encoding: "utf8" });
  assert(codes.includes(status), `It exited ${status}:\n${stdout}\n${stderr}`);
  return stdout;
}

const PROGRAM = `async function main({ createRuntime, workflow }) {
  const sum = workflow("sum").step("a", ({ input }) => input + 1).step("b", ({ a }) => a + 1).done(({ b }) => b);
  const runtime = await createRuntime({ db: "runs.db", workflows: [sum] });
  console.log((await runtime.run(sum, 1, { key: "one" })).output, (await runtime.list()).length);
  await runtime.close();
}`;

/** One key names one run, whichever way the library was loaded. */
async function tryLoading(cwd) {
  const subpaths = Object.keys(EXPORTED).map((name) => `require("${name}");`);
  writeFileSync(join(cwd, "required.cjs"), `${subpaths.join("\n")}\n${PROGRAM}\nmain(require("keelson"));`);
  assert.equal(run(cwd, "node required.cjs"), "3 1\n");
  writeFileSync(join(cwd, "imported.mjs"), `import * as keelson from "keelson";\n${PROGRAM}\nmain(keelson);`);
  for (const [format, outfile] of [
    ["esm", "bundle.mjs"],
    ["cjs", "bundle.cjs"],
  ]) {
    const external = ["@photostructure/sqlite", "sqlite-vec"];
    await build({
      absWorkingDir: cwd,
      entryPoints: ["imported.mjs"],
      outfile,
      format,
      external,
      bundle: true,
      minify: true,
      platform: "node",
      logLevel: "error",
    });
    assert.equal(run(cwd, `node ${outfile}`), "3 1\n");
  }
}

async function tryInstalling(name, source) {
  const cwd = join(scratch, name);
  mkdirSync(cwd);
  run(cwd, `npm init --yes && npm install --no-audit --no-fund ${JSON.stringify(source)}`);
  const compiled = readdirSync(join(cwd, "node_modules"), { recursive: true }).filter((path) =>
    /(\.o|config\.gypi)$/.test(path),
  );
  assert.deepEqual(compiled, []);
  assert(existsSync(join(cwd, "node_modules/keelson/dist/console/index.html")));
  run(cwd, "npx keelson init && npm install --no-audit --no-fund && npm test");
  run(cwd, "npm start", { input: "y\n" });
  run(cwd, `node ${JSON.stringify(join(root, "node_modules/typescript-7/bin/tsc"))}`);
  await tryLoading(cwd);
  return cwd;
}

const [only] = process.argv.slice(2);
if (only !== "git") {
  const tarball = join(
    scratch,
    run(root, `npm pack --silent --pack-destination ${JSON.stringify(scratch)}`)
      .trim()
      .split("\n")
      .at(-1),
  );
  run(
    root,
    `npx publint --strict ${JSON.stringify(tarball)} && npx attw --profile esm-only ${JSON.stringify(tarball)}`,
  );
  const cwd = await tryInstalling("packed", tarball);
  for (const example of readdirSync(join(root, "examples")).filter((name) =>
    existsSync(join(root, "examples", name, "workflow.test.ts")),
  )) {
    run(cwd, `npx keelson init ${example} --dir ${example}`);
    run(join(cwd, example), "npm test && npm run check");
    run(join(cwd, example), "npm start", { codes: [0, 3], input: "" });
  }
}
if (only !== "pack") await tryInstalling("cloned", `git+${pathToFileURL(root)}`);
console.error(`The package works on Node.js ${process.versions.node}.`);
