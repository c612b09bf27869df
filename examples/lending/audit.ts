// Usage: jiti audit.ts RUN FILE [DB]
import { existsSync } from "node:fs";
import { createRuntime } from "keelson";
import { writeWhole } from "keelson/documents";
import { auditOf } from "./audit-record.ts";

const [run, file, db = ".keelson/keelson.db"] = process.argv.slice(2);
if (!run || !file || !(db.includes("://") || existsSync(db))) {
  console.error(`Usage: jiti audit.ts RUN FILE [DB]${file ? `\nThere is no database at ${db}.` : ""}`);
  process.exit(2);
}
const runtime = await createRuntime({ db, adopt: false });
try {
  const audit = await auditOf(runtime, run);
  await writeWhole(file, `${JSON.stringify(audit, undefined, 1)}\n`);
  console.log(`Wrote ${file}. Keep this seal apart from the database: ${audit.seal}`);
  for (const { rule, message } of audit.alerts) console.error(`${rule}: ${message}`);
  process.exitCode = audit.alerts.length > 0 ? 1 : 0;
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
} finally {
  await runtime.close();
}
