import { constants, open, stat } from "node:fs/promises";
import { Unreadable } from "./failure.ts";
import { NOT_A_FILE } from "./folder.ts";
import { HEAD_BYTES } from "./format.ts";
import { describeBytes } from "./limits.ts";

/** Reads a file whole, once `recognise` has told from its start what it is and how large it may be. */
export async function load<Format>(
  path: string,
  signal: AbortSignal | undefined,
  recognise: (head: Buffer) => { format: Format; maxBytes: number },
): Promise<{ format: Format; bytes: Buffer }> {
  const found = await stat(path);
  if (!found.isFile()) throw new Unreadable(found.isDirectory() ? "it is a folder" : NOT_A_FILE);
  if (found.size === 0) throw new Unreadable("it is empty");
  // Non-blocking, so that a pipe put in the file's place since the check cannot hang the open.
  const handle = await open(path, constants.O_RDONLY | (constants.O_NONBLOCK ?? 0));
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(HEAD_BYTES), 0, HEAD_BYTES, 0);
    const { format, maxBytes } = recognise(buffer.subarray(0, bytesRead));
    if (found.size > maxBytes) throw new Unreadable(`it is larger than ${describeBytes(maxBytes)}`);
    return { format, bytes: await handle.readFile({ signal }) };
  } finally {
    await handle.close();
  }
}
