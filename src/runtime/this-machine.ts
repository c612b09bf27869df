import { randomBytes, randomUUID } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname, userInfo } from "node:os";
import { MAX_TIMER_MS } from "../executor/sleep.ts";
import type { Machine, Timer } from "../ports/machine.ts";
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

function newWorkerId(): string {
  return [machine(), process.pid, inspect(process.pid).began, randomBytes(4).toString("hex")].join(":");
}

/** Whether a worker ran on this machine and is gone. */
function isDead(worker: string): boolean {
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

function newRunId(): string {
  // These 80 bits of a UUID are all random, and Node keeps a supply of UUIDs at hand.
  const uuid = randomUUID();
  return `run_${BigInt(`0x${uuid.slice(0, 8)}${uuid.slice(24)}`)
    .toString(36)
    .padStart(16, "0")}`;
}

/** The operating system's user. A container's user may have a number and no name. */
export function systemUser(): string {
  return attempt(() => userInfo().username) || `uid ${process.getuid?.() ?? "unknown"}`;
}

function timerOf(timeout: NodeJS.Timeout): Timer {
  return {
    cancel: () => clearTimeout(timeout),
    restart: () => void timeout.refresh(),
    hold: (alive) => void (alive ? timeout.ref() : timeout.unref()),
  };
}

/** How long calls of `soon` may follow one another before timers and I/O have a turn. */
const TURN_MS = 1;
let turnBegan = -Infinity;

/** A turn of the event loop costs a tenth of a step. A tick that a promise asks for comes after all others that are ready. */
function soon(fire: () => void): void {
  if (performance.now() - turnBegan < TURN_MS) process.nextTick(fire);
  else
    setImmediate(() => {
      turnBegan = performance.now();
      fire();
    });
}

export const THIS_MACHINE: Machine = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  after: (delayMs, fire) => timerOf(setTimeout(fire, Math.min(delayMs, MAX_TIMER_MS))),
  every: (gapMs, fire) => timerOf(setInterval(fire, Math.min(gapMs, MAX_TIMER_MS))),
  soon,
  random: Math.random,
  newRunId,
  newWorkerId,
  isDead,
};
