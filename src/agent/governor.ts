import type { Context } from "../graph/context.ts";
import type { Artifact, Content } from "../values/artifact.ts";

/** The most bytes of one tool result that a model is shown at a time. */
export const SHOWN_BYTES = 4000;
const NOTICE_BYTES = 400;

function contentOf(output: unknown): [Content, string?] {
  if (typeof output === "string" || output instanceof Uint8Array || Symbol.asyncIterator in Object(output))
    return [output as Content];
  const plain = (_: string, value: unknown): unknown => {
    if (value instanceof Map || value instanceof Set) return [...value];
    return typeof value === "bigint" ? String(value) : value;
  };
  return [JSON.stringify(output ?? null, plain, 1), "application/json"];
}

/** Stores a tool's output whole. */
export function storeOutput(output: unknown, context: Context): Promise<Artifact> {
  return context.store(...contentOf(output));
}

/** The text of some bytes, less any character that a cut at either end has split. */
export function wholeCharacters(bytes: Uint8Array): string {
  let start = 0;
  while (start < 3 && ((bytes[start] ?? 0) & 0xc0) === 0x80) start++;
  return new TextDecoder().decode(bytes.subarray(start), { stream: true });
}

/** Text cut to a number of bytes, between characters. */
export function clip(text: string, bytes: number): string {
  return wholeCharacters(Buffer.from(text.slice(0, bytes)).subarray(0, bytes));
}

/** What a model sees of an output: all of a small one, and the two ends of a large one. */
export async function excerptOf(artifact: Artifact, handle: string, context: Context): Promise<string> {
  const room = SHOWN_BYTES - NOTICE_BYTES;
  const cut = artifact.truncated ? "\n[The rest was not stored: the budget for stored bytes ran out.]" : "";
  const part = async (offset: number, length: number): Promise<string> =>
    clip(wholeCharacters(await context.read(artifact, { offset, length })), length);
  if (artifact.bytes <= room) return (await part(0, room)) + cut;
  const [head, tail] = [room * 0.7, room * 0.3];
  const notice = `[${artifact.bytes - room} of ${artifact.bytes} bytes left out here. The whole output is stored as "${handle}": use search_output or read_output.]`;
  return `${await part(0, head)}\n${notice}\n${await part(artifact.bytes - tail, tail)}${cut}`;
}
