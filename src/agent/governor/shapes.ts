import { shorten } from "./text.ts";

/** A kind of text, and the order in which its lines deserve room. */
interface Shape {
  name: string;
  /** Groups of line indexes, each with its share of the room. What one leaves goes to the next. */
  wanted(lines: string[]): [share: number, indexes: Iterable<number>][];
  /** The share of the room that one line may take. */
  lineShare: number;
}

const SAMPLE = 30;
/** A comma inside quotes, or with a space after it, parts no cells. */
const QUOTED_OR_PUNCTUATION = /"[^"]*"|[,;] /g;
const STAMPED = /\d{1,2}[:.]\d\d[:.]\d\d|\b(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL)\b/;
const SEVERITIES = [
  /\b(?:fatal|panic|critical|severe|emergency)\b/i,
  /\b(?:error|fail(?:ed|ure)?|traceback)\b|exception\b/i,
  /\bwarn(?:ing)?\b/i,
];
const HEADING =
  /^(?:#{1,6} \S|(?:\d+(?:\.\d+)*\.?|(?:article|section|chapter) [\dIVXL.]+:?) +\p{Lu}|\p{Lu}[\p{Lu} ,&-]{5,}$)/u;

function* forward(lines: string[]): Generator<number> {
  yield* lines.keys();
}

function* backward(lines: string[]): Generator<number> {
  for (let index = lines.length - 1; index >= 0; index--) yield index;
}

/** One line for each kind of trouble in a log: the gravest first and, among those, the rarest. */
function troubles(lines: string[]): number[] {
  const kinds = new Map<string, { index: number; severity: number; count: number }>();
  for (const [index, whole] of lines.entries()) {
    const line = whole.slice(0, 400);
    const severity = SEVERITIES.findIndex((pattern) => pattern.test(line));
    if (severity < 0) continue;
    const words = line.split(/\s+/).filter((word) => !/\d/.test(word));
    const kind = kinds.get(words.join(" ")) ?? { index, severity, count: 0 };
    kinds.set(words.join(" "), { ...kind, count: kind.count + 1 });
  }
  return [...kinds.values()]
    .sort((a, b) => a.severity - b.severity || a.count - b.count)
    .map(({ index }) => index);
}

const LOG: Shape = {
  name: "a log; its start, its end and one line for each kind of error are shown",
  lineShare: 0.08,
  wanted: (lines) => [
    [0.12, forward(lines)],
    [0.65, troubles(lines)],
    [0.23, backward(lines)],
  ],
};

const TABLE: Shape = {
  name: "a table; its header, first rows and last rows are shown",
  lineShare: 0.25,
  wanted: (lines) => [
    [0.75, forward(lines)],
    [0.25, backward(lines)],
  ],
};

const PROSE: Shape = {
  name: "text; its start, its headings and its end are shown",
  lineShare: 0.45,
  wanted: (lines) => [
    [0.6, forward(lines)],
    [0.25, lines.flatMap((line, index) => (line.length < 100 && HEADING.test(line) ? [index] : []))],
    [0.15, backward(lines)],
  ],
};

function shapeOf(lines: string[]): Shape {
  const sample = lines
    .slice(0, SAMPLE * 3)
    .filter((line) => line.trim() !== "")
    .slice(0, SAMPLE);
  const most = (holds: (line: string) => boolean, share: number): boolean =>
    sample.length >= 5 && sample.filter(holds).length >= sample.length * share;
  const cells = (line: string, separator: string): number =>
    line.slice(0, 5000).replace(QUOTED_OR_PUNCTUATION, "").split(separator).length;
  const [header = ""] = sample;
  const isTable = ["\t", ",", ";", "|"].some(
    (by) => cells(header, by) > 1 && most((line) => cells(line, by) === cells(header, by), 0.9),
  );
  if (isTable && !STAMPED.test(header.slice(0, 400))) return TABLE;
  return most((line) => STAMPED.test(line.slice(0, 400)), 0.4) ? LOG : PROSE;
}

const GAP_BYTES = 2;

/** The lines of a text that suit its shape and fit the room, numbered. `cut` of those shown are not whole. */
export function chooseLines(
  text: string,
  room: number,
): { shape: string; lines: number; shown: number; cut: number; excerpt: string } {
  const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
  const shape = shapeOf(lines);
  const chosen = new Map<number, string>();
  let left = 0;
  let cut = 0;
  for (const [share, indexes] of shape.wanted(lines)) {
    left += room * share;
    for (const index of indexes) {
      const whole = lines[index] ?? "";
      if (chosen.has(index) || whole.trim() === "") continue;
      const label = `${index + 1}: `;
      const space = Math.min(
        room * (lines.length < 3 ? 1 : shape.lineShare),
        left - label.length - GAP_BYTES - 1,
      );
      if (space < Math.min(100, Buffer.byteLength(whole))) break;
      const line = label + shorten(whole, space);
      chosen.set(index, line);
      if (line !== label + whole) cut++;
      left -= Buffer.byteLength(line) + GAP_BYTES + 1;
    }
  }
  const ordered = [...chosen].sort(([a], [b]) => a - b);
  const excerpt = ordered
    .map(([index, line], place) => (index > (ordered[place - 1]?.[0] ?? -1) + 2 ? `:\n${line}` : line))
    .join("\n");
  return { shape: shape.name, lines: lines.length, shown: chosen.size, cut, excerpt };
}
