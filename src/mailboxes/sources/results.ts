import { type FileHandle, mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import { KeelsonError, messageOf } from "../../core/error.ts";
import { encodeAs, escapeFor } from "../../documents/encode.ts";
import {
  type Dialect,
  type Extent,
  RowStream,
  readRange,
  type StreamedRow,
  sniff,
} from "../../documents/tables/stream.ts";
import { BOM, type Cell, csvLine } from "../../documents/tables/write.ts";
import { encode } from "../../values/encode.ts";
import type { ItemResult } from "../source.ts";
import { plainCell, shortDigest } from "./row-ids.ts";
import { stampOf } from "./stamp.ts";
import { Tally } from "./tally.ts";

const TIMES = ["queuedAt", "claimedAt", "reportedAt", "verifiedAt"] as const;
/** The last is never empty, so a row that was cut short anywhere shows it. */
const COLUMNS = ["id", "status", "reason", "output", "run", "worker", ...TIMES, "attempts"] as const;
const HEADER = Buffer.from(BOM + csvLine(COLUMNS));
/** Excel spills a cell of more than 32,767 characters into the rows below. */
const CELL_CHARACTERS = 32_000;
const SCAN_ROWS = 500;

type Form = Pick<Dialect, "columns" | "delimiter" | "encoding">;
type Cells = Readonly<Record<string, Cell>>;

const OWN_FORM: Form = { columns: COLUMNS, encoding: "utf-8" };

function cellsOf(result: ItemResult, { encoding }: Form): Cells {
  const cell = (text: string | undefined): string | undefined => {
    if (text === undefined) return undefined;
    const spelled = escapeFor(text.slice(0, CELL_CHARACTERS + 1), encoding);
    return spelled.length > CELL_CHARACTERS
      ? `${spelled.slice(0, CELL_CHARACTERS).toWellFormed()}…`
      : spelled;
  };
  const { id, status, reason, output, run, worker, attempts } = result;
  const json = (): string | undefined => (output === undefined ? undefined : JSON.stringify(encode(output)));
  return {
    id: cell(id),
    status,
    reason: cell(reason),
    output: typeof output === "number" ? output : cell(typeof output === "string" ? output : json()),
    run: cell(run),
    worker: cell(worker),
    ...Object.fromEntries(
      TIMES.map((name) => [
        name,
        result[name] === undefined ? undefined : new Date(result[name]).toISOString(),
      ]),
    ),
    attempts,
  };
}

/** The same for a result and for its row, even after a spreadsheet has saved it. */
function keyOf(cells: Cells, { columns }: Form): string {
  // A task may wait for one thing and then another, while the reason of a bad row moves with its line.
  const names = ["id", "status", "run", "attempts", ...(cells.status === "waiting" ? ["reason"] : [])];
  const texts = names.map((name) => (columns.includes(name) ? String(cells[name] ?? "") : ""));
  return shortDigest(JSON.stringify(texts.map((text) => plainCell(text.replace(/^'+/, "")))));
}

async function syncFolder(folder: string): Promise<void> {
  // Windows cannot open a folder, and does not need to.
  if (process.platform === "win32") return;
  const handle = await open(folder);
  await handle.sync().finally(() => handle.close());
}

/** Appends results to a CSV file, each once. It reads the file through whenever someone else has written it. */
export class ResultsFile {
  #known: { stamp: string; form: Form; rows: Tally } | undefined;

  async append(path: string, results: readonly ItemResult[]): Promise<void> {
    if (results.length === 0) return;
    try {
      await mkdir(dirname(path), { recursive: true });
      const file = await open(path, "a+");
      await this.#append(path, file, results).finally(() => file.close());
    } catch (error) {
      this.#forget();
      const message = `Cannot write the results to ${path}: ${messageOf(error)}.`;
      throw new KeelsonError("invalid_option", message, { cause: error });
    }
  }

  async #append(path: string, file: FileHandle, results: readonly ItemResult[]): Promise<void> {
    const stats = await file.stat();
    if (this.#known?.stamp !== stampOf(stats)) {
      this.#forget();
      this.#known = { stamp: "", form: OWN_FORM, rows: await Tally.open() };
      this.#known.form = await takeStock(path, { file, end: stats.size, final: false }, this.#known.rows);
    }
    const { form, rows } = this.#known;
    const lines = results
      .map((result) => cellsOf(result, form))
      .filter((cells) => rows.add(keyOf(cells, form)) === 1)
      .map((cells) =>
        csvLine(
          form.columns.map((name) => (Object.hasOwn(cells, name) ? cells[name] : undefined)),
          form.delimiter,
        ),
      );
    await file.appendFile(encodeAs(lines.join(""), form.encoding));
    await file.sync();
    this.#known.stamp = stampOf(await file.stat());
  }

  #forget(): void {
    this.#known?.rows.close();
    this.#known = undefined;
  }
}

async function* rowsOf(stream: RowStream, extent: Extent): AsyncGenerator<StreamedRow> {
  for (;;) {
    const window = await stream.next(extent, SCAN_ROWS);
    if (!window) return;
    yield* window;
  }
}

/** Counts the rows that are there, and leaves the file ready for the next. */
async function takeStock(path: string, extent: Extent, rows: Tally): Promise<Form> {
  const { file, end } = extent;
  const head = await readRange(file, 0, Math.min(end, HEADER.length));
  const torn = end < HEADER.length && head.equals(HEADER.subarray(0, end));
  const dialect = torn ? undefined : await sniff(path, { ...extent, final: true }, COLUMNS);
  if (!dialect) {
    await file.truncate(0);
    await file.appendFile(HEADER);
    await syncFolder(dirname(path));
    return OWN_FORM;
  }
  if (!["id", "status", "run"].every((name) => dialect.columns.includes(name)))
    throw new Error("it lacks the columns id, status and run, so it may be some other file; move it away");

  const stream = new RowStream(dialect);
  for await (const row of rowsOf(stream, extent)) if ("value" in row) rows.add(keyOf(row.value, dialect));
  const spell = (text: string): Buffer => encodeAs(text, dialect.encoding);
  const has = async (text: string, before: number): Promise<boolean> =>
    (await readRange(file, Math.max(0, before - spell(text).length), before)).equals(spell(text));

  // What is left is a row of ours that a crash cut short, or what a person saved with no line end or a stray quote.
  const start = stream.offset;
  const rest: StreamedRow[] = [];
  for await (const row of rowsOf(stream, { file, end, final: true })) rest.push(row);
  const whole = rest.flatMap((row) => ("value" in row ? [row.value] : []));
  const cutAtLastCell = rest.length === 1 && (await has(dialect.delimiter ?? ",", end));
  if (start > 0 && (await has('"', start + spell('"').length)) && (whole.length === 0 || cutAtLastCell)) {
    await file.truncate(start);
    return dialect;
  }
  for (const cells of whole) rows.add(keyOf(cells, dialect));
  if (!(await has("\n", end))) await file.appendFile(spell((await has("\r", end)) ? "\n" : "\r\n"));
  return dialect;
}
