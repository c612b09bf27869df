import type { Context } from "../../graph/context.ts";
import type { Artifact } from "../../values/artifact.ts";
import type { ToolResult } from "../message.ts";
import { excerptOf } from "./excerpt.ts";
import { isMedia, type StoredOutput } from "./output.ts";
import { shorten } from "./text.ts";

/** What every provider that takes media takes. */
const SHOWN_TYPES = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;
const MAX_FILE_BYTES = 5 * 2 ** 20;
const MAX_FILES = 8;
export const USUAL_RESULT_BYTES = 4096;

/** The files of a result that go to the model as media. The rest stay stored. */
export function shownFiles(files: readonly Artifact[] = []): Artifact[] {
  return files
    .filter(
      ({ mediaType, bytes, truncated }) =>
        SHOWN_TYPES.test(mediaType) && bytes <= MAX_FILE_BYTES && !truncated,
    )
    .slice(0, MAX_FILES);
}

/** What the output tools can read of a result, by handle: its text, and each file that is not media. */
export function readablesOf({
  stored,
  files = [],
}: Pick<ToolResult, "stored" | "files">): Map<string, Artifact> {
  const readables = new Map(stored ? [[stored.handle, stored.artifact]] : []);
  for (const [index, file] of files.entries())
    if (stored && !isMedia(file.mediaType)) readables.set(fileHandle(stored.handle, index), file);
  return readables;
}

function fileHandle(handle: string, index: number): string {
  return `${handle}.${index + 1}`;
}

/** The result that a model is given for a stored output: at most `maxBytes` of text, counting `remark`. */
export async function govern(
  call: { id: string; tool: string; handle: string; maxBytes: number },
  { artifact, files, failed }: StoredOutput,
  context: Context,
  remark = "",
): Promise<ToolResult> {
  const { id, tool, handle, maxBytes } = call;
  const attached = shownFiles(files);
  const listed = files.map((file, index) => {
    const kept = isMedia(file.mediaType)
      ? "stored but not shown"
      : `stored as "${fileHandle(handle, index)}"`;
    return `${file.mediaType}, ${file.bytes} bytes, ${attached.includes(file) ? "attached" : kept}`;
  });
  const notes = [remark, listed.length > 0 ? `[Files: ${listed.join("; ")}]` : ""]
    .filter(Boolean)
    .map((note) => `${shorten(note, maxBytes / 5)}\n`)
    .join("");
  const shown = notes + (await excerptOf(artifact, handle, maxBytes - Buffer.byteLength(notes), context));
  return {
    id,
    tool,
    failed,
    shown: shown || "(no output)",
    stored: { handle, artifact },
    ...(files.length > 0 ? { files } : {}),
  };
}
