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
  newScratch(task: string): Promise<string>;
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

/** Stores all of a stream, and gives the end of it as text. */
async function keep(
  stream: Readable,
  mostBytes: number,
  context: Context,
): Promise<[Artifact, text: string, whole: boolean]> {
  const chunks: Buffer[] = [];
  let [bytes, whole] = [0, true];
  // The store may stop reading when the envelope is full, and a worker must not block on a full pipe.
  const source = stream.iterator({ destroyOnReturn: false });
  const note = (chunk: Buffer): Buffer => {
    context.progress();
    chunks.push(chunk);
    for (bytes += chunk.length; bytes - (chunks[0]?.length ?? 0) >= mostBytes; whole = false)
      bytes -= chunks.shift()?.length ?? 0;
    return chunk;
  };
  async function* noted(): AsyncGenerator<Buffer> {
    for await (const chunk of source) yield note(chunk);
  }
  try {
    const artifact = await context.store(noted(), "text/plain");
    for await (const chunk of stream) note(chunk);
    return [artifact, Buffer.concat(chunks).toString(), whole];
  } finally {
    stream.resume();
  }
}

async function watch(worker: Running, context: Context): Promise<Shift> {
  try {
    const [[stdout, text, whole], [stderr], exit] = await Promise.all([
      keep(worker.stdout, MAX_REPORT_BYTES, context),
      keep(worker.stderr, 1, context),
      worker.ended,
    ]);
    const trimmed = text.trim();
    const printed = reportIn(trimmed);
    return {
      exit,
      printed,
      text: whole ? trimmed : undefined,

      artifacts: { stdout, stderr },
    };
  } finally {
    await worker.stop();
  }
}

/** A new process for each attempt, which ends with it. */
export const FRESH: Crew = {
  async newScratch(task) {
    await mkdir(folderOf(task), { recursive: true, mode: 0o700 });
    return newFolder(await realpath(folderOf(task)));
  },
  async begin(task, launch, context) {
    const worker = await launch(task.scratch, task).catch(async (error: unknown) => {
      await discard(task.scratch);
      throw error;
    });
    worker.stdin.end(`${JSON.stringify(task)}\n`);
    return { pid: worker.pid, shift: watch(worker, context) };
  },
};
