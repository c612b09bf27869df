import { readdirSync, readFileSync } from "node:fs";

/** A row of Linux's process table. */
export interface Row {
  pid: number;
  parent: number;
  session: number;
  /** With the pid, it tells a process from a later one that has the same number. */
  born: string;
  /** Dead, and only waiting to be collected. */
  dead: boolean;
  /** Its own, and that of the children that it has collected. */
  cpuMs: number;
}

/** /proc counts in hundredths of a second, whatever the kernel's own tick. */
const TICK_MS = 10;
const CLOSE_ON_EXEC = 0o2000000;

/** A process may go at any moment, and its files with it. */
function read(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** The processes numbered `least` or more. Empty where there is no such table. */
export function readTable(root = "/proc", least = 1): Row[] {
  let names: string[];
  try {
    names = readdirSync(root);
  } catch {
    return [];
  }
  return names.flatMap((name) => {
    const text = Number(name) >= least ? read(`${root}/${name}/stat`) : "";
    if (text === "") return [];
    const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
    return {
      pid: Number(name),
      parent: Number(fields[1]),
      session: Number(fields[3]),
      born: fields[19] ?? "",
      // A process whose first thread has left shows as a zombie while its other threads run.
      dead: /[ZX]/.test(fields[0] ?? "") && Number(fields[17]) <= 1,
      cpuMs: fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks) * TICK_MS, 0),
    };
  });
}

/** The number given to the newest process. */
export function newestPid(): number {
  return Number(read("/proc/loadavg").split(" ")[4]);
}

/** What the sandbox whose first process is `init` uses, read from its own table so that the cost is its size. */
export function measureSandbox(init: number): { cpu: number; memory: number } {
  const root = `/proc/${init}/root/proc`;
  const used = { cpu: 0, memory: 0 };
  for (const { pid, cpuMs } of readTable(root)) {
    used.cpu += cpuMs;
    for (const [, kb] of read(`${root}/${pid}/status`).matchAll(/^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)/gm))
      used.memory += Number(kb) * 1024;
  }
  return used;
}

/** This process's descriptors that stay open in its children. Node opens none so, but may be handed some. */
export function inheritableDescriptors(): number[] {
  return readdirSync("/proc/self/fdinfo")
    .map(Number)
    .filter((fd) => {
      const flags = /^flags:\s*(\d+)/m.exec(read(`/proc/self/fdinfo/${fd}`))?.[1];
      return flags !== undefined && (Number.parseInt(flags, 8) & CLOSE_ON_EXEC) === 0;
    });
}
