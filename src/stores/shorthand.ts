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
const ESCAPE = "\x1f";
const CODES = new Map(PHRASES.map((phrase, index) => [phrase, String.fromCharCode(index + 1)]));
const PHRASE = new RegExp(
  `${PHRASES.map((phrase) => phrase.replace(/[{}$.]/g, "\\$&")).join("|")}|[\\x01-\\x1f]`,
  "g",
);
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const CODE = /\x1f[\x01-\x1f]|[\x01-\x1e]/g;

const codeOf = (found: string): string => CODES.get(found) ?? ESCAPE + found;
const phraseOf = (code: string): string => code[1] ?? PHRASES[code.charCodeAt(0) - 1] ?? code;

export function shorten(events: string): string {
  return events.replace(PHRASE, codeOf);
}

export function spellOut(stored: string): string {
  return stored.replace(CODE, phraseOf);
}

/** A row of entries as a store reads it, made an entry. */
export function spelledOut<Row extends { events: string }>(row: Row): Row {
  row.events = spellOut(row.events);
  return row;
}
