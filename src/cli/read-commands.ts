import { KeelsonError } from "../core/error.ts";
import type { ListFilter, RunSummary, TraceEvent } from "../ports/host.ts";
import { Narrator } from "../runtime/narrate.ts";
import { spansOf } from "../runtime/spans/fold.ts";
import { oneLine } from "../values/one-line.ts";
import type { Invocation } from "./invocation.ts";
import { table } from "./terminal.ts";

export async function show(invocation: Invocation, id: string): Promise<number> {
  await invocation.report(await (await invocation.reader()).show(id));
  return 0;
}

function isOrphan({ status, attended, mailbox }: RunSummary): boolean {
  return !attended && mailbox === undefined && (status === "running" || status === "queued");
}

export async function list(
  invocation: Invocation,
  { status, workflow, mailbox, correlation, tenant, limit }: ListFilter & { limit: number },
): Promise<number> {
  const { hint, terminal } = invocation;
  const found = invocation.hasDatabase
    ? await (await invocation.reader()).list({
        status,
        workflow,
        mailbox,
        correlation,
        tenant,
        limit: limit + 1,
      })
    : [];
  const runs = found.slice(0, limit).map(({ origin: _, ...run }) => run);
  terminal.result(runs, () => {
    const [newest] = runs;
    if (!newest)
      return status || workflow || mailbox || correlation || tenant
        ? "No run matches."
        : `No runs yet. Start one: ${hint("run", "FILE")}`;
    const rows = runs.map((run) => [
      run.id,
      run.workflow,
      isOrphan(run) ? `${run.status} (no worker)` : run.status,
      `${new Date(run.updatedAt).toISOString().slice(0, 19)}Z`,
      oneLine(run.key ?? "", 40),
    ]);
    const next = runs.find((run) => run.status === "waiting" || isOrphan(run)) ?? newest;
    const more = found.length > limit ? "There are more: raise --limit.\n" : "";
    return `${table([["RUN", "WORKFLOW", "STATUS", "UPDATED", "KEY"], ...rows])}\n\n${more}Look at one: ${hint("show", next.id)}`;
  });
  return 0;
}

interface TraceFlags {
  stacks?: boolean;
  criticalPath?: boolean;
  faster?: Record<string, number>;
}

async function traceCriticalPath(
  invocation: Invocation,
  id: string,
  { faster }: TraceFlags,
): Promise<number> {
  const { criticalPath } = await import("../runtime/critical-path/critical-path.ts");
  const { describeCriticalPath } = await import("./critical-path-report.ts");
  const path = await criticalPath(await invocation.reader(), id, { faster });
  invocation.terminal.result(path, () => describeCriticalPath(path));
  return 0;
}

export async function trace(invocation: Invocation, id: string, flags: TraceFlags): Promise<number> {
  const { stacks, criticalPath, faster } = flags;
  if (criticalPath) return traceCriticalPath(invocation, id, flags);
  if (faster) throw new KeelsonError("invalid_option", "--faster goes with --critical-path.");
  const host = await invocation.reader();
  const events: (TraceEvent & { pattern?: string })[] = [];
  for await (const event of host.trace(id)) events.push(event);
  if ((await host.plan(id)).flows.some(({ pattern }) => pattern !== undefined)) {
    const patterns = new Map((await spansOf(host, id)).map(({ run, pattern }) => [run, pattern]));
    for (const event of events) event.pattern = patterns.get(event.run);
  }
  invocation.terminal.result(events, () => {
    const narrator = new Narrator();
    const start = events[0]?.at ?? 0;
    const rows = events.flatMap((event) => {
      const line = narrator.tell(event);
      const stack =
        stacks && event.type === "attempt.failed" && event.fault.stack ? `\n${event.fault.stack}` : "";
      return line
        ? [
            `${`+${((event.at - start) / 1000).toFixed(3)}`.padStart(9)}  ${line.path.padEnd(24)}  ${event.pattern ? `[${event.pattern}] ` : ""}${line.text}${stack}`,
          ]
        : [];
    });
    return [`${id}, from ${new Date(start).toISOString()}`, ...rows].join("\n");
  });
  return 0;
}
