import { inspect } from "node:util";

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const UNSAFE = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

/** Spells out the characters with which a document or a model could redraw the screen of a reviewer. */
export function inert(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(UNSAFE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function indent(text: string, by = "  "): string {
  return text.replace(/^(?=.)/gm, by);
}

/** A value for a person to read, whole. */
export function display(value: unknown): string {
  if (typeof value === "string") return value;
  return inspect(value, {
    depth: null,
    maxArrayLength: null,
    maxStringLength: null,
    breakLength: 100,
  });
}

/** JSON for programs. What JSON lacks becomes its nearest form: a map its pairs, bytes Base64, a big integer text. */
export function toJson(document: unknown): string {
  return JSON.stringify(
    document,
    function nearest(this: Record<string, unknown>, key: string, value: unknown): unknown {
      const raw = this[key];
      if (ArrayBuffer.isView(raw))
        return Buffer.from(raw.buffer, raw.byteOffset, raw.byteLength).toString("base64");
      if (value instanceof ArrayBuffer) return Buffer.from(value).toString("base64");
      if (value instanceof Map || value instanceof Set) return [...value];
      if (value instanceof Error)
        return { ...value, name: value.name, message: value.message, cause: value.cause };
      return typeof value === "bigint" || value instanceof RegExp ? String(value) : value;
    },
    2,
  );
}

export function table(rows: string[][]): string {
  const widths =
    rows[0]?.map((_, column) => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0)) ??
    [];
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

/** The two streams. With `--json`, stdout carries one document, and whatever user code prints goes to stderr. */
export class Terminal {
  readonly json: boolean;
  readonly #stdout = process.stdout.write.bind(process.stdout);

  constructor(json: boolean) {
    this.json = json;
    if (json) this.takeStdout();
  }

  /** Sends all that user code prints to stderr, and gives the only way that is left to write to stdout. */
  takeStdout(): typeof process.stdout.write {
    process.stdout.write = process.stderr.write.bind(process.stderr) as typeof process.stdout.write;
    return this.#stdout;
  }

  /** The command's result, in the form that was asked for. */
  result(document: unknown, text: () => string): void {
    this.#stdout(`${this.json ? toJson(document) : inert(text())}\n`);
  }

  /** Text that belongs with the result when a person reads it. */
  say(text: string): void {
    process.stdout.write(`${inert(text)}\n`);
  }

  /** Text for a person, which is not the result. */
  note(text: string): void {
    process.stderr.write(`${inert(text)}\n`);
  }

  /** Resolves when all that was written has left the process. */
  async drained(): Promise<void> {
    await Promise.all(
      [this.#stdout, process.stderr.write.bind(process.stderr)].map(
        (write) => new Promise((done) => write("", done)),
      ),
    );
  }
}
