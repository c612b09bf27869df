import { isAscii, isUtf8 } from "node:buffer";
import { TextDecoder } from "node:util";
import type { Pace } from "./pace.ts";

const SAMPLE_BYTES = 8192;
const CHUNK_BYTES = 256 * 1024;
// biome-ignore lint/suspicious/noControlCharactersInRegex: terminal colours begin with an escape
const UNSEEN_MARKS = /\u001b\[[\d;]{0,40}m|[\0\u00ad\ufeff]/g;

/** The encoding that a byte-order mark, or the pattern of UTF-16 without one, proves. */
export function evidentEncoding(bytes: Buffer): string | undefined {
  if (bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf) return "utf-8";
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  // Spaces, digits and line ends have a zero high byte in every script, and other text has no zeros.
  const pairs = Math.min(bytes.length, SAMPLE_BYTES) >> 1;
  let even = 0;
  let odd = 0;
  for (let pair = 0; pair < pairs; pair++) {
    if (bytes[pair * 2] === 0) even++;
    if (bytes[pair * 2 + 1] === 0) odd++;
  }
  if (Math.max(even, odd) < Math.max(2, pairs / 50)) return undefined;
  if (odd > even * 4) return "utf-16le";
  return even > odd * 4 ? "utf-16be" : undefined;
}

/** The start of a file as text, good enough to recognise ASCII markup in. */
export function sample(bytes: Buffer): string {
  return decoderFor(evidentEncoding(bytes) ?? "latin1")(bytes.subarray(0, SAMPLE_BYTES));
}

/** Whether the start of a file has more control characters than any text does. */
export function looksBinary(bytes: Buffer): boolean {
  const text = sample(bytes);
  let controls = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code < 9 || (code > 13 && code < 26) || (code > 27 && code < 32)) controls++;
  }
  return controls > 1 + text.length / 100;
}

/** Decodes a file to NFC with line feeds. `declared` is the charset that the file names, if any. */
export async function decode(bytes: Buffer, pace: Pace, declared?: string): Promise<string> {
  const next = decoderFor(chooseEncoding(bytes, declared));
  const pieces: string[] = [];
  let held = "";
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
    const chunk = held + next(bytes.subarray(at, at + CHUNK_BYTES));
    // Cutting after whitespace keeps CRLF, and a letter with its accents, in one piece.
    const boundary = Math.max(chunk.lastIndexOf(" "), chunk.lastIndexOf("\n")) + 1;
    const cut = boundary > 0 ? boundary : chunk.length - (chunk.endsWith("\r") ? 1 : 0);
    pieces.push(tidy(chunk.slice(0, cut)));
    held = chunk.slice(cut);
    await pace();
  }
  return pieces.join("") + tidy(held);
}

/** Decodes a file and changes nothing else. If it is `damaged`, U+FFFD stands where bytes were no text. */
export function decodeVerbatim(
  bytes: Buffer,
  encoding: string = chooseEncoding(bytes, undefined),
): { text: string; damaged: boolean } {
  const decoder = new TextDecoder(encoding);
  const text = decoder.decode(bytes, { stream: true }) + decoder.decode();
  return { text, damaged: encoding === "utf-8" ? !isUtf8(bytes) : text.endsWith("\ufffd") };
}

/** The encoding that the start of a file shows. After plain ASCII, the rest could be in any. */
export function encodingShownBy(head: Buffer): string | undefined {
  return evidentEncoding(head) ?? (isAscii(head) ? undefined : chooseEncoding(head, undefined));
}

/** Puts extracted text into NFC with line feeds, without the unseen marks that would split its words. */
export function tidy(text: string): string {
  return text.replace(/\r\n?/g, "\n").replace(UNSEEN_MARKS, "").normalize("NFC");
}

function chooseEncoding(bytes: Buffer, declared: string | undefined): string {
  const evident = evidentEncoding(bytes);
  if (evident !== undefined) return evident;
  const named = knownEncoding(declared);
  if (named === "iso-2022-jp") return named;
  // Legacy text is almost never valid UTF-8 by chance, while editors often keep a stale declaration.
  if (isUtf8(bytes)) return "utf-8";
  if (named !== undefined && !named.startsWith("utf-")) return named;
  return isDamagedUtf8(bytes) ? "utf-8" : "windows-1252";
}

function knownEncoding(label: string | undefined): string | undefined {
  try {
    return label === undefined ? undefined : new TextDecoder(label).encoding;
  } catch {
    return undefined;
  }
}

/** One stray byte or a cut-off end should not turn every other accent into two wrong letters. */
function isDamagedUtf8(bytes: Buffer): boolean {
  const text = bytes.toString("utf8", 0, CHUNK_BYTES);
  let balance = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code > 127) balance += code === 0xfffd ? -1 : 1;
  }
  return balance > 0;
}

function decoderFor(encoding: string): (bytes: Buffer) => string {
  const decoder = new TextDecoder(encoding);
  // Without `stream`, some Node releases decode Windows-1252 as Latin-1 and lose “ ” € and –.
  return (bytes: Buffer): string => decoder.decode(bytes, { stream: true });
}
