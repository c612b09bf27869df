import { randomBytes } from "node:crypto";
import { createReadStream, createWriteStream, existsSync, realpathSync } from "node:fs";
import { rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve, sep } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { excerptWith } from "../agent/governor/excerpt.ts";
import { OUTPUT_TOOLS, selectFrom } from "../agent/governor/output-tools.ts";
import type { Sized, Subject } from "../agent/governor/subject.ts";
import { KeelsonError, messageOf } from "../core/error.ts";
import type { ByteRange } from "../values/artifact.ts";
import { hinting } from "./hints.ts";
import type { Invocation } from "./invocation.ts";

const MIN_BYTES = 1024;
/** What must be left for the output, once a notice has named its file. */
const MIN_ROOM_BYTES = 512;

export interface GovernFlags {
  lines?: [first: number, last: number];
  column?: number;
  search?: string;
  from?: number;
  select?: string;
  maxBytes: number;
}

function refuse(message: string): never {
  throw new KeelsonError("invalid_option", message);
}

function check({ lines, column, search, from, select, maxBytes }: GovernFlags): void {
  if ([lines, search, select].filter((flag) => flag !== undefined).length > 1)
    refuse("Give only one of --lines, --search and --select.");
  if (search === "" || select === "") refuse("--search and --select need a text that is not empty.");
  if (column !== undefined && !lines) refuse("--column goes with --lines.");
  if (from !== undefined && search === undefined) refuse("--from goes with --search.");
  if (maxBytes < MIN_BYTES) refuse(`--max-bytes must be at least ${MIN_BYTES}.`);
}

/** The file that holds the output. A pipe can be read only once, so it is copied like standard input. */
async function fileFor(given: string | undefined): Promise<{ path: string; copied: boolean }> {
  if (given !== undefined) {
    const found = await stat(given).catch((error: unknown) => {
      throw new KeelsonError("not_found", `${given} cannot be read: ${messageOf(error)}`);
    });
    if (found.isFile()) return { path: resolve(given), copied: false };
    if (found.isDirectory()) refuse(`${given} is a folder. Name a file.`);
  } else if (process.stdin.isTTY) {
    refuse("Name a file, or pipe output in, as in: make 2>&1 | keelson govern");
  }
  const path = resolve(
    process.env.KEELSON_SCRATCH || tmpdir(),
    `output-${randomBytes(6).toString("hex")}.txt`,
  );
  const source = given === undefined ? process.stdin : createReadStream(given);
  await pipeline(source, createWriteStream(path, { flags: "wx", mode: 0o600 })).catch((error: unknown) => {
    throw new Error(`The output could not be stored in ${path}: ${messageOf(error)}`);
  });
  return { path, copied: true };
}

async function readRange(
  path: string,
  bytes: number,
  { offset = 0, length = bytes }: ByteRange = {},
): Promise<Buffer> {
  const end = Math.min(bytes, offset + length) - 1;
  return end < offset ? Buffer.alloc(0) : buffer(createReadStream(path, { start: offset, end }));
}

/** How to read on, and how to keep the file. A report can name only what is in the scratch folder. */
function adviceOn(path: string): string {
  const given = process.env.KEELSON_SCRATCH;
  const scratch = given && existsSync(given) ? join(realpathSync(given), sep) : undefined;
  const real = realpathSync(path);
  const keep =
    scratch && real.startsWith(scratch)
      ? `name ${JSON.stringify(real.slice(scratch.length))}`
      : "a worker puts it in $KEELSON_SCRATCH and names it";
  return (
    `[Read on: ${hinting(undefined)("govern", path)} with --lines A-B, --search TEXT or --select JSONPATH; ` +
    `--max-bytes N shows more. To keep it as an artifact, ${keep} in the report's "files".]\n`
  );
}

async function answer(flags: GovernFlags, subject: Subject<Sized>): Promise<string | undefined> {
  const { lines, column, search, from, select } = flags;
  if (lines)
    return OUTPUT_TOOLS.read_output.run({ line: lines[0], lines: lines[1] - lines[0] + 1, column }, subject);
  if (search !== undefined) return OUTPUT_TOOLS.search_output.run({ text: search, fromLine: from }, subject);
  if (select === undefined) return undefined;
  const selected = await selectFrom(select, subject, { search: "--search", read: "--lines" });
  if ("problem" in selected) throw new KeelsonError("invalid_input", selected.problem);
  return selected.shown;
}

export async function govern({ terminal }: Invocation, file: string, flags: GovernFlags): Promise<number> {
  check(flags);
  const { maxBytes } = flags;
  const { path, copied } = await fileFor(file === "" || file === "-" ? undefined : file);
  const { size: bytes } = await stat(path);
  const advice = adviceOn(path);
  const adviceBytes = Buffer.byteLength(advice);
  if (maxBytes - adviceBytes < MIN_ROOM_BYTES)
    refuse(`With a path as long as ${path}, --max-bytes must be at least ${adviceBytes + MIN_ROOM_BYTES}.`);
  const subject: Subject<Sized> = {
    artifact: { bytes, truncated: false },
    // One byte is for the newline that ends the output.
    maxBytes: maxBytes - 1,
    context: { read: (_, range) => readRange(path, bytes, range) },
  };

  let whole = false;
  let shown = await answer(
    flags,
    copied ? { ...subject, maxBytes: subject.maxBytes - adviceBytes } : subject,
  );
  if (shown === undefined) {
    whole = true;
    const notice = (facts: string): string => {
      whole = false;
      return `[${facts}.]\n${advice}`;
    };
    shown = await excerptWith(subject, { notice, moreBytes: adviceBytes });
  } else if (copied) {
    shown = advice + shown;
  }
  // No notice names the copy of an output that is shown whole, so no one could ever remove it.
  const spent = whole && copied;
  if (spent) await rm(path);

  if (terminal.json || process.stdout.isTTY)
    terminal.result({ file: spent ? null : path, bytes, whole, shown }, () => shown);
  // Spelling control characters out, as is done for a screen, would break the bound.
  else process.stdout.write(whole || shown.endsWith("\n") ? shown : `${shown}\n`);
  return 0;
}
