import type { Stats } from "node:fs";
import { lstat, readdir, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, relative, sep } from "node:path";
import { FolderError, reasonFor, systemCode, Unreadable } from "./failure.ts";
import { defaultLimits, type Limits, type ReadOptions } from "./limits.ts";

/** A file worth trying to read. */
export interface ListedFile {
  /** Relative to the folder, with forward slashes. */
  readonly file: string;
  readonly sizeBytes: number;
  /** Differs after the file's size, modification time or permissions change. */
  readonly stamp: string;
}

/** A file or folder that was not read, and why, in plain words. */
export interface Unread {
  readonly file: string;
  readonly reason: string;
}

/** Everything under a folder. A folder that is passed over appears once, not file by file. */
export interface Listing {
  /** The folder's absolute path, with links resolved. */
  readonly root: string;
  readonly files: ListedFile[];
  readonly skipped: Unread[];
}

/** The reason given for what is neither a file nor a folder. */
export const NOT_A_FILE = "it is a pipe, socket or device, not a file";

/** Lists a folder recursively, in an order that is the same on every machine. Throws `FolderError`. */
export async function listFolder(folder: string, options: ReadOptions = {}): Promise<Listing> {
  const limits: Limits = { ...defaultLimits, ...options.limits };
  const listing: Listing = { root: await resolveFolder(folder), files: [], skipped: [] };
  let entries = 0;

  async function walk(parent: string, depth: number): Promise<void> {
    const names = await readdir(join(listing.root, parent));
    entries += names.length;
    if (entries > limits.entries) {
      const message = `The folder "${folder}" holds more than ${limits.entries} files. Choose a smaller one.`;
      throw new FolderError("folder_too_large", message);
    }
    for (const name of names.sort()) {
      options.signal?.throwIfAborted();
      const file = parent + name;
      try {
        const found = await inspect(listing.root, file, name);
        if (found.isFile()) {
          const stamp = `${found.size}:${found.mtimeMs}:${found.ctimeMs}`;
          listing.files.push({ file, sizeBytes: found.size, stamp });
        } else if (depth < limits.depth) await walk(`${file}/`, depth + 1);
        else throw new Unreadable(`it is more than ${limits.depth} folders deep`);
      } catch (error) {
        if (error instanceof FolderError || options.signal?.aborted) throw error;
        const misnamed = name.includes("\ufffd") && systemCode(error) === "ENOENT";
        listing.skipped.push({
          file,
          reason: misnamed ? "its name is not UTF-8; rename it" : reasonFor(error),
        });
      }
    }
  }

  await walk("", 0).catch((error: unknown): never => {
    options.signal?.throwIfAborted();
    throw error instanceof FolderError ? error : unusable(folder, error);
  });
  return listing;
}

/** A folder's absolute path, with links resolved. Throws `FolderError`. */
export async function resolveFolder(folder: string): Promise<string> {
  try {
    const root = await realpath(folder);
    if ((await stat(root)).isDirectory()) return root;
  } catch (error) {
    throw unusable(folder, error);
  }
  throw new FolderError(
    "not_a_folder",
    `"${folder}" is a file, not a folder. Give the folder that holds it.`,
  );
}

/** Whether the absolute `path` is `root` or below it. */
export function isInside(root: string, path: string): boolean {
  const way = relative(root, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

function unusable(folder: string, error: unknown): FolderError {
  const code = systemCode(error);
  return code === "ENOENT" || code === "ENOTDIR"
    ? new FolderError("folder_missing", `The folder "${folder}" does not exist. Check the path.`)
    : new FolderError("folder_unreadable", `The folder "${folder}" cannot be listed: ${reasonFor(error)}.`);
}

function reasonToPassOver(name: string): string | undefined {
  if (name.startsWith("~$") || name.startsWith(".~lock.")) return "it is an Office lock file";
  if (name.startsWith(".")) return "it is hidden";
  if (name === "node_modules") return "it holds installed packages";
  return name === "__MACOSX" ? "it holds macOS metadata" : undefined;
}

/** What a file to read or a folder to enter is; throws for anything else. */
async function inspect(root: string, file: string, name: string): Promise<Stats> {
  const reason = reasonToPassOver(name);
  if (reason !== undefined) throw new Unreadable(reason);
  const path = join(root, file);
  const found = await lstat(path);
  if (found.isFile() || found.isDirectory()) return found;
  if (!found.isSymbolicLink()) throw new Unreadable(NOT_A_FILE);

  const target = await realpath(path).catch((error: unknown): never => {
    throw systemCode(error) === "ENOENT"
      ? new Unreadable("it is a link to something that is missing")
      : error;
  });
  if (!isInside(root, target)) throw new Unreadable("it is a link that leads outside the folder");
  const steps = relative(root, target).split(sep);
  const linked = await stat(target);
  // Mounted volumes and annexes keep their real files in a hidden folder, reachable only by the link.
  if (linked.isFile() && steps.slice(0, -1).some((step) => reasonToPassOver(step) !== undefined))
    return linked;
  throw new Unreadable(`it is a link to ${steps.join("/") || "the folder itself"}, not a separate file`);
}
