import { randomBytes } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname, userInfo } from "node:os";
import type { RunRecord } from "../ports/store.ts";
import { sha256 } from "../values/digest.ts";

function attempt(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}

let machineId: string | undefined;

/** Equal for two processes only if a process id means the same to both: one boot, one namespace. */
function machine(): string {
  const boot = (): string => readFileSync("/proc/sys/kernel/random/boot_id", "utf8");
  machineId ??= sha256(hostname() + attempt(boot) + attempt(() => readlinkSync("/proc/self/ns/pid"))).slice(
    0,
    12,
  );
  return machineId;
}

/** Where Linux says so, whether a process is a zombie, and when it began, which tells a reused id apart. */
function inspect(pid: number): { zombie: boolean; began: string } {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return { zombie: fields[0] === "Z", began: fields[19] ?? "" };
}

export function newWorkerId(): string {
  return [machine(), process.pid, inspect(process.pid).began, randomBytes(4).toString("hex")].join(":");
}

/** Whether a worker ran on this machine and is gone. A wrong yes is safe: commits are fenced anyway. */
export function isDead(worker: string): boolean {
  const [where, pid, began] = worker.split(":");
  if (where !== machine()) return false;
  try {
    process.kill(Number(pid), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
  const now = inspect(Number(pid));
  return now.zombie || (now.began !== "" && now.began !== began);
}

export function isAttended({ owner, dueAt = 0 }: RunRecord): boolean {
  return owner !== undefined && dueAt > Date.now() && !isDead(owner);
}

export function newRunId(): string {
  return `run_${BigInt(`0x${randomBytes(10).toString("hex")}`)
    .toString(36)
    .padStart(16, "0")}`;
}

/** The operating system's user. A container's user may have a number and no name. */
export function systemUser(): string {
  return attempt(() => userInfo().username) || `uid ${process.getuid?.() ?? "unknown"}`;
}
