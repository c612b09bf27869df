import type { Artifact, ByteRange } from "../../values/artifact.ts";

export type Sized = Pick<Artifact, "bytes" | "truncated">;

/** A stored output, which is an artifact or a file; the way to read it; and the most of it that may be shown. */
export interface Subject<Stored extends Sized> {
  artifact: Stored;
  maxBytes: number;
  context: { read(artifact: Stored, range?: ByteRange): Promise<Buffer> };
}
