import type { Stats } from "node:fs";
import { open, stat } from "node:fs/promises";
import { KeelsonError } from "../../core/error.ts";
import { reasonFor, Unreadable } from "../../documents/failure.ts";
import { NOT_A_FILE } from "../../documents/folder.ts";
import { cellTypesOf } from "../../documents/tables/cell-types.ts";
import type { DecimalMark } from "../../documents/tables/numbers.ts";
import { type Extent, sniff } from "../../documents/tables/stream.ts";
import type { ReadRequest, SourceItem, SourceWindow } from "../source.ts";
import { Pass, type Rules, sampleOf, signatureOf } from "./csv-pass.ts";
import { type Sighting, sight, stampOf } from "./stamp.ts";

const RECOUNT_WINDOWS = 8;
const RECOUNT_ROWS = 500;

export interface CsvSettings {
  readonly id: string | undefined;
  readonly decimal: DecimalMark | undefined;
  readonly stillMs: number;
}

type Cursor = Sighting & {
  /** Rows before it have been given, if the file still begins as `mark` says. */
  offset: number;
  mark: string;
  /** A row before `offset` may have been unfinished. */
  guessed: boolean;
  /** The columns that ids are made from. The first task fixes them, since other ids would run every row again. */
  naming: string[] | null;
  /** Every row has been given, and the file was still. */
  finished: boolean;
};

const TOP = { offset: 0, mark: "", guessed: false, finished: false };

function grew(before: Stats, after: Stats): boolean {
  return after.ino === before.ino && after.size > before.size;
}

/**
 * Follows one CSV file. The cursor is the truth; the pass is a cache of what lies before it, and is rebuilt over
 * some reads when it is missing or elsewhere. If that part of the file has changed, all is offered again.
 */
export class CsvReader {
  readonly #settings: CsvSettings;
  #pass: Pass | undefined;
  /** The file as it was when the pass last had its rules. */
  #known: { stats: Stats; final: boolean } | undefined;

  constructor(settings: CsvSettings) {
    this.#settings = settings;
  }

  async read(path: string, request: ReadRequest): Promise<SourceWindow> {
    try {
      return await this.#read(path, request);
    } catch (error) {
      this.#forget();
      if (error instanceof KeelsonError) throw error;
      const message = `Cannot read tasks from ${path}: ${reasonFor(error)}.`;
      throw new KeelsonError("invalid_input", message, { cause: error });
    }
  }

  async #read(path: string, request: ReadRequest): Promise<SourceWindow> {
    const { now } = request;
    const given = request.cursor as Cursor | undefined;
    const stats = await stat(path);
    if (!stats.isFile()) throw new Unreadable(stats.isDirectory() ? "it is a folder" : NOT_A_FILE);
    const stamp = stampOf(stats);
    if (given?.finished && given.stamp === stamp) return { items: [], cursor: given };

    const before: Cursor = { ...TOP, naming: null, ...given, ...sight(stamp, given, now), finished: false };
    if (given?.guessed && given.stamp !== stamp) Object.assign(before, TOP);
    const stillAt = before.since + this.#settings.stillMs;
    const file = await open(path);
    try {
      const cursor = { ...before };
      const extent = { file, end: stats.size, final: now >= stillAt };
      const items = await this.#window(path, stats, extent, cursor, request);
      const after = await file.stat();
      if (stampOf(after) !== stamp && !grew(stats, after)) {
        // It was saved during the read, so the window may be half of each version.
        this.#forget();
        return { items: [], cursor: before, nextAt: now };
      }
      if (items) return { items, cursor, nextAt: now };
      if (extent.final) return { items: [], cursor: { ...cursor, finished: true } };
      return { items: [], cursor, nextAt: Math.min(stillAt, now + 1000) };
    } finally {
      await file.close();
    }
  }

  /** Moves `cursor` on. No items means that there is more to do at once, and nothing that there is not. */
  async #window(
    path: string,
    stats: Stats,
    extent: Extent,
    cursor: Cursor,
    request: ReadRequest,
  ): Promise<SourceItem[] | undefined> {
    let pass = this.#pass;
    const known = this.#known;
    // Looking again once it is still catches a write in the same tick of the file system's clock.
    if (!pass || !known || stampOf(known.stats) !== cursor.stamp || known.final !== extent.final) {
      const rules = await this.#rules(path, extent, cursor, request.schema).catch((error: unknown) => {
        if (extent.final || !(error instanceof Unreadable)) throw error;
        return undefined;
      });
      if (!rules) return undefined;
      if (pass && known && signatureOf(pass.rules) === signatureOf(rules))
        pass.doubt(rules, grew(known.stats, stats));
      else pass = this.#begin(rules);
      this.#known = { stats, final: extent.final };
    }

    const checked = await pass.check(extent);
    if (checked === "unfinished") return [];
    if (checked === "changed" && pass.mark() === cursor.mark) Object.assign(cursor, TOP);
    if (checked === "changed" || pass.stream.offset > cursor.offset) pass = this.#begin(pass.rules);
    const behind = { file: extent.file, end: Math.min(cursor.offset, extent.end), final: true };
    for (let windows = 0; await pass.next(behind, RECOUNT_ROWS); )
      if (++windows === RECOUNT_WINDOWS) return [];
    if (cursor.offset > 0 && pass.mark() !== cursor.mark) {
      Object.assign(cursor, TOP);
      pass = this.#begin(pass.rules);
    }

    pass.stream.guessed = cursor.guessed;
    const items = await pass.next(extent, request.limit);
    if (items?.some((item) => "input" in item)) cursor.naming = pass.rules.naming;
    Object.assign(cursor, { offset: pass.stream.offset, mark: pass.mark(), guessed: pass.stream.guessed });
    return items;
  }

  async #rules(
    path: string,
    extent: Extent,
    cursor: Cursor,
    schema: Record<string, unknown> = {},
  ): Promise<Rules | undefined> {
    const { id, decimal } = this.#settings;
    const idColumn = id ?? "id";
    const types = cellTypesOf(schema);
    const dialect = await sniff(path, extent, [...(cursor.naming ?? []), ...types.keys(), idColumn]);
    if (!dialect) return undefined;
    const { columns, headerLine } = dialect;
    const keyed = id !== undefined || (cursor.naming ?? columns).includes(idColumn);
    const naming = keyed ? [idColumn] : (cursor.naming ?? [...columns]);
    const needed = [...types].flatMap(([name, { required }]) => (required ? [name] : []));
    const missing = [...needed, ...naming].find((name) => !columns.includes(name));
    if (missing !== undefined) {
      const names = columns.map((name) => JSON.stringify(name)).join(", ");
      const why = cursor.naming?.includes(missing) ? ", by which its rows are known; put that back" : "";
      throw new Unreadable(
        `it has no column ${JSON.stringify(missing)}${why}. The header, on line ${headerLine}, has: ${names}`,
      );
    }
    const dropsId = schema.additionalProperties === false && !types.has(idColumn);
    return {
      dialect,
      types,
      decimal,
      sample: await sampleOf(dialect, extent),
      idColumn,
      keyed,
      naming,
      dropsId,
    };
  }

  #begin(rules: Rules): Pass {
    this.#forget();
    this.#pass = new Pass(rules);
    return this.#pass;
  }

  #forget(): void {
    this.#pass?.close();
    this.#pass = undefined;
  }
}
