import type { Readable } from "node:stream";
import { messageOf } from "../../core/error.ts";
import type { Context } from "../../graph/context.ts";
import { Rejected } from "../../graph/effect.ts";
import { type Duration, Settings } from "../../graph/settings.ts";
import {
  checkSandbox,
  type Exit,
  type ProcessOptions,
  type Sandbox,
  startProcess,
} from "../../process/index.ts";
import type { Artifact } from "../../values/artifact.ts";

export interface CommandOptions {
  /** Unless set, one that grants nothing. With `false` the command can do all that the host can. */
  sandbox?: Sandbox | false;
  /** The host's unless set. In a sandbox that does not grant it, it looks empty. */
  cwd?: string;
  /** Beside PATH, HOME, LANG, TZ and TMPDIR. Nothing else is inherited. */
  env?: Readonly<Record<string, string>>;
  /** For each command. If the sandbox sets `time` too, the lesser holds. */
  timeout?: Duration;
}

export interface CommandResult {
  exit: Exit;
  stdout: Artifact;
  stderr: Artifact;
}

async function* withProgress(stream: Readable, context: Context): AsyncGenerator<Buffer> {
  for await (const chunk of stream) {
    context.progress();
    yield chunk;
  }
}

/** Runs a program to its end as part of an attempt, and gives what `keep` made of each of its outputs. */
export async function runWithin<Kept>(
  context: Context,
  { input, ...options }: Omit<ProcessOptions, "signal"> & { input?: string | Uint8Array },
  keep: (output: AsyncIterable<Buffer>) => Promise<Kept>,
): Promise<{ exit: Exit; stdout: Kept; stderr: Kept }> {
  const running = await startProcess({ ...options, signal: context.signal }).catch((cause: unknown) => {
    throw new Rejected(messageOf(cause), { cause });
  });
  try {
    running.stdin.end(input);
    const [exit, stdout, stderr] = await Promise.all([
      running.ended,
      keep(withProgress(running.stdout, context)),
      keep(withProgress(running.stderr, context)),
    ]);
    if (exit.stopped) context.signal.throwIfAborted();
    return { exit, stdout, stderr };
  } finally {
    await running.stop();
  }
}

/**
 * Runs a program and its arguments, with no shell, and stores what it prints. A bad exit is a result, not an
 * error. It throws `Rejected` if the program never started, and the signal's reason if the attempt is stopped.
 */
export async function runCommand(
  context: Context,
  command: readonly string[],
  options: CommandOptions & { input?: string | Uint8Array } = {},
): Promise<CommandResult> {
  const settings = new Settings("runCommand", "invalid_option");
  settings.only(options, ["sandbox", "cwd", "env", "timeout", "input"]);
  const { sandbox = {}, cwd = process.cwd(), env, timeout, input } = options;
  if (sandbox !== false) checkSandbox(sandbox, settings);
  if (input !== undefined && typeof input !== "string" && !(input instanceof Uint8Array))
    settings.refuse("input must be text or bytes.");
  const timeMs = settings.duration(timeout, "timeout");
  return runWithin(context, { command, cwd, env, input, timeMs, sandbox: sandbox || undefined }, (output) =>
    context.store(output, "text/plain"),
  );
}
