import { KeelsonError } from "../core/error.ts";
import type { Resolution } from "../core/events.ts";
import { hasEnded } from "../core/ref.ts";
import type { Answered, Raise } from "../ports/host.ts";
import type { Runtime } from "../runtime/options.ts";
import { splitId } from "../values/run-id.ts";
import { fileToEdit, openEditor } from "./editor.ts";
import type { CodeFlags, Invocation } from "./invocation.ts";
import { jsonArgument } from "./json-argument.ts";

export interface AnswerFlags extends CodeFlags {
  note?: string;
  digest?: string;
}

/** Records an answer, then carries the run on if its code is at hand. The answer stands either way. */
async function answer(
  invocation: Invocation,
  id: string,
  flags: AnswerFlags,
  give: (runtime: Runtime) => Promise<Answered>,
  needsCode = false,
): Promise<number> {
  const { terminal } = invocation;
  const reader = await invocation.reader();
  const isOver = async (): Promise<boolean> =>
    hasEnded((await (await invocation.reader()).summary(splitId(id).run)).status);
  // The workflow's secrets must be known before a note or a receipt is stored, so its code is loaded first.
  let worker: Runtime | undefined;
  let obstacle: KeelsonError | undefined;
  try {
    if (!(await isOver())) worker = await invocation.workerFor(id, flags);
  } catch (error) {
    if (needsCode || !(error instanceof KeelsonError) || error.code === "not_found") throw error;
    obstacle = error;
  }
  const runtime = worker ?? (obstacle ? await invocation.reader() : reader);
  const { run, recorded } = await give(runtime).catch(async (error: unknown) => {
    if (
      !(error instanceof KeelsonError) ||
      !["not_found", "digest_mismatch", "not_open", "already_answered"].includes(error.code)
    )
      throw error;
    const root = splitId(id).run;
    throw new KeelsonError(
      error.code,
      `${error.message}\nSee what is waiting: ${invocation.hint("show", root)}`,
      { details: { ...error.details } },
    );
  });
  invocation.progress.pause();
  terminal.note(recorded ? "Recorded." : "That answer was already recorded; nothing changed.");

  const isTask = (await runtime.summary(run)).mailbox !== undefined;
  const result = worker && !isTask ? await invocation.drive(worker, run) : await runtime.show(run);
  if (obstacle && !isTask && (result.status === "running" || result.status === "queued"))
    terminal.note(`This command cannot carry the run on. ${obstacle.message}`);
  await invocation.report(result, { more: { recorded } });
  return 0;
}

export function approve(invocation: Invocation, id: string, flags: AnswerFlags): Promise<number> {
  const { digest, note } = flags;
  if (digest === undefined) {
    const root = splitId(id).run;
    throw new KeelsonError(
      "invalid_option",
      `An approval needs --digest, which ties it to what you read. To see both: ${invocation.hint("show", root)}`,
    );
  }
  return answer(invocation, id, flags, (runtime) => runtime.approve(id, { digest, note }));
}

export function deny(invocation: Invocation, id: string, flags: AnswerFlags): Promise<number> {
  return answer(invocation, id, flags, (runtime) =>
    runtime.deny(id, { digest: flags.digest, note: flags.note }),
  );
}

export function signal(
  invocation: Invocation,
  [id = "", name = ""]: string[],
  flags: AnswerFlags & { value?: string; key?: string },
): Promise<number> {
  const value = flags.value === undefined ? undefined : jsonArgument("--value", flags.value);
  return answer(invocation, id, flags, (runtime) =>
    runtime.signal(id, name, value, { key: flags.key, note: flags.note }),
  );
}

export function cancel(invocation: Invocation, id: string, flags: AnswerFlags): Promise<number> {
  return answer(invocation, id, flags, (runtime) => runtime.cancel(id, { note: flags.note }));
}

export async function revise(
  invocation: Invocation,
  id: string,
  flags: AnswerFlags & { value?: string },
): Promise<number> {
  let { value: argument, digest } = flags;
  if (argument === undefined) {
    const root = splitId(id).run;
    const review = (await (await invocation.reader()).show(root)).waiting.find((item) => item.id === id);
    if (review?.kind !== "review")
      throw new KeelsonError(
        "not_found",
        `There is no open review with the id ${JSON.stringify(id)}. See what is waiting: ${invocation.hint("show", root)}`,
      );
    if (!review.editable)
      throw new KeelsonError("not_editable", `${id} cannot be revised: it declares no schema for edits.`);
    const file = fileToEdit(review.payload);
    digest ??= review.digest;
    argument = `@${file}`;
    const command = invocation.hint("revise", id, "--digest", digest, "--value", argument);
    if (!openEditor(file)) {
      invocation.terminal.result(
        { file, command },
        () => `The payload is in ${file}. Edit it, then:\n  ${command}`,
      );
      return 0;
    }
    invocation.terminal.note(`If the edit is refused, mend ${file}, then:\n  ${command}`);
  }
  const value = jsonArgument("--value", argument);
  return answer(
    invocation,
    id,
    flags,
    (runtime) => runtime.revise(id, { value, digest, note: flags.note }),
    true,
  );
}

export function resolve(
  invocation: Invocation,
  id: string,
  flags: AnswerFlags & { [R in Resolution]?: boolean } & { receipt?: string },
): Promise<number> {
  const [resolution, another] = (["happened", "absent", "abandon"] as const).filter((name) => flags[name]);
  if (!resolution || another)
    throw new KeelsonError("invalid_option", "Give exactly one of --happened, --absent and --abandon.");
  if (flags.receipt !== undefined && resolution !== "happened")
    throw new KeelsonError("invalid_option", "--receipt goes with --happened.");
  const receipt = flags.receipt === undefined ? undefined : jsonArgument("--receipt", flags.receipt);
  return answer(invocation, id, flags, (runtime) =>
    runtime.resolve(id, { resolution, receipt, note: flags.note }),
  );
}

export function raise(invocation: Invocation, id: string, flags: AnswerFlags & Raise): Promise<number> {
  const { tokens, usd, calls, bytes, time, note } = flags;
  if ([tokens, usd, calls, bytes, time].every((amount) => amount === undefined))
    throw new KeelsonError(
      "invalid_option",
      "Say how much to add, with --tokens, --usd, --calls, --bytes or --time.",
    );
  return answer(invocation, id, flags, (runtime) =>
    runtime.raise(id, { tokens, usd, calls, bytes, time, note }),
  );
}
