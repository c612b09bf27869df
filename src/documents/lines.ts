import { isUtf8 } from "node:buffer";
import { decodeVerbatim } from "./encoding.ts";

const CR = 13;
const LF = 10;

/** The offset after each line end in undecoded text. */
export function lineEnds(bytes: Buffer, encoding: string | undefined): number[] {
  const wide = encoding?.startsWith("utf-16");
  const step = wide ? 2 : 1;
  const unitAt = (at: number): number | undefined => {
    if (!wide) return bytes[at];
    if (at + 2 > bytes.length) return undefined;
    return encoding === "utf-16le" ? bytes.readUInt16LE(at) : bytes.readUInt16BE(at);
  };
  const ends: number[] = [];
  for (let at = 0; at < bytes.length; at += step) {
    const unit = unitAt(at);
    if (unit === LF || (unit === CR && unitAt(at + step) !== LF)) ends.push(at + step);
  }
  return ends;
}

/** Decodes some lines of a file. Unless it is known to be Unicode, each line may have its own encoding. */
export function decodeLines(bytes: Buffer, encoding: string | undefined): { text: string; damaged: boolean } {
  if (encoding?.startsWith("utf-")) return decodeVerbatim(bytes, encoding);
  if (isUtf8(bytes)) return decodeVerbatim(bytes, "utf-8");
  // A program appends UTF-8 to what a spreadsheet saved as Windows-1252, or the other way round.
  const lines = [...lineEnds(bytes, encoding), bytes.length].map((end, index, ends) => {
    const line = bytes.subarray(ends[index - 1] ?? 0, end);
    return isUtf8(line) ? line.toString() : decodeVerbatim(line, "windows-1252").text;
  });
  return { text: lines.join(""), damaged: false };
}
