import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { resolveFolder } from "keelson/documents";
import { z } from "zod";

export function isUrl(place: string): boolean {
  return /^[a-z][a-z0-9+.-]+:\/\//i.test(place);
}

function problemWith(place: string): string | undefined {
  if (isUrl(place)) {
    const url = URL.canParse(place) ? new URL(place) : undefined;
    if (url?.protocol !== "http:" && url?.protocol !== "https:")
      return "must be a file path, or an http or https URL";
    return url.username || url.password ? "is stored with the run, so it may hold no credentials" : undefined;
  }
  try {
    const isFile = statSync(place, { throwIfNoEntry: false })?.isFile() ?? !/[\\/]$/.test(place);
    return isFile ? undefined : `${place} is not a file; name the file to write`;
  } catch (error) {
    return `${place} cannot be written (${(error as NodeJS.ErrnoException).code})`;
  }
}

/** A file path or a URL. Paths become absolute, so that a run means the same wherever it is carried on. */
export const Destination = z
  .string()
  .min(1)
  .transform((place, context) => {
    const problem = problemWith(place);
    if (problem) context.addIssue(problem);
    return isUrl(place) ? place : resolve(place);
  });

const Folder = z
  .string()
  .min(1)
  .transform(async (folder, context) => {
    await resolveFolder(folder).catch((error: Error) => context.addIssue(error.message));
    return resolve(folder);
  });

/** How every brief ends, in Markdown and in JSON. */
export const CLOSING_WORDS = "Each quotation was checked against its source.";

/** Publishing replaces a file, which must not be one of the documents. An earlier brief may go. */
function isSource({ folder, publishTo }: { folder: string; publishTo: string }): boolean {
  if (isUrl(publishTo) || !existsSync(publishTo) || !existsSync(folder) || !statSync(publishTo).isFile())
    return false;
  const inside = realpathSync(publishTo).startsWith(join(realpathSync(folder), sep));
  return inside && statSync(publishTo).size > 0 && !readFileSync(publishTo).includes(CLOSING_WORDS);
}

export const Request = z
  .object(
    {
      question: z.string().trim().min(1, "must not be empty").max(2000),
      folder: Folder,
      publishTo: Destination,
    },
    "must be an object with a question, a folder and publishTo",
  )
  .refine((request) => !isSource(request), {
    path: ["publishTo"],
    error: "is one of the folder's documents, and would be replaced",
  });
export type Request = z.output<typeof Request>;
