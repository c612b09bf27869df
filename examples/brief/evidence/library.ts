import { join } from "node:path";
import { type Context, digestOf, type SearchIndex } from "keelson";
import { type ListedFile, type Reading, readDocument, resolveFolder, type Unread } from "keelson/documents";

const MAX_HELD_CHARS = 64_000_000;
const MAX_HELD_FILES = 10_000;

/** Where a folder's index is kept. A node's context is one. */
export type Library = Pick<Context, "index"> & { readonly signal?: AbortSignal };

/** What a folder holds. */
export interface Survey {
  /** How many files were read. */
  read: number;
  /** Every file, folder or set of pages that is not searched. */
  unread: Unread[];
}

/** A folder's index. Every run that asks about the folder shares it. */
export async function indexOf(folder: string, library: Library): Promise<SearchIndex> {
  return library.index(`brief ${digestOf(await resolveFolder(folder))}`);
}

/** Brings a folder's index up to date, and says what could not be read. Throws `FolderError`. */
export async function survey(folder: string, library: Library): Promise<Survey> {
  const index = await indexOf(folder, library);
  const { added, changed, unchanged, unread } = await index.sync({ folder }, { signal: library.signal });
  return { read: added + changed + unchanged, unread };
}

/** By stamp and path, oldest first. A PDF is slow to read, and is quoted from many times. */
const held = new Map<string, Reading>();
let heldChars = 0;

const charsIn = (reading: Reading): number =>
  reading.status === "unread" ? 0 : reading.document.text.length;

/** Reads a listed file, unless it has been read lately and has not changed. */
export async function readListed(
  root: string,
  { file, stamp }: ListedFile,
  signal?: AbortSignal,
): Promise<Reading> {
  const path = join(root, file);
  const key = `${stamp} ${path}`;
  const reading = held.get(key) ?? (await readDocument(path, { signal }));
  if (!held.has(key)) heldChars += charsIn(reading);
  held.set(key, reading);
  for (const [oldest, other] of held) {
    if (heldChars <= MAX_HELD_CHARS && held.size <= MAX_HELD_FILES) break;
    held.delete(oldest);
    heldChars -= charsIn(other);
  }
  return reading;
}
