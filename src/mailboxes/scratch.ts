import { constants } from "node:fs";
import { type FileHandle, open, realpath, rm } from "node:fs/promises";
import { resolve, sep } from "node:path";

/**
 * Opens a file that a worker has left in its scratch folder. The host can read more than the worker may, so a link
 * that leads out of the folder is refused; and so is a pipe, which would never end.
 */
export async function openLeft(scratch: string, name: string): Promise<FileHandle> {
  const path = await realpath(resolve(scratch, name));
  if (!path.startsWith(scratch + sep)) throw new Error("it is outside the scratch folder");
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  if ((await file.stat()).isFile()) return file;
  await file.close();
  throw new Error("it is not a plain file");
}

export async function discard(scratch: string | undefined): Promise<void> {
  if (scratch !== undefined) await rm(scratch, { recursive: true, force: true }).catch(() => {});
}
