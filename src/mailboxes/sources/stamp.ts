import type { Stats } from "node:fs";

/** Differs once a file is written, replaced or moved in, whatever its modification time was set to. */
export function stampOf({ ino, size, mtimeMs, ctimeMs }: Stats): string {
  return `${ino}:${size}:${mtimeMs}:${ctimeMs}`;
}

/** A stamp, and when it was first seen. A file's own times may come from another machine's clock. */
export type Sighting = { stamp: string; since: number };

export function sight(stamp: string, earlier: Sighting | undefined, now: number): Sighting {
  return { stamp, since: earlier?.stamp === stamp ? Math.min(earlier.since, now) : now };
}
