// Makes a checkout runnable: installs dependencies and builds dist/, each only when out of date.
// Everything it prints goes to stderr, so that the command that follows owns stdout.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));

// npm runs this for a package that is linked too, and an installed one has nothing to build.
if (!existsSync(join(root, "src"))) process.exit(0);

function fingerprint(paths) {
  const hash = createHash("sha256");
  for (const path of paths) hash.update(path).update(readFileSync(join(root, path)));
  return hash.digest("hex");
}

async function refresh(stamp, inputs, make) {
  const path = join(root, stamp);
  const wanted = fingerprint(inputs);
  if (existsSync(path) && readFileSync(path, "utf8") === wanted) return;
  await make();
  // It may be a hard link into another checkout.
  rmSync(path, { force: true });
  writeFileSync(path, wanted);
}

function run(command, args, shell = false) {
  const { status } = spawnSync(command, args, { cwd: root, stdio: ["ignore", 2, 2], shell });
  if (status !== 0) process.exit(status ?? 1);
}

await refresh("node_modules/.keelson-installed", ["package-lock.json"], () => {
  if (process.argv.includes("--installed")) return;
  // `npm ci` would begin by deleting all that is there.
  const install = existsSync(join(root, "node_modules")) ? ["install", "--no-save"] : ["ci"];
  const args = [
    ...install,
    "--include=dev",
    "--ignore-scripts",
    "--no-audit",
    "--no-fund",
    "--loglevel=error",
  ];
  console.error("Installing dependencies…");
  run("npm", args, process.platform === "win32");
});

function filesIn(folder, ending) {
  return readdirSync(join(root, folder), { recursive: true })
    .filter((name) => ending.test(name))
    .map((name) => join(folder, name))
    .sort();
}

function failed(error) {
  // esbuild has printed these.
  if (error.errors) process.exit(1);
  throw error;
}

const sources = filesIn("src", /\.ts$/);

const settings = [
  "package.json",
  "scripts/bundle.js",
  "scripts/quick-start.js",
  "tsconfig.json",
  "tsconfig.build.json",
];

await refresh("dist/.built", [...settings, ...sources], async () => {
  console.error("Building…");
  const { bundlePackage, bundleTemporalWorkflow } = await import("./bundle.js");
  rmSync(join(root, "dist"), { recursive: true, force: true });
  await Promise.all([bundlePackage("dist"), bundleTemporalWorkflow("dist/temporal/workflow.js")]).catch(
    failed,
  );
  run(process.execPath, ["node_modules/typescript-7/bin/tsc", "-p", "tsconfig.build.json"]);
});

// Building the library empties dist/, and takes this stamp with it.
const pages = [
  "package-lock.json",
  "scripts/bundle-console.js",
  ...filesIn("console", /\.(tsx?|css|html|svg|json)$/),
];

await refresh("dist/.console-built", pages, async () => {
  const { bundleConsole } = await import("./bundle-console.js");
  await bundleConsole(join(root, "dist/console")).catch(failed);
});
