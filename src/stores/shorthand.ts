/**
 * Most of a journal is the same few phrases. JSON holds no control character, so in storage phrase n is the character
 * with the code n + 1. That takes about a third of the room, costs far less than compressing, and leaves users' values
 * as they are. This list is part of the stored format: it never changes.
 */
const PHRASES = [
  '{"type":"attempt.started","scope":"',
  '{"type":"attempt.succeeded","scope":"',
  '{"type":"attempt.emitted","scope":"',
  '{"type":"node.entered","scope":"',
  '{"type":"node.completed","scope":"',
  '{"type":"node.routed","scope":"',
  '{"type":"scope.opened","scope":"',
  '{"type":"scope.ended","scope":"',
  '{"type":"task.scheduled","scope":"',
  '{"type":"budget.reserved","scope":"',
  '{"type":"run.started","scope":"',
  '{"type":"effect.',
  '","scope":"',
  '","attempt":',
  '","node":"',
  '","role":"run"}',
  '","role":"prepare"}',
  '","role":"until"}',
  '","parent":"',
  '","flow":',
  '","ending":{"status":"done","output":',
  ',"value":',
  ',"input":',
  ',"branch":',
  ',"label":"',
  ',"spent":{',
  '{"json":',
  '{"blob":"',
  '{"$k":"list@","v":"',
  '"digest":"',
];

/** Comes before a control character that stands for itself. */
const ESCAPE = 0x1f;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const CODE = /\x1f[\x01-\x1f]|[\x01-\x1e]/g;

/**
 * The phrases as a trie, with a row of 256 cells for each node. A cell holds the next node's row, the code of the phrase
 * that ends there negated, or 0. No phrase begins another. A regular expression takes five times as long.
 */
const TRIE = new Int16Array(256 * PHRASES.join("").length);
let rows = 1;
for (const [index, phrase] of PHRASES.entries()) {
  let cell = phrase.charCodeAt(0);
  for (let at = 1; at < phrase.length; at++) {
    TRIE[cell] ||= rows++;
    cell = 256 * (TRIE[cell] as number) + phrase.charCodeAt(at);
  }
  TRIE[cell] = -(index + 1);
}

const SCRATCH = Buffer.allocUnsafeSlow(16 * 1024);

const phraseOf = (code: string): string => code[1] ?? PHRASES[code.charCodeAt(0) - 1] ?? code;

export function shorten(events: string): string {
  // The text lies in the upper half, and its shorthand, which is at most twice as long, never catches up with it.
  const half = 3 * events.length <= SCRATCH.length / 2 ? SCRATCH.length / 2 : Buffer.byteLength(events);
  const bytes = 2 * half <= SCRATCH.length ? SCRATCH : Buffer.allocUnsafe(2 * half);
  const length = half + bytes.write(events, half);
  let size = 0;
  for (let at = half; at < length; ) {
    const byte = bytes[at++] as number;
    let end = at;
    let next = TRIE[byte] as number;
    while (next > 0 && end < length) next = TRIE[256 * next + (bytes[end++] as number)] as number;
    if (next < 0) at = end;
    else if (byte > 0 && byte <= ESCAPE) bytes[size++] = ESCAPE;
    bytes[size++] = next < 0 ? -next : byte;
  }
  return bytes.toString("utf8", 0, size);
}

export function spellOut(stored: string): string {
  return stored.replace(CODE, phraseOf);
}

/** A row of entries as a store reads it, made an entry. */
export function spelledOut<Row extends { events: string }>(row: Row): Row {
  row.events = spellOut(row.events);
  return row;
}
