import { readFileSync, statSync } from "node:fs";
import { KeelsonError, messageOf } from "../core/error.ts";
import { ambiguityIn } from "../documents/json-ambiguity.ts";
import { MAX_VALUE_BYTES } from "../values/encode.ts";

/** Editors and shells on Windows save JSON with a byte-order mark, as UTF-16, or in a legacy encoding. */
function textOf(bytes: Buffer): string {
  if ((bytes[0] === 0xfe && bytes[1] === 0xff) || bytes[0] === 0)
    return new TextDecoder("utf-16be").decode(bytes);
  if ((bytes[0] === 0xff && bytes[1] === 0xfe) || bytes[1] === 0)
    return new TextDecoder("utf-16le").decode(bytes);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(
      "it is not UTF-8 or UTF-16 text, and other encodings cannot be told apart. Save it as UTF-8",
    );
  }
}

function readText(path: string): string {
  const stat = path === "-" ? undefined : statSync(path, { throwIfNoEntry: false });
  if (path !== "-" && !stat) throw new Error("there is no such file");
  if (stat?.isDirectory()) throw new Error("it is a folder");
  if (stat && stat.size > MAX_VALUE_BYTES)
    throw new Error(`it is larger than ${MAX_VALUE_BYTES / 2 ** 20} MiB`);
  return textOf(readFileSync(path === "-" ? 0 : path));
}

/** The text of a file that an option names, or of standard input for `-`. */
export function textOfFile(option: string, path: string): string {
  try {
    return readText(path);
  } catch (error) {
    throw new KeelsonError("invalid_input", `Cannot read ${path} for ${option}: ${messageOf(error)}.`);
  }
}

/** The value of an option that is JSON, `@FILE`, or `@-` for standard input. */
export function jsonArgument(option: string, argument: string): unknown {
  const path = argument.startsWith("@") ? argument.slice(1) : undefined;
  const text = path === undefined ? argument : textOfFile(option, path);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const remedy =
      path === undefined
        ? ` Text needs its own quotes, as in ${option} '"hello"', and a file is ${option} @FILE.`
        : "";
    throw new KeelsonError(
      "invalid_input",
      `${path ?? option} is not valid JSON: ${messageOf(error).replace(/\s+/g, " ")}.${remedy}`,
    );
  }
  const ambiguity = ambiguityIn(text);
  if (ambiguity) throw new KeelsonError("invalid_input", `In ${path ?? option}, ${ambiguity}.`);
  return value;
}
