// Measures the example applications on public data, and exits 1 if one misses a target.
// Usage: npm run bench:examples -- DATA_FOLDER [triage|noc|diligence|lending]
// Each example's README says which files it needs there.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const NAMES = ["triage", "noc", "diligence", "lending"];
const [data, only] = process.argv.slice(2);
if (!data || (only && !NAMES.includes(only))) {
  console.error(`Usage: npm run bench:examples -- DATA_FOLDER [${NAMES.join("|")}]`);
  process.exit(2);
}

for (const name of only ? [only] : NAMES) {
  console.log(`\n${name}`);
  const scratch = mkdtempSync(join(tmpdir(), "keelson-bench-"));
  try {
    const { measure } = await import(`./${name}.ts`);
    await measure(resolve(process.env.INIT_CWD ?? ".", data), scratch);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
