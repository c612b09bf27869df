import { randomUUID } from "node:crypto";
import { mkdir, open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";

/** The file appears whole or not at all, and is on disk before this returns. If it throws, the file is as it was. */
export async function writeWhole(path: string, content: string | Uint8Array): Promise<void> {
  const partial = `${path}.${randomUUID().slice(0, 8)}.partial`;
  try {
    await mkdir(dirname(path), { recursive: true });
    const file = await open(partial, "wx");
    await file
      .writeFile(content)
      .then(() => file.sync())
      .finally(() => file.close());
    await rename(partial, path);
  } catch (cause) {
    await rm(partial, { force: true }).catch(() => {});
    const { code, message } = cause as NodeJS.ErrnoException;
    throw new Error(`Cannot write ${path}: ${code === "ENOSPC" ? "the disk is full" : message}.`, { cause });
  }
  // Some systems cannot sync a folder. The file is in place either way.
  const folder = await open(dirname(path), "r").catch(() => undefined);
  await folder?.sync().catch(() => {});
  await folder?.close();
}
