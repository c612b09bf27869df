import { hasEnded } from "../core/ref.ts";
import type { RunResult } from "../ports/host.ts";
import type { Runtime } from "../runtime/options.ts";
import { Asker } from "./ask.ts";
import type { CodeFlags, Invocation } from "./invocation.ts";
import { jsonArgument } from "./json-argument.ts";
import { describeReview } from "./report.ts";
import { loadWorkflowFile, type Origin } from "./workflow-file.ts";

export interface RunFlags {
  input?: string;
  key?: string;
  model?: string;
  ask?: boolean;
}

function exitCodeOf({ status }: RunResult): number {
  return status === "done" ? 0 : hasEnded(status) ? 1 : 3;
}

async function finish(invocation: Invocation, runtime: Runtime, id: string, ask = false): Promise<number> {
  let result = await invocation.drive(runtime, id);
  const asker = new Asker();
  const seen = new Set<string>();
  while (ask) {
    const review = result.waiting.find((item) => item.kind === "review" && !seen.has(item.id));
    if (review?.kind !== "review") break;
    seen.add(review.id);
    invocation.terminal.say(`\n${describeReview(review)}`);
    const approved = await asker.ask("Approve?");
    if (approved === undefined) continue;
    await runtime[approved ? "approve" : "deny"](review.id, { digest: review.digest });
    result = await invocation.drive(runtime, id);
    // After a denial that pauses the run, the same draft is not put to the same person again.
    if (!approved)
      for (const item of result.waiting) if (item.kind === "review" && item.denial) seen.add(item.id);
  }
  asker.close();
  await invocation.report(result, { seen });
  return exitCodeOf(result);
}

export async function run(
  invocation: Invocation,
  file: string,
  { input, key, model, ask }: RunFlags,
): Promise<number> {
  const value = input === undefined ? undefined : jsonArgument("--input", input);
  const loaded = await loadWorkflowFile(file);
  const runtime = await invocation.worker(loaded, model);
  const origin: Origin = { file: loaded.path, cwd: process.cwd(), model };
  const id = await runtime.start(loaded.workflow, value, { key, origin: JSON.stringify(origin) });
  invocation.terminal.note(`${id} (${loaded.workflow.name})`);
  return finish(invocation, runtime, id, ask);
}

export async function resume(
  invocation: Invocation,
  id: string,
  flags: CodeFlags & { ask?: boolean },
): Promise<number> {
  const reader = await invocation.reader();
  const { status } = await reader.summary(id);
  return finish(invocation, hasEnded(status) ? reader : await invocation.workerFor(id, flags), id, flags.ask);
}
