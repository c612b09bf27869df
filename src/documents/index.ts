export type { Anchor, Document, Format, Heading, Position } from "./document.ts";
export { offsetAt, positionAt } from "./document.ts";
export { FolderError, type FolderErrorCode } from "./failure.ts";
export { type ListedFile, type Listing, listFolder, resolveFolder, type Unread } from "./folder.ts";
export { defaultLimits, type Limits, type ReadOptions } from "./limits.ts";
export { type Pace, pacer } from "./pace.ts";
export { type Reading, readDocument, readInFolder } from "./read.ts";
