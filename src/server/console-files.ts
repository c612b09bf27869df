import { readdir, readFile, stat } from "node:fs/promises";
import { join, sep } from "node:path";
import type { Handler } from "hono";
import { getMimeType } from "hono/utils/mime";
import { KeelsonError } from "../core/error.ts";

/** The console's own files, its API, and pictures that it has fetched. No inline script or style, and no frame. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "font-src 'self'",
  "connect-src 'self'",
  "img-src 'self' blob: data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

/** Serves a folder's files. A request only picks a name from the folder's own listing, so it can reach no other file. */
export function consoleFiles(folder: string, basePath: string): Handler {
  return async (c) => {
    const path = c.req.path.slice(basePath.length);
    // The console's links are relative, so its own address must end with a slash.
    if (path === "") return c.redirect(`./${basePath.split("/").at(-1)}/`, 308);
    const wanted = path === "/" ? "index.html" : path.slice(1).replaceAll("/", sep);
    const names = await readdir(folder, { recursive: true }).catch((): string[] => []);
    if (!names.includes(wanted) || !(await stat(join(folder, wanted))).isFile())
      throw new KeelsonError(
        "not_found",
        names.length > 0
          ? "There is no such page."
          : "This copy of Keelson has no console. The API is under api/.",
      );
    return c.body(await readFile(join(folder, wanted)), 200, {
      "Content-Type": getMimeType(wanted) ?? "application/octet-stream",
      "Content-Security-Policy": POLICY,
      "Cache-Control": "no-cache",
    });
  };
}
