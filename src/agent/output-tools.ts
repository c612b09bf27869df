import type { Context } from "../graph/context.ts";
import type { Artifact } from "../values/artifact.ts";
import { clip, SHOWN_BYTES } from "./governor.ts";
import { fromJsonSchema } from "./json-schema.ts";

const READ_BYTES = 2 ** 20;
const ROOM = SHOWN_BYTES - 200;
const MATCH_CONTEXT = 150;

async function* linesOf(artifact: Artifact, context: Context): AsyncGenerator<[number, string]> {
  const decoder = new TextDecoder();
  let number = 0;
  let rest = "";
  for (let offset = 0; offset < artifact.bytes; offset += READ_BYTES) {
    const pieces = decoder
      .decode(await context.read(artifact, { offset, length: READ_BYTES }), { stream: true })
      .split("\n");
    pieces[0] = rest + pieces[0];
    rest = pieces.pop() ?? "";
    for (const line of pieces) yield [++number, line];
  }
  if (rest !== "") yield [++number, rest];
}

const TEXT = { type: "string", minLength: 1 };
const COUNT = { type: "integer", minimum: 1 };
const Read = fromJsonSchema({
  type: "object",
  properties: { handle: TEXT, line: COUNT, column: COUNT },
  required: ["handle", "line"],
});
const Search = fromJsonSchema({
  type: "object",
  properties: { handle: TEXT, text: TEXT },
  required: ["handle", "text"],
});

async function read(
  { line, column = 1 }: { line: number; column?: number },
  artifact: Artifact,
  context: Context,
): Promise<string> {
  let shown = "";
  let last = 0;
  for await (const [number, whole] of linesOf(artifact, context)) {
    last = number;
    if (number < line) continue;
    const text = number === line ? whole.slice(column - 1) : whole;
    const next = `${number}: ${text}\n`;
    if (Buffer.byteLength(shown + next) <= ROOM) {
      shown += next;
    } else if (shown !== "") {
      return `${shown}[Continues at line ${number}.]`;
    } else {
      const part = clip(text, ROOM);
      return `${number}: ${part}\n[Continues at line ${number}, column ${column + part.length}.]`;
    }
  }
  return `${shown}[The output ends at line ${last}.]`;
}

async function search({ text }: { text: string }, artifact: Artifact, context: Context): Promise<string> {
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  let shown = "";
  let matches = 0;
  let left = 0;
  for await (const [number, line] of linesOf(artifact, context)) {
    const at = line.search(pattern);
    if (at < 0) continue;
    matches++;
    const from = Math.max(0, at - MATCH_CONTEXT);
    const next = `${number}:${from + 1}: ${line.slice(from, at + 2 * MATCH_CONTEXT).toWellFormed()}\n`;
    if (left === 0 && Buffer.byteLength(shown + next) <= ROOM) shown += next;
    else left++;
  }
  return `${shown}[${matches} matching lines${left > 0 ? `; the last ${left} are not shown` : ""}.]`;
}

/** The tools with which a model reaches the part of an output that it was not shown. */
export const OUTPUT_TOOLS = {
  read_output: {
    description: "Reads a stored tool output, from a line (and a column of it) on.",
    input: Read,
    run: read,
  },
  search_output: {
    description: "Finds the lines of a stored tool output that hold a text, in any letter case.",
    input: Search,
    run: search,
  },
};
