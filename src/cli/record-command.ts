import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { KeelsonError, messageOf } from "../core/error.ts";
import { record } from "../testing/kit/record.ts";
import type { Invocation } from "./invocation.ts";

/** Prints a run's recording, or writes it to a file. */
export async function recordRun(
  invocation: Invocation,
  id: string,
  { out }: { out?: string },
): Promise<number> {
  const recording = await record(await invocation.reader(), id);
  // The terminal escapes what it prints in a form that JSON reads back as the same text.
  const text = JSON.stringify(recording, undefined, 2);
  if (out === undefined) {
    invocation.terminal.result(recording, () => text);
    return 0;
  }
  try {
    await mkdir(dirname(out), { recursive: true });
    await writeFile(out, `${text}\n`);
  } catch (error) {
    throw new KeelsonError("invalid_option", `Cannot write the recording to ${out}: ${messageOf(error)}.`);
  }
  const { run, workflow, ending } = recording;
  const exchanges = recording.exchanges.length;
  invocation.terminal.result(
    { id: run, workflow, status: ending.status, exchanges, file: out },
    () =>
      `Recorded ${run} (${ending.status}, ${exchanges} ${exchanges === 1 ? "exchange" : "exchanges"}) in ${out}. In a test:\n  await replay(workflow, ${JSON.stringify(out)});`,
  );
  return 0;
}
