import { setTimeout as delay } from "node:timers/promises";
import { newestPid, readTable } from "./table.ts";

/** From SIGTERM to SIGKILL. */
const GRACE_MS = 1000;
const LONGEST_POLL_MS = 50;
/** Too short for process numbers to go all the way round. */
const YOUNG_MS = 500;

function send(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

/** The processes of one session and their descendants. Without /proc, its process group. */
export class Tree {
  readonly #leader: number;
  readonly #since = performance.now();
  /** One that left the session stays a member after the parent that led to it has died. */
  readonly #seen = new Map<number, string>();

  constructor(leader: number) {
    this.#leader = leader;
  }

  /**
   * Resolves once all are gone. The `keepers` hold a sandbox open, outermost first, so they get no SIGTERM:
   * `dismiss` tells them to leave when they are alone.
   */
  async end(keepers: readonly number[], dismiss: () => void): Promise<void> {
    const deadline = performance.now() + GRACE_MS;
    let warned = false;
    for (let round = 0; ; round++) {
      const members = this.#members();
      if (members.length === 0) return;
      const others = members.filter((pid) => !keepers.includes(pid));
      if (performance.now() >= deadline) {
        // One signal to the group also catches what was forked since the table was read.
        const holder = keepers.findLast((pid) => members.includes(pid)) ?? -this.#leader;
        for (const pid of [holder, ...others]) send(pid, "SIGKILL");
      } else if (others.length === 0) dismiss();
      else if (!warned) {
        warned = true;
        for (const pid of others) send(pid, "SIGTERM");
      }
      await delay(Math.min(2 ** round, LONGEST_POLL_MS));
    }
  }

  /** Leaves out what the host has no right to signal, which it could wait for without end. */
  #members(): number[] {
    const leader = this.#leader;
    if (process.platform !== "linux") return send(-leader, 0) ? [-leader] : [];
    // Most programs are brief, and then only the few processes newer than they are need reading.
    const young = performance.now() - this.#since < YOUNG_MS && newestPid() >= leader;
    const table = readTable("/proc", young ? leader : 1);
    const members = new Set(
      table.filter((row) => row.session === leader || this.#seen.get(row.pid) === row.born),
    );
    for (const member of members) {
      this.#seen.set(member.pid, member.born);
      for (const row of table) if (row.parent === member.pid) members.add(row);
    }
    return [...members].filter((row) => !row.dead && send(row.pid, 0)).map((row) => row.pid);
  }
}
