/** The text of some bytes, less any character that a cut at either end has split. */
export function wholeCharacters(bytes: Uint8Array): string {
  let start = 0;
  while (start < 3 && ((bytes[start] ?? 0) & 0xc0) === 0x80) start++;
  return new TextDecoder().decode(bytes.subarray(start), { stream: true });
}

/** Text cut to a number of bytes, between characters. */
export function clip(text: string, bytes: number): string {
  const room = Math.max(0, Math.floor(bytes));
  // One more unit than can fit, so that a pair cut by the slice lies past the end.
  return wholeCharacters(Buffer.from(text.slice(0, room + 1)).subarray(0, room));
}

/** As `clip`, saying how much is missing. */
export function shorten(text: string, bytes: number): string {
  if (text.length <= bytes && Buffer.byteLength(text) <= bytes) return text;
  const kept = clip(text, bytes - 32);
  return `${kept}… [${text.length - kept.length} more characters]`;
}

/** A slice of a text, less any character that it would split. */
export function between(text: string, start: number, end?: number): string {
  return text.slice(start, end).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, "");
}
