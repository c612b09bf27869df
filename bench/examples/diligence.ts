// Against the lawyers' labels of CUAD v1 (The Atticus Project, CC BY 4.0). A contract is held out from tuning
// if the first byte of its name's SHA-256 is 3 modulo 4.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readTable } from "keelson/documents";
import { CLAUSE_TYPES } from "../../examples/diligence/clauses.ts";
import { target } from "./targets.ts";

const ROOT = join(import.meta.dirname, "../..");
type Label = { file: string; clauses: Record<string, string[]> };

/** Runs the command to its end, or kills it after a time. */
async function keelson(args: string[], killAfterMs?: number): Promise<{ stdout: string; killed: boolean }> {
  const child = spawn(process.execPath, [join(ROOT, "bin/keelson.js"), ...args, "--json"], {
    cwd: ROOT,
    stdio: ["ignore", "pipe", "ignore"],
    timeout: killAfterMs,
    killSignal: "SIGKILL",
  });
  const [chunks, [, signal]] = await Promise.all([child.stdout.toArray(), once(child, "close")]);
  return { stdout: Buffer.concat(chunks).toString(), killed: signal === "SIGKILL" };
}

async function review(folder: string, reportTo: string, killAfterMs?: number): Promise<number> {
  const started = performance.now();
  const db = ["--db", `${reportTo}.db`];
  const run = [
    "run",
    "examples/diligence/workflow.ts",
    "--input",
    JSON.stringify({ folder, reportTo }),
    "--key",
    "deal",
    ...db,
  ];
  if (killAfterMs)
    target(`killed after ${Math.round(killAfterMs / 1000)} s`, (await keelson(run, killAfterMs)).killed);
  const { waiting, error } = JSON.parse((await keelson(run)).stdout);
  if (error) throw new Error(error.message);
  console.log(waiting[0].payload.summary);
  await keelson(["approve", waiting[0].id, "--digest", waiting[0].digest, ...db]);
  return performance.now() - started;
}

export async function measure(data: string, scratch: string): Promise<void> {
  const folder = join(data, "contracts/txt");
  const ms = await review(folder, join(scratch, "whole"));
  target(`${Math.round(ms / 1000)} s, under 120`, ms < 120_000);

  const reading = await readTable(join(scratch, "whole/report.csv"));
  if (reading.status === "unread") throw new Error(reading.reason);
  const rows = reading.table.rows.map(({ fields }) => fields);
  const covered = rows.filter(({ status }) => status !== "not covered").length / CLAUSE_TYPES.length;
  target(`${covered} contracts covered`, covered === readdirSync(folder).length);
  const found = new Set(
    rows.filter(({ quotations }) => quotations).map(({ file, clause }) => `${clause} ${file}`),
  );
  const all: Label[] = readFileSync(join(data, "contracts/labels.jsonl"), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const isTuning = ({ file }: Label): boolean =>
    createHash("sha256").update(file).digest().readUInt8(0) % 4 !== 3;
  const table: Record<string, object> = {};
  for (const [part, labels] of Object.entries({
    tuning: all.filter(isTuning),
    "held out": all.filter((label) => !isTuning(label)),
    all,
  })) {
    let macro = 0;
    for (const type of CLAUSE_TYPES) {
      const said = labels.filter(({ file }) => found.has(`${type} ${file}`));
      const marked = labels.filter(({ clauses }) => clauses[type]?.length);
      const f1 = (2 * said.filter((label) => marked.includes(label)).length) / (said.length + marked.length);
      table[type] = { ...table[type], [part]: Number(f1.toFixed(2)) };
      macro += f1 / CLAUSE_TYPES.length;
    }
    target(`${part}, ${labels.length} contracts: macro-F1 ${macro.toFixed(3)}, at least 0.78`, macro >= 0.78);
  }
  console.table(table);

  await review(folder, join(scratch, "killed"), Math.round(ms / 2));
  const isSame = (name: string): boolean =>
    readFileSync(join(scratch, "whole", name)).equals(readFileSync(join(scratch, "killed", name)));
  target("the same report after the kill, byte for byte", ["report.html", "report.csv"].every(isSame));
}
