import { basename } from "node:path";
import { messageOf } from "../../core/error.ts";
import { decodeVerbatim, looksBinary, tidy } from "../../documents/encoding.ts";
import { Unreadable } from "../../documents/failure.ts";
import { ambiguityIn } from "../../documents/json-ambiguity.ts";
import { load } from "../../documents/load.ts";
import { digestOf } from "../../values/digest.ts";
import { oneLine } from "../../values/one-line.ts";
import type { SourceItem } from "../source.ts";
import { shortDigest } from "./row-ids.ts";

/** What a file's task is given: the value of a `.json` file, the text of a text file, or else its absolute path. */
export type FileInput = { name: string } & ({ data: unknown } | { text: string } | { path: string });

function parseJson(text: string): unknown {
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch (error) {
    throw new Unreadable(`it is not valid JSON (${oneLine(messageOf(error))})`);
  }
  const ambiguity = ambiguityIn(text);
  if (ambiguity) throw new Unreadable(ambiguity);
  return data;
}

/** A file as a task, whose id changes only with what the task would be given. Throws if it cannot be one. */
export async function itemOf(path: string, maxBytes: number): Promise<SourceItem> {
  const name = basename(path);
  const isJson = /\.json$/i.test(name);
  const { format: binary, bytes } = await load(path, undefined, (head) => ({
    // A PDF can be all ASCII.
    format: looksBinary(head) || head.toString("latin1", 0, 5) === "%PDF-",
    maxBytes,
  }));
  const item = (input: FileInput, content: string | Buffer): SourceItem => ({
    id: `${name}~${shortDigest(content)}`,
    input,
  });
  if (binary && isJson) throw new Unreadable("it is not JSON in UTF-8 or UTF-16");
  if (binary) return item({ name, path }, bytes);
  const { text, damaged } = decodeVerbatim(bytes);
  if (damaged) throw new Unreadable("it holds bytes that are not text in its encoding");
  if (!/\S/.test(text)) throw new Unreadable("it is empty");
  if (!isJson) {
    const lines = tidy(text);
    return item({ name, text: lines }, lines);
  }
  const data = parseJson(text);
  return item({ name, data }, digestOf(data));
}
