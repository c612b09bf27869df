import { readFileSync } from "node:fs";
import { KeelsonError, messageOf } from "../core/error.ts";
import { INSTALL, locate } from "./bubblewrap.ts";
import { describeExit } from "./exit.ts";
import { supervise } from "./supervise.ts";

/** Kernel settings, each with the value at which it forbids the namespaces that a sandbox is made of. */
const BLOCKERS = [
  ["user.max_user_namespaces", "0", "15000"],
  ["kernel.unprivileged_userns_clone", "0", "1"],
  ["kernel.apparmor_restrict_unprivileged_userns", "1", "0"],
] as const;

function kernelSetting(name: string): string | undefined {
  try {
    return readFileSync(`/proc/sys/${name.replaceAll(".", "/")}`, "utf8").trim();
  } catch {
    return undefined;
  }
}

/** What to do about a sandbox that failed with these words. */
export function remedy(failure: string, setting = kernelSetting): string {
  if (/unknown option|setuid/i.test(failure)) return INSTALL;
  const [name, value, wanted] = BLOCKERS.find(([name, value]) => setting(name) === value) ?? [];
  return name
    ? `The kernel setting ${name} is ${value}, which blocks it. An administrator can run "sysctl -w ${name}=${wanted}".`
    : "It needs user namespaces and a /proc of its own, which a container's security profile may forbid.";
}

async function probe(): Promise<void> {
  if (process.platform !== "linux")
    throw new KeelsonError(
      "sandbox_unavailable",
      "The sandbox needs Linux. Run Keelson in a Linux virtual machine.",
    );
  locate("bwrap");
  locate("prlimit");
  try {
    const { stdin, ended } = await supervise({ command: ["/bin/sh", "-c", ":"], cwd: "/", sandbox: {} });
    stdin.end();
    const exit = await ended;
    if (exit.code !== 0) throw new Error(`a trial ${describeExit(exit)}`);
  } catch (cause) {
    const failure = messageOf(cause).replace(/^Cannot start "[^"]*": /, "");
    throw new KeelsonError(
      "sandbox_unavailable",
      `The sandbox cannot be made (${failure}). ${remedy(failure)}`,
      {
        cause,
      },
    );
  }
}

let proof: Promise<void> | undefined;

/**
 * Runs a program in a real sandbox, or throws what to install or which kernel setting is in the way.
 * Success is remembered; a failure is tried again, so a repair needs no restart.
 */
export function assertSandboxWorks(): Promise<void> {
  proof ??= probe().catch((error: unknown) => {
    proof = undefined;
    throw error;
  });
  return proof;
}
