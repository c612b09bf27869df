// Measures retrieval on the Cranfield collection, and exits 1 if its quality misses a target.
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createRuntime } from "../../dist/index.js";
import { readCranfield } from "./cranfield.ts";
import { measureQuality } from "./quality.ts";
import { measureSpeed } from "./speed.ts";

const [folder, part, chunks = "100000"] = process.argv.slice(2);
if (
  folder === undefined ||
  ![undefined, "lexical", "quality", "speed"].includes(part) ||
  !(Number(chunks) > 0)
) {
  console.error("Usage: npm run bench:retrieval -- FOLDER [lexical | quality | speed [CHUNKS]]");
  console.error("FOLDER holds documents.jsonl and queries.jsonl.");
  process.exit(2);
}
const collection = readCranfield(folder);
const scratch = mkdtempSync(join(tmpdir(), "keelson-bench-"));
const db = join(scratch, "runs.db");
const runtime = await createRuntime({ db });
try {
  if (part !== "speed" && !(await measureQuality(runtime, collection, part !== "lexical")))
    process.exitCode = 1;
  if (part === undefined || part === "speed") {
    await measureSpeed(runtime, collection, Number(chunks));
    console.log(`  the database takes ${Math.round(statSync(db).size / 1e6)} MB`);
  }
} finally {
  await runtime.close();
  rmSync(scratch, { recursive: true });
}
