import { join } from "node:path";
import {
  type Document,
  type ListedFile,
  listFolder,
  pacer,
  readDocument,
  resolveFolder,
  type Unread,
} from "keelson/documents";
import { type SplitText, splitText } from "./sentences.ts";
import { Vocabulary } from "./vocabulary.ts";

/** Text held for one folder, and for all the others together. Memory is about six bytes a character. */
const MAX_CHARS = 256_000_000;
const MAX_SPELLINGS = 3_000_000;
const MAX_FOLDERS = 4;
const FULL = "the folder holds more text than can be searched at once; search its subfolders separately";

/** A file that was read and indexed. */
export interface Source extends SplitText {
  readonly file: string;
  readonly document: Document;
}

/** A folder at one moment. The same object is returned for as long as nothing in the folder changes. */
export interface Corpus {
  readonly sources: readonly Source[];
  readonly unread: readonly Unread[];
  readonly vocabulary: Vocabulary;
}

/** What a folder holds. */
export interface Survey {
  /** How many files were read. */
  read: number;
  /** Every file, folder or set of pages that is not searched. */
  unread: Unread[];
}

interface Shelf {
  readonly vocabulary: Vocabulary;
  readonly entries: Map<string, { readonly stamp: string; readonly content: Source | Unread }>;
  /** Characters ever indexed, including those of files since changed, whose words stay in the vocabulary. */
  indexedChars: number;
  liveChars: number;
  latest?: { readonly signature: string; readonly corpus: Corpus };
}

/** By folder, least recently used first. */
const shelves = new Map<string, Shelf>();
const refreshes = new Map<string, Promise<Corpus>>();

/** Reads and indexes a folder, and says what could not be read. Throws `FolderError`. */
export async function survey(folder: string, signal?: AbortSignal): Promise<Survey> {
  const { sources, unread } = await loadCorpus(folder, signal);
  return { read: sources.length, unread: unread.map((entry) => ({ ...entry })) };
}

/** The folder as it is on disk now. Only files that changed since the last call are read again. */
export async function loadCorpus(folder: string, signal?: AbortSignal): Promise<Corpus> {
  const root = await resolveFolder(folder);
  // Callers take turns and each keeps its own signal: one that aborts leaves its progress to the next.
  for (let other = refreshes.get(root); other !== undefined; other = refreshes.get(root)) {
    await settled(other, signal);
  }
  signal?.throwIfAborted();
  const mine = refresh(root, signal).finally(() => refreshes.delete(root));
  refreshes.set(root, mine);
  return mine;
}

/** Resolves when `work` ends, however it ends; rejects as soon as `signal` aborts. */
export function settled(work: Promise<unknown>, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject): void => {
    const abort = (): void => reject(signal?.reason);
    const done = (): void => {
      signal?.removeEventListener("abort", abort);
      resolve();
    };
    work.then(done, done);
    if (signal?.aborted) abort();
    else signal?.addEventListener("abort", abort, { once: true });
  });
}

async function refresh(root: string, signal: AbortSignal | undefined): Promise<Corpus> {
  const { files, skipped } = await listFolder(root, { signal });
  const shelf = takeShelf(root);
  const signature = JSON.stringify([files, skipped]);
  if (shelf.latest?.signature === signature) return shelf.latest.corpus;

  const present = new Set(files.map(({ file }) => file));
  for (const file of shelf.entries.keys()) if (!present.has(file)) shelf.entries.delete(file);
  const sources: Source[] = [];
  const unread: Unread[] = [...skipped];
  let chars = 0;
  for (const listed of files) {
    const content = await contentOf(root, listed, shelf, MAX_CHARS - chars, signal);
    if ("reason" in content) {
      unread.push(content);
      continue;
    }
    sources.push(content);
    chars += content.document.text.length;
    const pages = content.document.pagesWithoutText ?? [];
    if (pages.length > 0) unread.push({ file: listed.file, reason: describeTextless(pages) });
  }
  unread.sort((a, b) => (a.file < b.file ? -1 : 1));
  shelf.liveChars = chars;
  shelf.latest = { signature, corpus: { sources, unread, vocabulary: shelf.vocabulary } };
  return shelf.latest.corpus;
}

async function contentOf(
  root: string,
  { file, stamp }: ListedFile,
  shelf: Shelf,
  roomChars: number,
  signal: AbortSignal | undefined,
): Promise<Source | Unread> {
  const known = shelf.entries.get(file);
  if (known?.stamp === stamp) return known.content;
  shelf.entries.delete(file);
  const reading = await readDocument(join(root, file), { signal });
  let content: Source | Unread;
  if (reading.status === "unread") content = { file, reason: reading.reason };
  else {
    const { document } = reading;
    if (document.text.length > roomChars) return { file, reason: FULL };
    // One file may take half of the room that is left, so a dump of identifiers cannot shut out the rest.
    const maxSpellings = (shelf.vocabulary.spellings.length + MAX_SPELLINGS) / 2;
    const split = await splitText(document, shelf.vocabulary, maxSpellings, pacer(signal));
    content = split
      ? { file, document, ...split }
      : { file, reason: "it has too many different words to index" };
    if (split) shelf.indexedChars += document.text.length;
  }
  shelf.entries.set(file, { stamp, content });
  return content;
}

function takeShelf(root: string): Shelf {
  const known = shelves.get(root);
  shelves.delete(root);
  let heldChars = [...shelves.values()].reduce((sum, other) => sum + other.indexedChars, 0);
  for (const [oldest, other] of shelves) {
    if (shelves.size < MAX_FOLDERS && heldChars <= MAX_CHARS) break;
    shelves.delete(oldest);
    heldChars -= other.indexedChars;
  }
  const mostlyStale = known?.latest !== undefined && known.indexedChars > 2 * known.liveChars + 1_000_000;
  const shelf: Shelf =
    known !== undefined && !mostlyStale
      ? known
      : { vocabulary: new Vocabulary(), entries: new Map(), indexedChars: 0, liveChars: 0 };
  shelves.set(root, shelf);
  return shelf;
}

function describeTextless(pages: readonly number[]): string {
  const shown = pages.slice(0, 10).join(", ") + (pages.length > 10 ? ` and ${pages.length - 10} more` : "");
  return `no text was found on ${pages.length === 1 ? "page" : "pages"} ${shown}; the rest was read`;
}
