import { KeelsonError } from "../core/error.ts";
import { hasEnded } from "../core/ref.ts";
import type { RunResult } from "../ports/host.ts";
import type { Runtime } from "../runtime/options.ts";
import { Asker, askReviews } from "./ask.ts";
import type { CodeFlags, Invocation } from "./invocation.ts";
import { jsonArgument } from "./json-argument.ts";
import { loadWorkflowFile } from "./workflow-file.ts";

export interface RunFlags {
  input?: string;
  key?: string;
  tenant?: string;
  model?: string[];
  ask?: boolean;
}

export function exitCodeOf({ status }: RunResult): number {
  return status === "done" ? 0 : hasEnded(status) ? 1 : 3;
}

async function finish(invocation: Invocation, runtime: Runtime, id: string, ask = false): Promise<number> {
  const drive = (): Promise<RunResult> => invocation.drive(runtime, id);
  const asker = new Asker();
  const seen = new Set<string>();
  const first = await drive();
  const result = ask ? await askReviews(invocation.terminal, runtime, first, { asker, seen, drive }) : first;
  asker.close();
  await invocation.report(result, { seen });
  return exitCodeOf(result);
}

export async function run(
  invocation: Invocation,
  file: string,
  { input, key, tenant, model, ask }: RunFlags,
): Promise<number> {
  const value = input === undefined ? undefined : jsonArgument("--input", input);
  const loaded = await loadWorkflowFile(file);
  const runtime = await invocation.worker(loaded, model);
  const started = runtime.start(loaded.workflow, value, {
    key,
    tenant,
    origin: JSON.stringify(invocation.origin),
  });
  const id = await started.catch((error: unknown) => {
    if (input !== undefined || !(error instanceof KeelsonError) || error.code !== "invalid_input")
      throw error;
    throw new KeelsonError(error.code, `${error.message}\nGive it with --input JSON or --input @FILE.`);
  });
  invocation.terminal.note(`${id} (${loaded.workflow.name})`);
  return finish(invocation, runtime, id, ask);
}

export async function resume(
  invocation: Invocation,
  id: string,
  flags: CodeFlags & { ask?: boolean },
): Promise<number> {
  const reader = await invocation.reader();
  const { status, mailbox, attended } = await reader.summary(id);
  if (mailbox !== undefined && !attended && (status === "queued" || status === "running"))
    invocation.terminal.note(
      `Waiting for a process that serves the mailbox "${mailbox}". If there is none: ${invocation.hint("work")}`,
    );
  return finish(invocation, hasEnded(status) ? reader : await invocation.workerFor(id, flags), id, flags.ask);
}

export async function fork(
  invocation: Invocation,
  id: string,
  flags: CodeFlags & { from: string; repeatEffects?: boolean; ask?: boolean },
): Promise<number> {
  const runtime = await invocation.workerFor(id, flags);
  const { from, repeatEffects } = flags;
  const forked = await runtime.fork(id, { from, repeatEffects, origin: JSON.stringify(invocation.origin) });
  invocation.terminal.note(`${forked}, forked from ${id} at ${from}`);
  return finish(invocation, runtime, forked, flags.ask);
}
