import type { Readable, Writable } from "node:stream";
import type { Exit } from "./exit.ts";
import type { Sandbox } from "./sandbox.ts";

export interface ProcessOptions {
  /** The program and its arguments. No shell reads them unless the program is one. */
  command: readonly string[];
  /** In a sandbox that does not grant it, it looks empty. */
  cwd: string;
  /** Beside PATH, HOME, LANG, TZ and TMPDIR, which it may replace. Nothing else is inherited. */
  env?: Readonly<Record<string, string>>;
  /** Without one, the program can do all that the host can. */
  sandbox?: Sandbox;
  /** Replaces the sandbox's default; if the sandbox sets `time`, the lesser holds. Otherwise no limit. */
  timeMs?: number;
  /** Standard output and standard error together. It combines with the sandbox's as `timeMs` does. */
  outputBytes?: number;
  /** Stops the program. If it has already fired, nothing starts and its reason is thrown. */
  signal?: AbortSignal;
}

export interface Running {
  /** The leader of its process group: the program itself, or the sandbox round it. */
  pid: number;
  /** What is written after the program has closed it is dropped. */
  stdin: Writable;
  /** Both can be read even after `ended`. A program waits once 16 MB of either is unread. */
  stdout: Readable;
  stderr: Readable;
  /** Resolves once the program and all that it started are gone. It never rejects. */
  ended: Promise<Exit>;
  /** SIGTERM to the whole tree, then SIGKILL after a second. Gives `ended`. */
  stop(): Promise<Exit>;
}
