import { open, stat } from "node:fs/promises";

/** The first bytes of a file, or none if it cannot be read. It is for whoever reads all of it to say why. */
export async function headOf(path: string, length: number): Promise<Buffer> {
  try {
    // Opening a pipe would wait for ever.
    if (!(await stat(path)).isFile()) return Buffer.alloc(0);
    const handle = await open(path);
    const { buffer, bytesRead } = await handle
      .read(Buffer.alloc(length), 0, length, 0)
      .finally(() => handle.close());
    return buffer.subarray(0, bytesRead);
  } catch {
    return Buffer.alloc(0);
  }
}
