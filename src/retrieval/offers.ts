import { join } from "node:path";
import type { Unread } from "../documents/folder.ts";
import { defaultLimits } from "../documents/limits.ts";
import type { IndexContent, IndexDocument } from "../graph/search.ts";
import type { Settings } from "../graph/settings.ts";
import type { Metadata } from "../ports/search.ts";
import { sha256 } from "../values/digest.ts";

const FIELDS = ["source", "text", "title", "metadata", "format", "anchors", "headings", "pagesWithoutText"];

/** A source that need be read only if it has changed. */
export interface Offer {
  source: string;
  /** Differs when its content does. */
  stamp: string;
  metadata?: Metadata;
  /** Text says why it cannot be read. */
  read(): Promise<Omit<IndexDocument, "source"> | string>;
}

function offerOf(document: IndexDocument, settings: Settings): Offer {
  settings.only(document, FIELDS, "the fields of a document");
  const { source, text, title = "", metadata, anchors = [], headings = [] } = document;
  if (typeof text !== "string" || typeof title !== "string" || text.length > defaultLimits.textBytes)
    settings.refuse(
      `${JSON.stringify(source)} needs text, of at most ${defaultLimits.textBytes} characters.`,
    );
  const stamp = sha256(text) + JSON.stringify([title, anchors, headings]);
  return { source, stamp, metadata, read: async () => document };
}

/** A file's path as words: "leases/AcmeLtd_2021.pdf" gives "leases/Acme Ltd 2021". */
function titleOf(file: string): string {
  return file
    .replace(/\.\w{1,8}$/, "")
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
    .replaceAll("_", " ");
}

/** Each source of some content, or what is passed over in a folder. */
export async function* offersOf(
  content: IndexContent,
  settings: Settings,
  signal?: AbortSignal,
): AsyncGenerator<Offer | Unread> {
  if (typeof content !== "object" || content === null)
    settings.refuse("give it a list of documents, or { folder }.");
  if (Symbol.iterator in content || Symbol.asyncIterator in content) {
    for await (const document of content) yield offerOf(document, settings);
    return;
  }
  settings.only(content, ["folder", "metadata"], "the fields of a folder");
  if (typeof content.folder !== "string" || content.folder === "") settings.refuse("folder must be a path.");
  const { listFolder } = await import("../documents/folder.ts");
  const { readDocument } = await import("../documents/read.ts");
  const { root, files, skipped } = await listFolder(content.folder, { signal });
  yield* skipped;
  for (const { file, stamp } of files) {
    const read: Offer["read"] = async () => {
      const reading = await readDocument(join(root, file), { signal });
      return reading.status === "unread" ? reading.reason : { ...reading.document, title: titleOf(file) };
    };
    yield { source: file, stamp: `${root} ${stamp}`, metadata: content.metadata, read };
  }
}
