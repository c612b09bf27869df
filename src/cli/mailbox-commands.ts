import { KeelsonError } from "../core/error.ts";
import { type Duration, Settings } from "../graph/settings.ts";
import type { TraceEvent } from "../ports/host.ts";
import type { Notes, NotesChange } from "../ports/post.ts";
import { oneLine } from "../values/one-line.ts";
import { splitId } from "../values/run-id.ts";
import { loadConfig } from "./config-file.ts";
import type { Invocation } from "./invocation.ts";
import { jsonArgument } from "./json-argument.ts";
import { exitCodeOf } from "./run-commands.ts";
import { indent, inert, table } from "./terminal.ts";

export interface SubmitFlags {
  config?: string;
  input?: string;
  key?: string;
  tenant?: string;
  correlation?: string;
  priority?: number;
  wait?: boolean;
  temporal?: string;
}

export interface WorkFlags {
  config?: string;
  mailbox?: string[];
  model?: string[];
  slots?: number;
  grace: Duration;
}

/** How long `submit --wait` lets a task lie before it says that no one may be serving it. */
const HINT_AFTER_MS = 2000;
const PIECE_BYTES = 2 ** 20;

export async function submit(invocation: Invocation, mailbox: string, flags: SubmitFlags): Promise<number> {
  const { terminal, hint } = invocation;
  const { key, tenant, correlation, priority, config } = flags;
  const input = flags.input === undefined ? undefined : jsonArgument("--input", flags.input);
  const runtime = await invocation.worker(await loadConfig(config), undefined);
  const origin = JSON.stringify(invocation.origin);
  const { id, created } = await runtime.submit(mailbox, input, {
    key,
    tenant,
    correlation,
    priority,
    origin,
  });
  const work = hint(
    "work",
    ...(config === undefined ? [] : ["--config", config]),
    ...(flags.temporal === undefined ? [] : ["--temporal", flags.temporal]),
  );
  if (!flags.wait) {
    const { status, correlation: shared } = await runtime.summary(id);
    terminal.result({ id, created, mailbox, correlation: shared, status }, () =>
      [
        created
          ? `${id} is in the mailbox "${mailbox}".`
          : `That key already names ${id}, which is ${status}.`,
        indent(
          table([
            ["Follow it:", hint("show", id)],
            ...(status === "queued" ? [["If nothing serves it yet:", work]] : []),
          ]),
        ),
      ].join("\n"),
    );
    return 0;
  }
  terminal.note(`${id} (${mailbox})`);
  const timer = setTimeout(async () => {
    const { status } = await runtime.summary(id).catch(() => ({ status: "" }));
    if (status === "queued")
      terminal.note(`It is still queued. If nothing serves the mailbox, start: ${work}`);
  }, HINT_AFTER_MS);
  const result = await runtime.resume(id).finally(() => clearTimeout(timer));
  await invocation.report(result, { more: { created } });
  return exitCodeOf(result);
}

/** A line for each task that ends or needs a person. */
function newsOf(event: TraceEvent, run: string, invocation: Invocation): string | undefined {
  if (event.type === "scope.ended" && event.scope === "") {
    const { ending } = event;
    return `${ending.status}${ending.status === "done" ? "" : `: ${oneLine(ending.fault.message, 300)}`}`;
  }
  const needs: Partial<Record<TraceEvent["type"], string>> = {
    "review.opened": /\/next\.blocked$/.test(event.scope) ? "is blocked" : "needs a review",
    "effect.unknown": "has an unknown outcome",
    "budget.starved": "needs more budget",
  };
  return needs[event.type] && `${needs[event.type]}: ${invocation.hint("show", run)}`;
}

export async function work(invocation: Invocation, flags: WorkFlags): Promise<number> {
  const { terminal } = invocation;
  const grace = new Settings("work", "invalid_option").duration(flags.grace, "--grace");
  const config = await loadConfig(flags.config);
  const ended: Record<string, number> = {};
  const onEvent = (event: TraceEvent): void => {
    if (event.type === "scope.ended" && event.scope === "")
      ended[event.ending.status] = (ended[event.ending.status] ?? 0) + 1;
    const { run } = splitId(event.run);
    const news = newsOf(event, run, invocation);
    if (!news) return;
    const tell = (...names: (string | undefined)[]): void =>
      terminal.note([new Date(event.at).toISOString(), run, ...names, news].filter(Boolean).join(" "));
    void invocation
      .reader()
      .then((reader) => reader.summary(run))
      .then(
        ({ mailbox, workflow, key }) => tell(`(${mailbox ?? workflow}${key ? `, ${oneLine(key, 60)}` : ""})`),
        () => tell(),
      );
  };
  const runtime = await invocation.worker(config, flags.model, onEvent);
  const told = new Promise<void>((resolve) => {
    invocation.onStop = resolve;
  });
  await runtime.work({ mailboxes: flags.mailbox, slots: flags.slots });
  const served = flags.mailbox ?? Object.keys(config.options.mailboxes ?? {});
  const names = [...served, ...(config.options.workflows ?? []).map(({ name }) => name)];
  terminal.note(`Serving ${names.join(", ")} as process ${process.pid}. Ctrl-C or SIGTERM drains it.`);
  await told;
  terminal.note(`Draining: tasks in hand have ${flags.grace} to end. Ask again to stop at once.`);
  const began = performance.now();
  await runtime.close({ grace });
  if (performance.now() - began >= (grace || Infinity))
    terminal.note(
      "The grace ran out, so workers that were still running were stopped. The next process runs their tasks again, or marks an effect as unknown.",
    );
  const counts = Object.entries(ended).map(([status, count]) => `${count} ${status}`);
  terminal.result({ mailboxes: served, ended }, () => `Stopped, after ${counts.join(", ") || "no task"}.`);
  return 0;
}

export async function mailboxes(invocation: Invocation): Promise<number> {
  const summaries = invocation.hasDatabase ? await (await invocation.reader()).mailboxes() : [];
  const rows = summaries.map(({ mailbox, queued, running, waiting }) => [
    mailbox,
    ...[queued, running, waiting].map(String),
  ]);
  invocation.terminal.result(summaries, () =>
    rows.length === 0
      ? "No mailbox has an unfinished task."
      : `${table([["MAILBOX", "QUEUED", "RUNNING", "WAITING"], ...rows])}\n\nSee them: ${invocation.hint("list", "--mailbox", rows[0]?.[0] ?? "")}`,
  );
  return 0;
}

/** Writes something that a task's worker left to standard output, as it is. */
export async function artifact(
  invocation: Invocation,
  [id = "", name = ""]: string[],
  { attempt }: { attempt?: number },
): Promise<number> {
  const runtime = await invocation.reader();
  const attempts = (await runtime.task(id)).attempts.filter(({ number }) => number === (attempt ?? number));
  const found = attempts.findLast(({ artifacts }) => Object.hasOwn(artifacts, name))?.artifacts[name];
  if (!found) {
    const names =
      [...new Set(attempts.flatMap(({ artifacts }) => Object.keys(artifacts)))].join(", ") || "none";
    throw new KeelsonError("not_found", `${id} has no artifact ${JSON.stringify(name)}. It has: ${names}.`);
  }
  if (invocation.terminal.json) invocation.terminal.result(found, String);
  for (let offset = 0; offset < found.bytes && !invocation.terminal.json; offset += PIECE_BYTES) {
    const piece = await runtime.read(found, { offset, length: PIECE_BYTES });
    // A worker's bytes must not be able to redraw a terminal.
    await new Promise((written) =>
      process.stdout.write(process.stdout.isTTY ? inert(String(piece)) : piece, written),
    );
  }
  return 0;
}

function describeNotes(name: string, { version, role, state, decisions }: Notes): string {
  if (version === 0) return `"${name}" has no notes yet.`;
  const part = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [`${title}\n${indent(lines.join("\n"))}`] : [];
  return [
    `The notes of "${name}", version ${version}`,
    ...part("Role", role ? [role] : []),
    ...part(
      "State",
      Object.entries(state).map(([key, text]) => `${key}: ${text}`),
    ),
    ...part(
      "Decisions",
      decisions.map((text) => `- ${text}`),
    ),
  ].join("\n\n");
}

export async function notes(
  invocation: Invocation,
  role: string,
  { at, change, config }: { at?: number; change?: string; config?: string },
): Promise<number> {
  if (at !== undefined && change !== undefined)
    throw new KeelsonError("invalid_option", "Only the latest version can be changed. Leave --at out.");
  const wanted = change === undefined ? undefined : (jsonArgument("--change", change) as NotesChange);
  // A change needs the configuration's secrets, to keep them out.
  const found =
    wanted === undefined
      ? await (await invocation.reader()).notes(role, at)
      : await (await invocation.worker(await loadConfig(config), undefined)).changeNotes(role, wanted);
  invocation.terminal.result(found, () => describeNotes(role, found));
  return 0;
}
