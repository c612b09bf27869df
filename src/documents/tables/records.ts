import { Unreadable } from "../failure.ts";
import { ambiguityIn } from "../json-ambiguity.ts";
import type { Pace } from "../pace.ts";
import type { RowList } from "./table.ts";

const CUT_OFF = "the file seems to be cut off here";

function addRecord(list: RowList, line: number, json: string, isLast: boolean): void {
  let value: unknown;
  let problem: string | undefined;
  try {
    value = JSON.parse(json);
    problem = ambiguityIn(json);
  } catch (error) {
    problem = `it is not valid JSON (${isLast && !json.endsWith("}") ? CUT_OFF : (error as Error).message})`;
  }
  if (problem) list.refuse(line, problem);
  else if (typeof value !== "object" || value === null || Array.isArray(value))
    list.refuse(line, "it is not a JSON object");
  else list.add(line, value as Record<string, unknown>);
}

/** Reads one record from each line that is not blank. */
export async function parseJsonLines(text: string, list: RowList, pace: Pace): Promise<void> {
  if (/^\s*\{[ \t]*[\r\n]/.test(text))
    throw new Unreadable("it spreads an object over several lines; write one record a line, or an array");
  let line = 1;
  let counted = 0;
  for (const { 0: json, index } of text.matchAll(/\S[^\r\n]*/g)) {
    for (; counted < index; counted++) if (endsLine(text, counted)) line++;
    counted += json.length;
    addRecord(list, line, json.trimEnd(), counted === text.length);
    await pace();
  }
}

/** Parses each item by itself, so that it has a line and a bad one spoils no other. */
export async function parseJsonArray(text: string, list: RowList, pace: Pace): Promise<void> {
  let line = 1;
  let depth = 0;
  let quoted = false;
  let closed = false;
  let item: { at: number; line: number } | undefined;
  for (let at = 0; at < text.length; at++) {
    const char = text.charAt(at);
    if (endsLine(text, at)) {
      line++;
      // No string spans lines, so a missing quote is confined to its own.
      quoted = false;
    } else if (quoted) {
      if (char === "\\") at++;
      else if (char === '"') quoted = false;
    } else if (depth === 1 && (char === "," || char === "]")) {
      if (item) addRecord(list, item.line, text.slice(item.at, at), false);
      item = undefined;
      closed = char === "]";
      if (closed) depth = 0;
      await pace();
    } else if (char > " " && char !== "\ufeff") {
      if (closed)
        throw new Unreadable(`line ${line} comes after the end of its array; each record must be an object`);
      if (depth === 1) item ??= { at, line };
      if (char === '"') quoted = true;
      else if (char === "{" || char === "[") depth++;
      else if (depth > 1 && (char === "}" || char === "]")) depth--;
    }
  }
  if (closed) return;
  if (item && depth === 1) addRecord(list, item.line, text.slice(item.at).trimEnd(), true);
  if (item && depth > 1) list.refuse(item.line, "it is never closed, so nothing from here on can be read");
  else list.refuse(line, `the array is never closed; ${CUT_OFF}`);
}

function endsLine(text: string, at: number): boolean {
  return text[at] === "\n" || (text[at] === "\r" && text[at + 1] !== "\n");
}
