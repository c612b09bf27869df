/** Bounds on what is read. Past one, a file or folder is refused before the work is done. */
export interface Limits {
  /** Size on disk of a PDF or DOCX file, which is mostly pictures when it is large. */
  readonly fileBytes: number;
  /** Size on disk of a text, Markdown, HTML or table file, and characters extracted from any file. */
  readonly textBytes: number;
  /** XML inside a DOCX file once it is unzipped. */
  readonly unzippedBytes: number;
  readonly pages: number;
  /** Rows of a table, good and bad. */
  readonly rows: number;
  readonly columns: number;
  /** Files and folders under the folder being listed. */
  readonly entries: number;
  /** Levels of folders below the folder being listed. */
  readonly depth: number;
}

/** A mebibyte, the unit in which size limits are stated. */
export const MIB: number = 1024 * 1024;

/** The limits that apply unless a call overrides them. */
export const defaultLimits: Limits = {
  fileBytes: 256 * MIB,
  textBytes: 64 * MIB,
  unzippedBytes: 64 * MIB,
  pages: 10_000,
  rows: 200_000,
  columns: 1000,
  entries: 50_000,
  depth: 64,
};

/** Accepted by every function that reads. An aborted call rejects with the signal's reason. */
export interface ReadOptions {
  readonly signal?: AbortSignal | undefined;
  readonly limits?: Partial<Limits> | undefined;
}

/** A size limit as it is written in a reason. */
export function describeBytes(bytes: number): string {
  return bytes >= MIB ? `${Math.round(bytes / MIB)} MiB` : `${bytes} bytes`;
}
