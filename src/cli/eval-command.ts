import { KeelsonError } from "../core/error.ts";
import type { BadRow, DecimalMark } from "../documents/index.ts";
import { EVAL_DATABASE } from "../eval/database.ts";
import {
  type Case,
  contains,
  type DataSet,
  type EvalReport,
  equals,
  evaluate,
  near,
  readCases,
  type Scorer,
  type Variant,
} from "../eval/index.ts";
import { checkScorers } from "../eval/score.ts";
import { Settings } from "../graph/settings.ts";
import { isDatabaseUrl } from "../values/database-url.ts";
import { counted } from "../values/one-line.ts";
import { Bookmark } from "./eval-bookmark.ts";
import { describeBadRows, describeEval, percent } from "./eval-report.ts";
import { resultsWriter } from "./eval-results.ts";
import { quoted } from "./hints.ts";
import type { CommonFlags, Invocation } from "./invocation.ts";
import { loadWorkflowFile, type WorkflowFile } from "./workflow-file.ts";

export interface EvalFlags extends CommonFlags {
  data: string;
  model?: string[];
  score?: string[];
  inputColumn?: string;
  expectedColumn?: string;
  decimal?: DecimalMark;
  limit?: number;
  repeats?: number;
  concurrency?: number;
  minAccepted?: number;
  out?: string;
  key?: string;
  sendEffects?: boolean;
  approve?: boolean;
}

interface Gate {
  minAccepted: number;
  acceptedRate: number;
  passed: boolean;
}

function variantsOf(files: string[], loaded: WorkflowFile[], models: string[]): Variant<unknown>[] {
  return Array.from({ length: Math.max(files.length, models.length) }, (_, index) => {
    const place = Math.min(index, files.length - 1);
    const { workflow, options } = loaded[place] as WorkflowFile;
    const model = models[index] ?? models[0];
    const name = model === undefined ? files[place] : `${files[place]} on ${model}`;
    return { ...options, workflow, name, model: model ?? options.model };
  });
}

function scorerNamed(name: string): Scorer {
  if (name === "equals") return equals();
  if (name === "contains") return contains();
  const [, tolerance] = /^near:(\d*\.?\d+)$/.exec(name) ?? [];
  if (tolerance) return near(Number(tolerance));
  throw new KeelsonError(
    "invalid_option",
    `--score takes equals, contains or near:TOLERANCE, not ${JSON.stringify(name)}. For your own, export scorers from the workflow's file.`,
  );
}

/** Both variants face the same scorers, or their rates could not be compared. */
function scorersOf(
  loaded: WorkflowFile[],
  cases: Case[],
  { score = [], data }: EvalFlags,
): Record<string, Scorer> {
  const source = loaded.find(({ exported }) => exported.scorers !== undefined);
  if (source) checkScorers(source.exported.scorers, new Settings(source.path, "invalid_option"));
  const hasExpected = cases.some(({ expected }) => expected !== undefined);
  const names = !source && score.length === 0 && hasExpected ? ["equals"] : score;
  const named = Object.fromEntries(names.map((name) => [name, scorerNamed(name)]));
  if (score.length > 0 && !hasExpected)
    throw new KeelsonError(
      "invalid_input",
      `${data} has no expected values to score by. Name their column with --expected-column.`,
    );
  return { ...(source?.exported.scorers as Record<string, Scorer> | undefined), ...named };
}

async function dataOf({ workflow }: WorkflowFile, flags: EvalFlags): Promise<DataSet> {
  const { data, inputColumn, expectedColumn, decimal, limit = Infinity } = flags;
  const { cases, badRows, inputFields } = await readCases(data, workflow, {
    inputColumn,
    expectedColumn,
    decimal,
  });
  if (cases.length === 0) {
    const message =
      badRows.length > 0
        ? describeBadRows(`No row of ${data} makes a case:`, badRows)
        : `${data} has no rows.`;
    throw new KeelsonError("invalid_input", message, { details: { badRows } });
  }
  const lastLine = cases[limit - 1]?.line ?? Infinity;
  return {
    cases: cases.slice(0, limit),
    badRows: badRows.filter(({ line }) => line <= lastLine),
    inputFields,
  };
}

/** A bad row counts against the gate, or a damaged data set would pass on the few cases left of it. */
function gateOf({ variants, cases, repeats }: EvalReport, badRows: BadRow[], minAccepted: number): Gate {
  const acceptedRate = (variants.at(-1)?.outcomes.accepted ?? 0) / ((cases + badRows.length) * repeats);
  return { minAccepted, acceptedRate, passed: acceptedRate >= minAccepted };
}

function describeGate(
  { minAccepted, acceptedRate, passed }: Gate,
  report: EvalReport,
  badRows: BadRow[],
): string {
  const whose = report.comparison ? " with B" : "";
  const counting = badRows.length > 0 ? `, counting ${counted(badRows.length, "bad row")}` : "";
  return `${passed ? "Passed" : "Failed"}: ${percent(acceptedRate)} accepted${whose}${counting}; the least allowed is ${percent(minAccepted)}.`;
}

/** Counts trials on stderr: in place on a terminal, and at each tenth in a log. */
function counter(total: number): { tick(): void; clear(): void } {
  const live = process.stderr.isTTY === true && process.env.TERM !== "dumb";
  const tenth = (count: number): number => Math.floor((10 * count) / total);
  let ended = 0;
  return {
    tick: () => {
      const text = `${++ended} of ${counted(total, "run")}`;
      if (live) process.stderr.write(`\r\u001b[K${text}`);
      else if (total >= 20 && tenth(ended) > tenth(ended - 1)) process.stderr.write(`${text}\n`);
    },
    clear: () => void (live && process.stderr.write("\r\u001b[K")),
  };
}

export async function evaluateFiles(
  invocation: Invocation,
  files: string[],
  flags: EvalFlags,
): Promise<number> {
  const { terminal } = invocation;
  const {
    data,
    model: models = [],
    db = EVAL_DATABASE,
    repeats = 1,
    concurrency,
    sendEffects,
    approve,
  } = flags;
  if (models.length > 2)
    throw new KeelsonError(
      "invalid_option",
      "An eval compares two variants at most, and each --model makes one.",
    );
  const loaded: WorkflowFile[] = [];
  for (const file of files) loaded.push(await loadWorkflowFile(file));
  const variants = variantsOf(files, loaded, models);
  const { cases, badRows, inputFields } = await dataOf(loaded[0] as WorkflowFile, flags);
  const scorers = scorersOf(loaded, cases, flags);
  const write =
    flags.out === undefined ? undefined : resultsWriter(flags.out, isDatabaseUrl(db) ? [data] : [data, db]);
  // A column of answers under another name would otherwise reach the workflow unnoticed.
  if (inputFields) terminal.note(`Each input is an object of the columns ${inputFields.join(", ")}.`);
  if (badRows.length > 0) terminal.note(describeBadRows(`Bad rows of ${data}, which are left out:`, badRows));

  const bookmark = flags.key === undefined ? new Bookmark(db, files, [data, models, approve]) : undefined;
  const key = flags.key ?? bookmark?.key ?? "";
  if (bookmark?.found)
    terminal.note(`Carrying on ${key}, which was interrupted. To start afresh, give a new --key.`);
  const progress = counter(cases.length * repeats * variants.length);
  const stop = new AbortController();
  invocation.onInterrupt = () => stop.abort();
  let report: EvalReport;
  try {
    report = await evaluate({
      variants,
      cases,
      scorers,
      repeats,
      concurrency,
      db,
      key,
      sendEffects,
      approve,
      signal: stop.signal,
      onStart: () => bookmark?.place(),
      onTrial: progress.tick,
    });
  } catch (error) {
    if (!stop.signal.aborted) throw error;
    terminal.note(
      `\nInterrupted. The runs are kept: type the same command again, or add --key ${quoted(key)}.`,
    );
    return 130;
  } finally {
    invocation.onInterrupt = undefined;
    progress.clear();
  }
  write?.(report);
  bookmark?.remove();

  const [first, second] = report.variants;
  if (models.length === 2 && models[0] !== models[1] && String(first?.models) === String(second?.models))
    terminal.note(
      "warning: --model made no difference to the models called. It does not replace one that an agent names.",
    );
  const gate = flags.minAccepted === undefined ? undefined : gateOf(report, badRows, flags.minAccepted);
  terminal.result({ ...report, badRows, gate }, () =>
    [
      describeEval(report),
      badRows.length > 0 && `Left out: ${counted(badRows.length, "bad row")} of ${data}.`,
      gate && describeGate(gate, report, badRows),
    ]
      .filter(Boolean)
      .join("\n\n"),
  );
  return gate?.passed === false ? 1 : 0;
}
