import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import type { Duplex, Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { messageOf } from "../core/error.ts";
import { Settings } from "../graph/settings.ts";
import { describeExit, type Exit } from "./exit.ts";
import { INFO_FD, launch, REPORT_FD } from "./launch.ts";
import { Output } from "./output.ts";
import type { ProcessOptions, Running } from "./running.ts";
import { limitsOf, type SandboxLimits } from "./sandbox.ts";
import { measureSandbox } from "./table.ts";
import { Tree } from "./tree.ts";
import { watch } from "./watchdog.ts";

const SAMPLE_MS = 100;

function exitOfStatus(status: number): Exit {
  const [signal] = Object.entries(constants.signals).find(([, number]) => number === status - 128) ?? [];
  return signal ? { code: null, signal } : { code: status, signal: null };
}

/** Watches one launched program from its first word to the end of its tree. */
class Supervisor {
  readonly running: Running;
  /** Whether the program was reached. If not, `report` may say why. */
  readonly started: Promise<boolean>;
  report = "";
  readonly #tree: Tree;
  readonly #reports: Duplex;
  readonly #keepers: number[] = [];
  #cause?: Pick<Exit, "limit" | "stopped">;
  #over = false;
  #ending?: Promise<void>;

  constructor(child: ChildProcess, pid: number, limits: SandboxLimits, { sandbox, signal }: ProcessOptions) {
    this.#tree = new Tree(pid);
    const release = watch(pid);
    let room = limits.output;
    const admit = (bytes: number): number => {
      const admitted = Math.min(bytes, room);
      room -= admitted;
      if (admitted < bytes) this.#cut({ limit: "output" });
      return admitted;
    };
    const stdout = new Output(child.stdout as Readable, admit);
    const stderr = new Output(child.stderr as Readable, admit);
    const reports = child.stdio[REPORT_FD] as Duplex;
    this.#reports = reports;
    const reported = new Promise((resolve) => reports.on("close", resolve));
    this.started = Promise.all([this.#listen(reports), sandbox && this.#findKeepers(child, pid)]).then(
      ([started]) => started,
    );

    const since = performance.now();
    const tick = (): void => {
      const leftMs = limits.time - (performance.now() - since);
      if (leftMs <= 0) this.#stop({ limit: "time" });
      else this.#sample(limits);
      timer = setTimeout(tick, leftMs > 0 ? Math.min(SAMPLE_MS, leftMs) : SAMPLE_MS);
    };
    let timer =
      limits.time < Infinity || sandbox ? setTimeout(tick, Math.min(SAMPLE_MS, limits.time)) : undefined;
    const abort = (): void => this.#stop({ stopped: true });
    signal?.addEventListener("abort", abort);

    const ended = new Promise<Exit>((resolve) =>
      child.on("exit", (code, signal) => resolve({ code, signal })),
    ).then(async (outer): Promise<Exit> => {
      this.#over = true;
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      await this.#end();
      release();
      await Promise.all([stdout.finish(), stderr.finish(), reported]);
      const status = sandbox && (/^exit (\d+)$/m.exec(this.report)?.[1] ?? outer.code);
      const exit = status === undefined || status === null ? outer : exitOfStatus(Number(status));
      return { ...exit, ...(this.#cause ?? (sandbox && exit.signal === "SIGXCPU" && { limit: "cpu" })) };
    });
    const stop = (): Promise<Exit> => {
      abort();
      return ended;
    };
    this.running = {
      pid,
      stdin: child.stdin as Writable,
      stdout: stdout.stream,
      stderr: stderr.stream,
      ended,
      stop,
    };
  }

  #listen(reports: Readable): Promise<boolean> {
    return new Promise((resolve) => {
      reports.on("close", () => resolve(false));
      reports.on("data", (chunk) => {
        this.report = (this.report + chunk).slice(0, 100);
        if (this.report.startsWith("started")) resolve(true);
        if (!this.report.includes("exit")) return;
        this.#over = true;
        if (this.report.includes("crowded")) void this.#end();
      });
    });
  }

  async #findKeepers(child: ChildProcess, pid: number): Promise<void> {
    const info = await text(child.stdio.at(INFO_FD) as Readable).catch(() => "");
    const init = /"child-pid": *(\d+)/.exec(info)?.[1];
    if (init) this.#keepers.push(pid, Number(init));
  }

  #sample(limits: SandboxLimits): void {
    const [, init] = this.#keepers;
    // Until the sandbox is built, the table seen through its first process is the host's.
    if (init === undefined || !this.report.startsWith("started")) return;
    const used = measureSandbox(init);
    for (const limit of ["cpu", "memory"] as const) if (used[limit] > limits[limit]) this.#stop({ limit });
  }

  /** What comes after the program's own exit is not the cause of it. */
  #stop(cause: Pick<Exit, "limit" | "stopped">): void {
    if (this.#over) void this.#end();
    else this.#cut(cause);
  }

  #cut(cause: Pick<Exit, "limit" | "stopped">): void {
    this.#cause ??= cause;
    void this.#end();
  }

  #end(): Promise<void> {
    this.#ending ??= this.#tree.end(this.#keepers, () => this.#reports.end());
    return this.#ending;
  }
}

/** Starts a program without asking first whether a sandbox can be had. */
export async function supervise(options: ProcessOptions): Promise<Running> {
  const { command, sandbox, signal, timeMs, outputBytes } = options;
  signal?.throwIfAborted();
  const settings = new Settings(`Cannot start ${JSON.stringify(command?.[0] ?? "")}`, "tool_unavailable");
  for (const [name, value] of Object.entries({ timeMs, outputBytes }))
    if (value !== undefined && !(value >= 0)) settings.refuse(`${name} must be zero or more.`);
  const boxed = sandbox === undefined ? undefined : limitsOf(sandbox, settings);
  const lesser = (name: "time" | "output", given: number | undefined): number => {
    const limit = boxed?.[name] ?? Infinity;
    return sandbox?.[name] === undefined ? (given ?? limit) : Math.min(limit, given ?? limit);
  };
  const limits = {
    ...(boxed ?? { cpu: Infinity, memory: Infinity }),
    time: lesser("time", timeMs),
    output: lesser("output", outputBytes),
  };

  const child = launch(options, boxed, settings);
  if (child.pid === undefined) return settings.refuse(`${messageOf((await once(child, "error"))[0])}.`);
  const supervisor = new Supervisor(child, child.pid, limits, options);
  const { running } = supervisor;
  if (await supervisor.started) return running;

  const exit = await running.ended;
  signal?.throwIfAborted();
  if (!supervisor.report.startsWith("missing"))
    return settings.refuse(
      (await text(running.stderr)).trim() || `it ${describeExit(exit)} before it began.`,
    );
  const where = command[0]?.includes("/") ? "at that path" : "of that name on the PATH";
  const hint = sandbox
    ? " A sandbox sees only the system's folders and those in its `read` and `write`."
    : "";
  return settings.refuse(`there is no executable program ${where}.${hint}`);
}
