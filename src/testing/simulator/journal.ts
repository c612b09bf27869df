import { spellOut } from "../../stores/shorthand.ts";
import { EPOCH } from "../timeline.ts";
import type { Disk } from "./disk.ts";

/** A run's journal, an event to a line, each after its entry's number and the time on the simulated clock. */
export function journalOf(disk: Disk, run: string): string[] {
  const entries = disk.all(
    `SELECT place & 0xffffffff AS seq, at, events FROM entries
     WHERE place >> 32 = (SELECT n FROM runs WHERE id = ?) ORDER BY place`,
    run,
  );
  return entries.flatMap(({ seq, at, events }) =>
    JSON.parse(spellOut(String(events))).map(
      (event: unknown) => `${seq}\t${Number(at) - EPOCH} ms\t${JSON.stringify(event)}`,
    ),
  );
}
