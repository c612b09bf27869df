import { stat } from "node:fs/promises";
import { join, posix } from "node:path";
import { listFolder, readInFolder } from "../../documents/index.ts";
import { type Context, KeelsonError } from "../../index.ts";
import { rankByKeywords } from "../keywords.ts";
import { headOf } from "./file-head.ts";

/** Something with no index: a folder, a wiki, a site or an API. */
export interface DiscoverySource {
  /** The ids of items that might bear on a query, best first. It should cost far less than reading them. */
  scan(query: string, context: Context): readonly string[] | PromiseLike<readonly string[]>;
  read(id: string, context: Context): DiscoveryItem | PromiseLike<DiscoveryItem>;
}

export interface DiscoveryItem {
  text: string;
  /** The ids of the items that it refers to. */
  references?: readonly string[];
}

const HEAD_BYTES = 512;
const MAX_MENTIONS = 200;
const ENTRANCE = /^(readme|index)(\.\w+)?$/i;
/** A Markdown link's target, a quoted relative path, or a bare name with an extension. */
const MENTION =
  /\]\(<?([^)>#?\n]{1,300})|["'](\.\.?\/[^"'\n]{1,300})["']|(?<![\p{L}\p{N}_./-])([\p{L}\p{N}_./-]{1,300}\.\p{L}\w{0,7})/gu;
/** What an import may leave off a file's name. */
const ENDINGS = ["", ".md", ".ts", ".js", "/index.ts", "/index.js"];

function unescaped(path: string): string {
  try {
    return decodeURI(path);
  } catch {
    return path;
  }
}

/** The files in a folder that a text names. As in a listing, hidden files and `node_modules` are passed over. */
async function referencesIn(folder: string, from: string, text: string): Promise<string[]> {
  const mentions = new Set<string>();
  for (const [, link, quoted, bare] of text.matchAll(MENTION)) {
    if (mentions.add(unescaped(link ?? quoted ?? bare ?? "").trim()).size >= MAX_MENTIONS) break;
  }
  const found = new Set<string>();
  for (const mention of mentions) {
    const places = [posix.join(posix.dirname(from), mention), posix.join(".", mention)];
    for (const file of places.flatMap((place) =>
      posix.extname(place) ? place : ENDINGS.map((end) => place + end),
    )) {
      if (file.split("/").some((part) => part.startsWith(".") || part === "node_modules")) continue;
      if (!(await stat(join(folder, file)).catch(() => undefined))?.isFile()) continue;
      found.add(file);
      break;
    }
  }
  return [...found];
}

/** A folder as a source. A scan looks at each file's name and first 512 bytes, and falls back on a README or index. */
export function folderSource(folder: string): DiscoverySource {
  return {
    scan: async (query, { signal }) => {
      const { root, files } = await listFolder(folder, { signal });
      const heads = new Map<string, string>();
      for (const { file } of files) {
        signal.throwIfAborted();
        // Without its zero bytes, UTF-16 in a Latin script reads as UTF-8 does.
        heads.set(file, String(await headOf(join(root, file), HEAD_BYTES)).replaceAll("\0", ""));
      }
      const all = [...heads.keys()];
      const best = rankByKeywords(query, all, (file) => `${file} ${file} ${heads.get(file)}`);
      return best.length > 0 ? best : all.filter((file) => ENTRANCE.test(file));
    },
    read: async (id, { signal }) => {
      const reading = await readInFolder(folder, id, { signal });
      if (reading.status === "unread") throw new KeelsonError("invalid_input", reading.reason);
      const { text } = reading.document;
      return { text, references: await referencesIn(folder, id, text) };
    },
  };
}
