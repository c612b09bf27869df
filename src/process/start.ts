import { assertSandboxWorks } from "./probe.ts";
import type { ProcessOptions, Running } from "./running.ts";
import { supervise } from "./supervise.ts";

/**
 * Starts a program with a clean environment. It rejects only when the program provably never started,
 * and never runs a program outside the sandbox that was asked for.
 *
 * What the program leaves behind is ended when it exits, and all of it is killed if the host dies. Without
 * a sandbox, a process can slip away from both by starting a session of its own (`setsid`), as daemons do.
 */
export async function startProcess(options: ProcessOptions): Promise<Running> {
  if (options.sandbox !== undefined) await assertSandboxWorks();
  return supervise(options);
}
