import { mkdir, mkdtemp, realpath } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type { Context } from "../graph/context.ts";
import type { Exit, Running } from "../process/index.ts";
import type { Artifact } from "../values/artifact.ts";
import { sha256 } from "../values/digest.ts";
import { MAX_REPORT_BYTES, reportIn, type TaskMessage } from "./protocol.ts";
import { discard } from "./scratch.ts";

/** How a worker's turn at one task ended. */
export interface Shift {
  /** Absent for a resident worker that is still running. */
  exit?: Exit;
  /** The report that it printed, if it did. */
  printed?: string;
  /** All of its standard output, unless that is more than a report may be. */
  text?: string;
  artifacts: Record<"stdout" | "stderr", Artifact>;
}

/** Starts a worker that may write in one folder. It rejects only if nothing was started. */
export type Launch = (writable: string, task?: TaskMessage) => Promise<Running>;

/** A way of getting tasks to worker processes. */
export interface Crew {
  /** Whether a worker outlives its task, so that an exit is no answer and a report must name its attempt. */
  readonly resident: boolean;
  newScratch(task: string): Promise<string>;
  /** Removes what a task has left, when no verdict will come to do so. */
  abandon(task: TaskMessage): Promise<void>;
  /** Resolves once a worker has the task. It rejects only if none ever had. */
  begin(task: TaskMessage, launch: Launch, context: Context): Promise<{ pid: number; shift: Promise<Shift> }>;
}

/** Holds the scratch folders of one task's attempts, so that those which a kill has left go with the next verdict. */
export function folderOf(task: string): string {
  return join(tmpdir(), `keelson-${sha256(task).slice(0, 20)}`);
}

export async function newFolder(within?: string): Promise<string> {
  return mkdtemp(join(within ?? (await realpath(tmpdir())), "keelson-"));
}

/** Stores all of a stream, and shows each chunk to `see`. */
async function keep(stream: Readable, context: Context, see?: (chunk: Buffer) => void): Promise<Artifact> {
  // The store may stop reading when the envelope is full, and a worker must not block on a full pipe.
  const source = stream.iterator({ destroyOnReturn: false });
  const note = (chunk: Buffer): Buffer => {
    context.progress();
    see?.(chunk);
    return chunk;
  };
  async function* noted(): AsyncGenerator<Buffer> {
    for await (const chunk of source) yield note(chunk);
  }
  try {
    const artifact = await context.store(noted(), "text/plain");
    for await (const chunk of stream) note(chunk);
    return artifact;
  } finally {
    stream.resume();
  }
}

async function watch(worker: Running, context: Context): Promise<Shift> {
  // Only as much of the end of stdout is held as a report may take.
  const chunks: Buffer[] = [];
  let [bytes, whole] = [0, true];
  const hold = (chunk: Buffer): void => {
    chunks.push(chunk);
    for (bytes += chunk.length; bytes - (chunks[0]?.length ?? 0) >= MAX_REPORT_BYTES; whole = false)
      bytes -= chunks.shift()?.length ?? 0;
  };
  try {
    const [stdout, stderr, exit] = await Promise.all([
      keep(worker.stdout, context, hold),
      keep(worker.stderr, context),
      worker.ended,
    ]);
    const text = Buffer.concat(chunks).toString().trim();
    return { exit, printed: reportIn(text), text: whole ? text : undefined, artifacts: { stdout, stderr } };
  } finally {
    await worker.stop();
  }
}

/** A new process for each attempt, which ends with it. */
export const FRESH: Crew = {
  resident: false,
  async newScratch(task) {
    await mkdir(folderOf(task), { recursive: true, mode: 0o700 });
    return newFolder(await realpath(folderOf(task)));
  },
  abandon: ({ task }) => discard(folderOf(task)),
  async begin(task, launch, context) {
    const worker = await launch(task.scratch, task).catch(async (error: unknown) => {
      await discard(task.scratch);
      throw error;
    });
    worker.stdin.end(`${JSON.stringify(task)}\n`);
    return { pid: worker.pid, shift: watch(worker, context) };
  },
};
