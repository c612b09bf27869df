import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import type { Document, Format } from "./document.ts";
import { parseDocx } from "./docx.ts";
import { decode, sample } from "./encoding.ts";
import { reasonFor, Unreadable } from "./failure.ts";
import { isInside, resolveFolder } from "./folder.ts";
import { detectFormat } from "./format.ts";
import { declaredCharset, parseHtml } from "./html.ts";
import { defaultLimits, type Limits, type ReadOptions } from "./limits.ts";
import { load } from "./load.ts";
import { markdownHeadings } from "./markdown.ts";
import { pacer } from "./pace.ts";
import { parsePdf } from "./pdf.ts";

/** A document, or in plain words why there is none. */
export type Reading =
  | { readonly status: "read"; readonly document: Document }
  | { readonly status: "unread"; readonly reason: string };

/** Reads one file, whatever its extension. Rejects only when aborted. */
export async function readDocument(path: string, options: ReadOptions = {}): Promise<Reading> {
  const limits: Limits = { ...defaultLimits, ...options.limits };
  try {
    options.signal?.throwIfAborted();
    const { format, bytes } = await load(path, options.signal, (head) => {
      const format = detectFormat(path, head);
      return {
        format,
        maxBytes: format === "pdf" || format === "docx" ? limits.fileBytes : limits.textBytes,
      };
    });
    const document = await parse(format, bytes, limits, options.signal);
    if (!/\S/.test(document.text)) throw new Unreadable("it holds no text");
    return { status: "read", document };
  } catch (error) {
    options.signal?.throwIfAborted();
    return { status: "unread", reason: reasonFor(error) };
  }
}

/**
 * Reads `file`, a path relative to `folder`, unless it or a link on the way leads out of the folder.
 * Throws `FolderError` if the folder itself cannot be used.
 */
export async function readInFolder(
  folder: string,
  file: string,
  options: ReadOptions = {},
): Promise<Reading> {
  const root = await resolveFolder(folder);
  const path = resolve(root, file);
  try {
    if (!isInside(root, path) || !isInside(root, await realpath(path))) {
      return { status: "unread", reason: "it is outside the folder" };
    }
  } catch (error) {
    return { status: "unread", reason: reasonFor(error) };
  }
  return readDocument(path, options);
}

async function parse(format: Format, bytes: Buffer, limits: Limits, signal?: AbortSignal): Promise<Document> {
  const pace = pacer(signal);
  if (format === "pdf") return parsePdf(bytes, limits, pace);
  if (format === "docx") return parseDocx(bytes, limits, signal);
  if (format === "html") return parseHtml(await decode(bytes, pace, declaredCharset(sample(bytes))), pace);
  const text = await decode(bytes, pace);
  const headings = format === "markdown" ? await markdownHeadings(text, pace) : [];
  return { format, text, anchors: [{ offset: 0, line: 1 }], headings };
}
