// Usage: jiti replay.ts LOG [MODEL]
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { playShift, stage } from "./shift.ts";
import { startSimulator } from "./simulator.ts";
import { linesOf } from "./workflow.ts";

const [log = "sample/alerts.log", model] = process.argv.slice(2);
const lines = await linesOf(log).catch(({ message }: Error) => {
  console.error(message);
  process.exit(2);
});
// The simulator starts afresh each time, so the database does too.
const db = join(mkdtempSync(join(tmpdir(), "noc-")), "noc.db");
const simulator = await startSimulator();
stage(lines, simulator);
const shift = await playShift(lines, { db, devices: simulator.url, model }).finally(simulator.close);

for (const { lines: folded, priority, status, why } of shift.incidents)
  console.log(`${priority} ${status}: ${folded.length} from line ${folded[0]}. ${why}`);
console.log(
  `\n${shift.incidents.length} incidents, ${shift.pages} pages, ${shift.remedies} remedies. Workers: ${shift.workers.join(", ")}.`,
);
console.log(
  `${model ? `The model was ${model}.` : "No model was used: rules and retrieval alone."} The journals are in ${db}`,
);
if (shift.unread.length > 0)
  console.error(`${shift.unread.length} lines are in no known form. The first is line ${shift.unread[0]}.`);
for (const alarm of shift.alarms) console.error(alarm);
if (shift.alarms.length > 0 || (shift.unread.length > 0 && shift.incidents.length === 0))
  process.exitCode = 1;
