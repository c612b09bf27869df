import { decodeVerbatim } from "./encoding.ts";

// biome-ignore lint/suspicious/noControlCharactersInRegex: a few of these make a text file look binary
const CONTROLS = /[\0-\x08\x0b\x0c\x0e-\x1f]/g;
const BEYOND_ASCII = /[\x80-\uffff]/g;
/** The characters of Windows-1252, by byte. */
const LEGACY = decodeVerbatim(
  Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)),
  "windows-1252",
).text;

function escaped(char: string): string {
  return `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Spells as `\uXXXX` what a text file in this encoding cannot hold. */
export function escapeFor(text: string, encoding: string | undefined): string {
  const visible = text.toWellFormed().replace(CONTROLS, escaped);
  if (encoding !== "windows-1252") return visible;
  return visible.replace(BEYOND_ASCII, (char) => (LEGACY.includes(char) ? char : escaped(char)));
}

/** Text as bytes to add to a file in this encoding, which is UTF-8 unless it is known. */
export function encodeAs(text: string, encoding: string | undefined): Buffer {
  if (encoding === "utf-16le") return Buffer.from(text, "utf16le");
  if (encoding === "utf-16be") return Buffer.from(text, "utf16le").swap16();
  if (encoding !== "windows-1252") return Buffer.from(text);
  const bytes = escapeFor(text, encoding).replace(BEYOND_ASCII, (char) =>
    String.fromCharCode(LEGACY.indexOf(char)),
  );
  return Buffer.from(bytes, "latin1");
}
