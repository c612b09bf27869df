import { messageOf } from "../../core/error.ts";
import { fromJsonSchema } from "../json-schema.ts";
import { MAX_PARSED_BYTES } from "./excerpt.ts";
import { JsonText } from "./json-text.ts";
import { outline } from "./outline.ts";
import type { Sized, Subject } from "./subject.ts";
import { between, clip, shorten } from "./text.ts";

const READ_BYTES = 2 ** 20;
const FOOTER_BYTES = 120;
const MATCH_CONTEXT = 100;
/** Selecting keeps the way to each value, which costs the square of its depth. */
const MAX_SELECTED_DEPTH = 200;

async function* linesOf<Stored extends Sized>({
  artifact,
  context,
}: Subject<Stored>): AsyncGenerator<[number, string]> {
  const decoder = new TextDecoder();
  let number = 0;
  let rest = "";
  for (let offset = 0; offset < artifact.bytes; offset += READ_BYTES) {
    const pieces = decoder
      .decode(await context.read(artifact, { offset, length: READ_BYTES }), { stream: true })
      .split("\n");
    pieces[0] = rest + pieces[0];
    rest = pieces.pop() ?? "";
    for (const line of pieces) yield [++number, line.endsWith("\r") ? line.slice(0, -1) : line];
  }
  if (rest !== "") yield [++number, rest];
}

async function read<Stored extends Sized>(
  { line, lines = Infinity, column = 1 }: { line: number; lines?: number; column?: number },
  subject: Subject<Stored>,
): Promise<string> {
  const room = subject.maxBytes - FOOTER_BYTES;
  let shown = "";
  let last = 0;
  for await (const [number, whole] of linesOf(subject)) {
    last = number;
    if (number < line) continue;
    const text = number === line ? between(whole, column - 1) : whole;
    const next = `${number}: ${text}\n`;
    if (number - line < lines && Buffer.byteLength(shown + next) <= room) {
      shown += next;
    } else if (shown !== "") {
      return `${shown}[Continues at line ${number}.]`;
    } else {
      const part = clip(text, room);
      return `${number}: ${part}\n[Continues at line ${number}, column ${column + part.length}.]`;
    }
  }
  return `${shown}[The output ends at line ${last}.]`;
}

async function search<Stored extends Sized>(
  { text, fromLine = 1 }: { text: string; fromLine?: number },
  subject: Subject<Stored>,
): Promise<string> {
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  let shown = "";
  let matches = 0;
  let firstUnshown = 0;
  for await (const [number, line] of linesOf(subject)) {
    let shownTo = 0;
    for (const { index } of number < fromLine ? [] : line.matchAll(pattern)) {
      matches++;
      if (index < shownTo || firstUnshown > 0) continue;
      const from = line.length <= 4 * MATCH_CONTEXT ? 0 : Math.max(0, index - MATCH_CONTEXT);
      shownTo = from + 4 * MATCH_CONTEXT;
      const next = `${number}${from > 0 ? `, column ${from + 1}` : ""}: ${between(line, from, shownTo)}\n`;
      if (Buffer.byteLength(shown + next) <= subject.maxBytes - FOOTER_BYTES) shown += next;
      else firstUnshown = number;
    }
  }
  return `${shown}[${matches} matches${firstUnshown > 0 ? `; more are at line ${firstUnshown} and after` : ""}.]`;
}

/** What a JSONPath selects, or why it cannot. `ways` names the reader's other means of reading. */
export async function selectFrom<Stored extends Sized>(
  path: string,
  { artifact, maxBytes, context }: Subject<Stored>,
  ways: { search: string; read: string },
): Promise<{ shown: string } | { problem: string }> {
  if (artifact.bytes > MAX_PARSED_BYTES)
    return { problem: `It is too large to select from. Use ${ways.search}.` };
  const json = JsonText.parse(String(await context.read(artifact)));
  if (!json) return { problem: `It is not JSON. Use ${ways.search} or ${ways.read}.` };
  if (json.depth > MAX_SELECTED_DEPTH)
    return { problem: `It is nested too deeply to select from. Use ${ways.search}.` };
  // A model's pattern, or a path that multiplies its own work, could stall every run of this worker.
  const bare = path.replace(/"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/g, "");
  if (
    /\b(match|search)\s*\(|.\$/.test(bare) ||
    (bare.match(/\.\.|,/g) ?? []).length > 3 ||
    bare.split("..").length > 2
  ) {
    return {
      problem: 'That path is too involved. Use at most one "..", and no match(), search() or inner "$".',
    };
  }
  try {
    const found = await json.select(
      path.startsWith("$") ? path : `$${path.startsWith("[") ? "" : "."}${path}`,
    );
    const selected = found.length === 1 ? found[0] : found;
    const whole = json.spell(selected);
    const room = maxBytes - FOOTER_BYTES;
    const shown = Buffer.byteLength(whole) <= room ? whole : outline(json, selected, room);
    return { shown: `${shown}\n[${found.length} matches.]` };
  } catch (error) {
    return { problem: shorten(`That is not a JSONPath such as $.items[0].name: ${messageOf(error)}`, 400) };
  }
}

async function select<Stored extends Sized>(
  { path }: { path: string },
  subject: Subject<Stored>,
): Promise<string> {
  const selected = await selectFrom(path, subject, { search: "search_output", read: "read_output" });
  return "shown" in selected ? selected.shown : selected.problem;
}

const TEXT = { type: "string", minLength: 1, maxLength: 300 };
const COUNT = { type: "integer", minimum: 1 };

function taking(required: object, optional: object = {}): ReturnType<typeof fromJsonSchema> {
  return fromJsonSchema({
    type: "object",
    properties: { handle: TEXT, ...required, ...optional },
    required: ["handle", ...Object.keys(required)],
  });
}

/** The tools with which a model reaches the part of an output that it was not shown. */
export const OUTPUT_TOOLS = {
  read_output: {
    description: "Reads a stored tool output from a line on.",
    input: taking({ line: COUNT }, { lines: COUNT, column: COUNT }),
    run: read,
  },
  search_output: {
    description: "Finds a text, in any letter case, in a stored tool output.",
    input: taking({ text: TEXT }, { fromLine: COUNT }),
    run: search,
  },
  select_output: {
    description: "Selects from a stored JSON output by a JSONPath such as $.items[?@.id==7].name.",
    input: taking({ path: TEXT }),
    run: select,
  },
};
