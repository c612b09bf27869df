import type JSZip from "jszip";
import { Unreadable } from "./failure.ts";
import { describeBytes, type Limits } from "./limits.ts";

/** Opens a ZIP file, as which Office saves. `damaged` is the reason to give if it is none. */
export async function openArchive(bytes: Buffer, damaged: string): Promise<JSZip> {
  const { default: Zip } = await import("jszip");
  return Zip.loadAsync(bytes).catch((): never => {
    throw new Unreadable(damaged);
  });
}

/** Refuses an archive whose XML is too large, before any of it is held in memory. */
export async function checkUnzippedSize(
  zip: JSZip,
  damaged: string,
  limits: Limits,
  signal: AbortSignal | undefined,
): Promise<void> {
  let roomBytes = limits.unzippedBytes;
  for (const part of zip.file(/\.(xml|rels)$/i)) {
    signal?.throwIfAborted();
    roomBytes -= await unzippedSize(part, roomBytes, damaged);
    if (roomBytes < 0) throw new Unreadable(`it unzips to more than ${describeBytes(limits.unzippedBytes)}`);
  }
}

/** Counts by unzipping, and stops past `roomBytes`: the size that an archive declares can be wrong. */
function unzippedSize(part: JSZip.JSZipObject, roomBytes: number, damaged: string): Promise<number> {
  return new Promise((resolve, reject): void => {
    let size = 0;
    const stream = part.nodeStream();
    stream.on("data", (chunk: Buffer): void => {
      size += chunk.length;
      if (size <= roomBytes) return;
      stream.pause();
      resolve(size);
    });
    stream.on("end", (): void => resolve(size));
    stream.on("error", (): void => reject(new Unreadable(damaged)));
  });
}
