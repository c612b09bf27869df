import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { messageOf } from "../core/error.ts";
import { ambiguityIn } from "../documents/json-ambiguity.ts";
import type { Context } from "../graph/context.ts";
import { Rejected } from "../graph/effect.ts";
import { describeExit, type Sandbox, startProcess } from "../process/index.ts";
import type { Artifact } from "../values/artifact.ts";
import { splitId } from "../values/run-id.ts";
import { type Crew, FRESH, type Launch, type Shift } from "./crew.ts";
import type { CommandMailbox } from "./mailbox.ts";
import {
  jsonIn,
  MAX_REPORT_BYTES,
  type Order,
  PROTOCOL,
  type Report,
  type ReportMessage,
  readReport,
  type TaskMessage,
} from "./protocol.ts";
import { Residents } from "./residents.ts";
import { openLeft } from "./scratch.ts";

/** A resident's limits of time, CPU and output are for its whole life, so unless they are set they are far off. */
const LIFELONG: Sandbox = { time: "24d", cpu: "24d", output: Number.MAX_SAFE_INTEGER };

const TAIL_BYTES = 2000;

/** What is journaled when a worker has its task. */
export interface Started {
  started: { attempt: string; pid: number; scratch: string };
}

export function sandboxOf({ sandbox = {}, cwd = "." }: CommandMailbox): Sandbox | undefined {
  return sandbox === false ? undefined : { ...sandbox, read: sandbox.read ?? [resolve(cwd)] };
}

export function envOf({ env }: CommandMailbox, context: Context): Record<string, string> {
  return { ...(typeof env === "function" ? env(context) : env) };
}

function launcherOf(mailbox: CommandMailbox, context: Context): Launch {
  return (writable, task) => {
    const own = sandboxOf(mailbox);
    const limits = task ? { time: task.budget.timeMs } : LIFELONG;
    const env = task && {
      KEELSON_TASK: join(task.scratch, "task.json"),
      KEELSON_REPORT: task.reportTo,
      KEELSON_SCRATCH: task.scratch,
      KEELSON_ATTEMPT: task.attempt,
      KEELSON_KEY: task.key,
    };
    return startProcess({
      command: mailbox.command,
      cwd: resolve(mailbox.cwd ?? "."),
      env: { ...envOf(mailbox, context), ...env },
      sandbox: own && { ...limits, ...own, write: [...(own.write ?? []), writable] },
      ...(task && { timeMs: task.budget.timeMs, signal: context.signal }),
    });
  };
}

/** The report in the worker's file, if it wrote one. */
async function writtenBy({ scratch, reportTo }: TaskMessage): Promise<ReportMessage | string | undefined> {
  try {
    const file = await openLeft(scratch, reportTo);
    try {
      if ((await file.stat()).size > MAX_REPORT_BYTES)
        return `it is larger than ${MAX_REPORT_BYTES / 2 ** 20} MiB`;
      return readReport(new TextDecoder().decode(await file.readFile()));
    } finally {
      await file.close();
    }
  } catch (error) {
    return Object(error).code === "ENOENT" ? undefined : messageOf(error);
  }
}

/** What a worker said, as far as it can be believed. A program that knows no protocol says `done` by exiting 0. */
async function saidBy(
  task: TaskMessage,
  { exit, printed, text }: Shift,
  isResident: boolean,
): Promise<ReportMessage | { status: "died"; reason: string; usage?: ReportMessage["usage"] }> {
  const said = (await writtenBy(task)) ?? (printed === undefined ? undefined : readReport(printed));
  const clean = !exit || (exit.code === 0 && !exit.limit && !exit.stopped && !isResident);
  const ending = exit ? `The worker ${describeExit(exit)}`.replace(/\.?$/, "") : "";
  if (typeof said === "string")
    return {
      status: "died",
      reason: `${clean ? "" : `${ending}. `}The worker's report cannot be read: ${said}.`,
    };
  if (said && isResident && said.attempt !== task.attempt)
    return {
      status: "died",
      reason: "A resident worker's report must have the task's \"attempt\".",
      usage: said.usage,
    };
  if (said && (clean || said.status !== "done")) return said;
  if (!clean)
    return {
      status: "died",
      reason: `${ending}${said ? ", though it had reported done" : ""}.`,
      usage: said?.usage,
    };
  const json = jsonIn(text ?? "");
  return { status: "done", output: json === undefined || ambiguityIn(text ?? "") ? text : json };
}

/** The end of what a worker printed. It is read from the store, where no secret is. */
async function tailOf(output: Artifact, context: Context): Promise<string> {
  return String(await context.read(output, { offset: output.bytes - TAIL_BYTES })).trim();
}

async function keepFiles(
  scratch: string,
  names: readonly string[],
  context: Context,
): Promise<[Record<string, Artifact>, lost?: string]> {
  const kept: [string, Artifact][] = [];
  let lost: string | undefined;
  for (const name of names) {
    const file = await openLeft(scratch, name).catch((error: unknown) => {
      lost ??= `The file ${JSON.stringify(name)} cannot be kept: ${Object(error).code === "ENOENT" ? "there is none" : messageOf(error)}.`;
    });
    if (file)
      kept.push([`files/${name}`, await context.store(file.createReadStream()).finally(() => file.close())]);
  }
  return [Object.fromEntries(kept), lost];
}

/**
 * Gives one attempt to a worker, and says what came of it. It throws `Rejected` if no worker ever had the task.
 * `key` is the worker's idempotency key.
 */
export async function runWorker(
  name: string,
  mailbox: CommandMailbox,
  timeoutMs: number,
  order: Order,
  key: string,
  context: Context,
): Promise<Report> {
  const crew: Crew = mailbox.resident ? context.pooled(mailbox, () => new Residents()) : FRESH;
  const begin = async () => {
    const { reserve, ...rest } = order;
    const settle = await context.reserveFor(`the ${name} worker`, { ...reserve, calls: 1 });
    const id = splitId(context.run).run;
    const scratch = await crew.newScratch(id);
    const task: TaskMessage = {
      protocol: PROTOCOL,
      task: id,
      mailbox: name,
      correlation: context.correlation,
      attempt: `${context.key}-${context.attempt}`,
      key,
      scratch,
      reportTo: join(scratch, "report.json"),
      budget: { ...reserve, timeMs: Math.max(1, Math.min(timeoutMs, context.remaining().timeMs)) },
      ...rest,
    };
    try {
      await writeFile(join(scratch, "task.json"), JSON.stringify(task));
      return { task, settle, ...(await crew.begin(task, launcherOf(mailbox, context), context)) };
    } catch (error) {
      settle({ input: 0, output: 0, usd: 0 });
      throw error;
    }
  };
  const {
    task,
    settle,
    pid,
    shift: working,
  } = await begin().catch((error: unknown) => {
    throw new Rejected(`The worker was not started. ${messageOf(error)}`);
  });
  const { attempt, scratch } = task;
  context.emit({ type: "data", data: { started: { attempt, pid, scratch } } satisfies Started });
  // No verdict will come to clear up. What an effect has left may show a person how far it got.
  const shift = await working.finally(() =>
    context.signal.aborted && (mailbox.work ?? "effect") !== "effect" ? crew.abandon(task) : undefined,
  );
  const {
    usage,
    files = [],
    attempt: _,
    ...said
  } = (await saidBy(task, shift, crew.resident)) as ReportMessage;
  if (usage) settle(usage);
  const [kept, lost] = await keepFiles(scratch, files, context);
  const log =
    (await tailOf(shift.artifacts.stderr, context)) ||
    (await tailOf(shift.artifacts.stdout, context)) ||
    undefined;
  const report = { ...said, key, scratch, log, artifacts: { ...shift.artifacts, ...kept } };
  return lost && said.status === "done"
    ? { ...report, status: "failed", changed: true, reason: lost }
    : report;
}
