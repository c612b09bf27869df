import { join } from "node:path";
import { type Workflow, workflow } from "keelson";
import { listFolder, readDocument } from "keelson/documents";
import { z } from "zod";
import type { Item, Stage } from "./item.ts";

export const Folder = z.object({ folder: z.string() });

/** What became of some files. One that could not be done is a gap, with its reason. */
export interface Results {
  items: readonly Item[];
  gaps: readonly string[];
}
export type Reader = Workflow<string, Item>;
export type Batch = Workflow<readonly string[], Results>;

export async function filesIn(folder: string): Promise<{ paths: string[]; gaps: string[] }> {
  const { files, skipped } = await listFolder(folder);
  return {
    paths: files.map(({ file }) => join(folder, file)),
    gaps: skipped.map(({ file, reason }) => `${file}: ${reason}`),
  };
}

export function reading(each: Stage): Reader {
  return workflow<string>("read")
    .step("item", async ({ input }): Promise<Item> => {
      const read = await readDocument(input);
      if (read.status === "unread") throw new Error(read.reason);
      return { id: input, text: read.document.text, notes: [] };
    })
    .child("handled", each, { input: ({ item }) => item })
    .done(({ handled }) => handled, { evidence: "caller" });
}

export function sideBySide(reader: Reader, concurrency: number): Batch {
  return workflow<readonly string[]>("side-by-side")
    .map("all", ({ input }) => input, reader, { join: "partial", concurrency })
    .done(
      ({ input, all }): Results => ({
        items: all.results,
        gaps: all.missing.map(({ name, reason }) => `${input[Number(name)]}: ${reason}`),
      }),
      { evidence: "caller" },
    );
}

/** One item that stands for them all. */
export function summaryOf(id: string, { items, gaps }: Results, notes: readonly string[] = []): Item {
  return {
    id,
    text: `${items.length} read, ${gaps.length} not.`,
    notes: [...notes, ...gaps, ...items.map((item) => `${item.id}: ${item.notes.at(-1)}`)],
  };
}
