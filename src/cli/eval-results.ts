import { accessSync, constants, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, extname } from "node:path";
import { KeelsonError, messageOf } from "../core/error.ts";
import { BOM, type Cell, csvLine } from "../documents/tables/write.ts";
import type { EvalReport, Trial } from "../eval/index.ts";
import { toJson } from "./terminal.ts";

const COLUMNS = [
  "case",
  "line",
  "variant",
  "repeat",
  "outcome",
  "reason",
  "input",
  "expected",
  "output",
  "usd",
  "tokens",
  "latencyMs",
  "run",
] as const satisfies (keyof Trial)[];

function compactJson(value: unknown): string {
  return JSON.stringify(JSON.parse(toJson(value)));
}

function cellOf(value: unknown): Cell {
  const plain =
    value === undefined ||
    typeof value === "string" ||
    typeof value === "number" ||
    typeof value === "boolean";
  return plain ? value : compactJson(value);
}

function csvOf({ trials, variants }: EvalReport): string {
  const scorers = Object.keys(variants[0]?.scorers ?? {});
  const rows = trials.map((trial) => [
    ...COLUMNS.map((name) => (name === "usd" ? (trial.usd ?? "unknown") : trial[name])),
    ...scorers.map((name) => (trial.scores[name]?.status === "error" ? "error" : trial.scores[name]?.score)),
  ]);
  const header = [...COLUMNS, ...scorers.map((name) => `score ${name}`)];
  return BOM + [header, ...rows].map((row) => csvLine(row.map(cellOf))).join("");
}

/** Checks before anything is spent that the results can go to `path`, and gives the function that writes them. */
export function resultsWriter(path: string, sources: readonly string[]): (report: EvalReport) => void {
  const format = extname(path).toLowerCase();
  try {
    if (format !== ".csv" && format !== ".jsonl") throw new Error("its name must end in .jsonl or .csv");
    const existing = statSync(path, { throwIfNoEntry: false });
    if (existing?.isDirectory()) throw new Error("it is a folder");
    for (const source of sources.map((each) => statSync(each, { throwIfNoEntry: false }))) {
      if (existing && source?.ino === existing.ino && source.dev === existing.dev)
        throw new Error("the eval reads that file");
    }
    mkdirSync(dirname(path), { recursive: true });
    accessSync(existing ? path : dirname(path), constants.W_OK);
  } catch (error) {
    throw new KeelsonError("invalid_option", `Cannot write the results to ${path}: ${messageOf(error)}.`);
  }
  return (report) =>
    writeFileSync(
      path,
      format === ".csv" ? csvOf(report) : report.trials.map((trial) => `${compactJson(trial)}\n`).join(""),
    );
}
