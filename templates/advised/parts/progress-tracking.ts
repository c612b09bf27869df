import { digestOf, workflow } from "keelson";
import { progressTracking } from "keelson/patterns";
import type { Batch, Results } from "../batch.ts";

const LOT = 100;

/** A later run on the same files goes on from the lot at which this one stopped. */
export default (batch: Batch): Batch =>
  workflow<readonly string[]>("tracked")
    .child(
      "lots",
      progressTracking<readonly string[], readonly string[], Results>("progress", {
        list: (paths) => digestOf(paths),
        plan: (paths) =>
          Array.from({ length: Math.ceil(paths.length / LOT) }, (_, lot) =>
            paths.slice(lot * LOT, (lot + 1) * LOT),
          ),
        work: workflow<{ item: readonly string[] }>("lot")
          .child("results", batch, { input: ({ input }) => input.item })
          .done(({ results }) => results, { evidence: "caller" }),
      }).run,
    )
    .done(
      ({ lots }): Results => ({
        items: lots.flatMap(({ result }) => result?.items ?? []),
        gaps: lots.flatMap(({ result }) => result?.gaps ?? []),
      }),
      { evidence: "caller" },
    );
