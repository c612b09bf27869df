import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Installs a benchmark's own package, unless it is there for this Node.js. One that fails shows as skipped. */
export function installPackage(folder: string): void {
  const stamp = join(folder, "node_modules/.installed");
  const lock = createHash("sha256")
    .update(readFileSync(join(folder, "package-lock.json")))
    .digest("hex");
  const wanted = `${lock} ${process.versions.modules}`;
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  console.error(`Installing the packages of ${folder}…`);
  const npm = (...args: string[]): boolean =>
    spawnSync("npm", args, { cwd: folder, stdio: ["ignore", 2, 2] }).status === 0;
  if (
    npm("ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error") &&
    npm("rebuild", "better-sqlite3")
  )
    writeFileSync(stamp, wanted);
}
