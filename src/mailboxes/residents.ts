import type { Context } from "../graph/context.ts";
import type { Exit, Running } from "../process/index.ts";
import { type Crew, type Launch, newFolder, type Shift } from "./crew.ts";
import { jsonIn, MAX_REPORT_BYTES, reportIn, type TaskMessage } from "./protocol.ts";
import { discard } from "./scratch.ts";

/** A worker is replaced after this many tasks, so that what it leaks stays bounded. */
const TASKS_PER_LIFE = 1000;

/** One long-lived worker: a line of JSON in for each task, and a line of JSON out that names its attempt. */
class Resident {
  readonly worker: Running;
  tasks = 0;
  lastTask?: string;
  alive = true;
  #line = "";
  #said = { stdout: "", stderr: "" };
  #waiting?: { attempt: string; end(how: { printed?: string; exit?: Exit }): void };

  constructor(worker: Running) {
    this.worker = worker;
    worker.stdout.setEncoding("utf8").on("data", (text: string) => this.#hear(text));
    worker.stderr.setEncoding("utf8").on("data", (text: string) => this.#note("stderr", text));
    void worker.ended.then((exit) => {
      this.alive = false;
      this.#waiting?.end({ exit });
    });
  }

  async work(task: TaskMessage, context: Context): Promise<Shift> {
    this.tasks++;
    this.lastTask = task.task;
    this.#said = { stdout: "", stderr: "" };
    let overdue = false;
    const stop = (): void => void this.worker.stop();
    const timer = setTimeout(() => {
      overdue = true;
      stop();
    }, task.budget.timeMs);
    context.signal.addEventListener("abort", stop);
    const { printed, exit } = await new Promise<{ printed?: string; exit?: Exit }>((end) => {
      this.#waiting = { attempt: task.attempt, end };
      this.worker.stdin.write(`${JSON.stringify(task)}\n`);
      if (context.signal.aborted) stop();
    });
    this.#waiting = undefined;
    // One that is out of step could answer the next task with this one's report.
    if (printed !== undefined && Object(jsonIn(printed)).attempt !== task.attempt) await this.worker.stop();
    clearTimeout(timer);
    context.signal.removeEventListener("abort", stop);
    const { stdout, stderr } = this.#said;
    const artifacts = { stdout: await context.store(stdout), stderr: await context.store(stderr) };
    // A resident that exits has not answered, whatever its exit code.
    const ended = exit && (overdue ? { ...exit, limit: "time" as const } : exit);
    return { printed, exit: ended, artifacts };
  }

  #hear(text: string): void {
    this.#note("stdout", text);
    const lines = text.split("\n");
    lines[0] = this.#line + lines[0];
    this.#line = (lines.pop() ?? "").slice(0, MAX_REPORT_BYTES);
    for (const line of lines) {
      const printed = Object(jsonIn(line)).attempt === this.#waiting?.attempt ? line : reportIn(line);
      if (printed !== undefined) this.#waiting?.end({ printed });
    }
  }

  #note(stream: "stdout" | "stderr", text: string): void {
    if (this.#said[stream].length < MAX_REPORT_BYTES) this.#said[stream] += text;
  }
}

/** The resident workers of one mailbox in one process. There are as many as have been needed at once. */
export class Residents implements Crew {
  readonly resident = true;
  readonly #all = new Set<Resident>();
  readonly #idle: Resident[] = [];
  #home?: Promise<string>;

  async newScratch(): Promise<string> {
    this.#home ??= newFolder();
    return newFolder(await this.#home);
  }

  abandon({ scratch }: TaskMessage): Promise<void> {
    return discard(scratch);
  }

  async begin(task: TaskMessage, launch: Launch, context: Context): ReturnType<Crew["begin"]> {
    // What went wrong may lie in the worker, which would then spoil this attempt and later tasks too.
    if (task.number > 1) {
      // If that one has gone on to another task, the last to have rested gives up its place.
      const suspect = this.#idle.findIndex(({ lastTask }) => lastTask === task.task);
      await this.#idle.splice(suspect, 1)[0]?.worker.stop();
    }
    let idle = task.number > 1 ? undefined : this.#idle.pop();
    while (idle && !idle.alive) idle = this.#idle.pop();
    const resident = idle ?? new Resident(await launch(await (this.#home as Promise<string>)));
    if (!idle) void resident.worker.ended.then(() => this.#all.delete(resident));
    this.#all.add(resident);
    const shift = resident.work(task, context).finally(() => {
      if (resident.tasks < TASKS_PER_LIFE && !context.signal.aborted) this.#idle.push(resident);
      else void resident.worker.stop();
    });
    return { pid: resident.worker.pid, shift };
  }

  async close(): Promise<void> {
    await Promise.all([...this.#all].map(({ worker }) => worker.stop()));
    await discard(await this.#home);
  }
}
