import { workflow } from "keelson";
import { hierarchicalDelegation } from "keelson/patterns";
import type { Batch, Reader, Results } from "../batch.ts";
import type { Item } from "../item.ts";

type Parameters = { levels: { name: string; size: number; concurrency: number }[]; concurrency: number };

export default ({ levels, concurrency }: Parameters, reader: Reader): Batch =>
  workflow<readonly string[]>("delegated")
    .child(
      "report",
      hierarchicalDelegation<string, Item>("delegation", {
        id: (path) => path,
        levels,
        worker: { by: reader, concurrency, accept: ({ draft }) => draft.notes.length > 0 },
        maxGaps: Infinity,
      }),
    )
    .done(
      ({ report }): Results => ({
        items: report.covered.map(({ result }) => result),
        gaps: report.gaps.map(({ id, reason }) => `${id}: ${reason}`),
      }),
      { evidence: "caller" },
    );
