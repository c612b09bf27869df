import type { Stats } from "node:fs";
import { lstat, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { KeelsonError } from "../../core/error.ts";
import { reasonFor, systemCode } from "../../documents/failure.ts";
import { MIB } from "../../documents/limits.ts";
import { sha256 } from "../../values/digest.ts";
import type { ReadRequest, SourceItem, SourceWindow } from "../source.ts";
import { itemOf } from "./file-item.ts";
import { shortDigest } from "./row-ids.ts";
import { type Sighting, sight, stampOf } from "./stamp.ts";

const BUCKETS = 128;
/** How many files one read looks at: of those that are new, and of those that it knows. */
const LOOKS = 500;
const WINDOW_BYTES = 16 * MIB;
const OPEN_FILES = 16;
const RETRY_MS = 30_000;
const PASSING = /^(EBUSY|EMFILE|ENFILE|EIO|EAGAIN|ESTALE|ETIMEDOUT)$/;
const IGNORED = /^\.|^~\$|~$|\.(tmp|part|partial|crdownload|download)$|^(thumbs\.db|desktop\.ini)$/i;

export interface FolderSettings {
  readonly stillMs: number;
  readonly maxBytes: number;
}

/** For each bucket of names, a checksum of the files in it that have been given. */
type Cursor = Record<string, number>;

type Waiting = Sighting & { retryAt?: number };

interface Found {
  readonly stamp: string;
  readonly stats?: Stats;
  readonly problem?: string;
}

function toggle(sums: Cursor, name: string, stamp: string): void {
  const bucket = bucketOf(name);
  const sum = Number(BigInt(sums[bucket] ?? 0) ^ BigInt(`0x${sha256(`${name}/${stamp}`).slice(0, 13)}`));
  if (sum === 0) delete sums[bucket];
  else sums[bucket] = sum;
}

function bucketOf(name: string): number {
  return Number.parseInt(sha256(name).slice(0, 4), 16) % BUCKETS;
}

function take<Item>(items: Iterator<Item>, most: number): Item[] {
  const taken: Item[] = [];
  while (taken.length < most) {
    const next = items.next();
    if (next.done) break;
    taken.push(next.value);
  }
  return taken;
}

/** What is under a name now. Nothing if it is gone, or is a folder. */
async function find(folder: string, name: string): Promise<Found | undefined> {
  try {
    const stats = await lstat(join(folder, name));
    if (stats.isDirectory()) return undefined;
    const problem = stats.isSymbolicLink() ? "it is a link; put the file itself in the folder" : undefined;
    return { stamp: stampOf(stats), stats, problem };
  } catch (error) {
    if (systemCode(error) !== "ENOENT") return { stamp: "", problem: reasonFor(error) };
    return name.includes("\ufffd") ? { stamp: "", problem: "its name is not UTF-8; rename it" } : undefined;
  }
}

/**
 * Follows one folder. It knows each file's stamp in memory, while the cursor has only checksums of them. A reader
 * that meets a cursor not its own looks at every file, and offers again those of each bucket that differs.
 */
export class FolderReader {
  readonly #settings: FolderSettings;
  #listed: (Sighting & { still: boolean }) | undefined;
  /** Every name is in one of these three. */
  readonly #unseen = new Set<string>();
  readonly #waiting = new Map<string, Waiting>();
  readonly #given = new Map<string, string>();
  #sweep: Iterator<string> = this.#given.keys();
  #sums: Cursor = {};
  #surveying = false;

  constructor(settings: FolderSettings) {
    this.#settings = settings;
  }

  async read(folder: string, results: string | undefined, request: ReadRequest): Promise<SourceWindow> {
    const { now, limit } = request;
    const cursor = (request.cursor ?? {}) as Cursor;
    if (JSON.stringify(cursor) !== JSON.stringify(this.#sums) && !this.#surveying) {
      for (const name of this.#given.keys()) this.#unseen.add(name);
      this.#given.clear();
      this.#sums = {};
      this.#surveying = true;
    }
    await this.#list(folder, results, now).catch((error: unknown): never => {
      const reason = systemCode(error) === "ENOTDIR" ? "it is not a folder" : reasonFor(error);
      throw new KeelsonError("invalid_input", `Cannot read tasks from ${folder}: ${reason}.`, {
        cause: error,
      });
    });
    const names = [...take(this.#unseen.values(), LOOKS), ...this.#nextToSweep()];
    await Promise.all(names.map(async (name) => this.#note(name, await find(folder, name), now)));
    if (this.#surveying) {
      if (this.#unseen.size > 0) return { items: [], cursor, nextAt: now };
      this.#adopt(cursor);
    }

    const due: [string, Waiting][] = [];
    let nextAt = this.#unseen.size > 0 ? now : now + 1000;
    for (const [name, waiting] of this.#waiting) {
      waiting.since = Math.min(waiting.since, now);
      const dueAt = Math.max(waiting.since + this.#settings.stillMs, waiting.retryAt ?? -Infinity);
      nextAt = Math.min(nextAt, Math.max(dueAt, now));
      if (dueAt <= now && due.push([name, waiting]) >= limit) break;
    }
    const items: SourceItem[] = [];
    for (let bytes = 0; due.length > 0 && bytes < WINDOW_BYTES; ) {
      const group = due
        .splice(0, OPEN_FILES)
        .map(([name, waiting]) => this.#take(folder, name, waiting, now));
      for (const taken of await Promise.all(group)) {
        if (taken) items.push(taken.item);
        bytes += taken?.bytes ?? 0;
      }
    }
    return { items, cursor: { ...this.#sums }, nextAt };
  }

  /** Reads a file that has waited long enough, unless it has changed since or does so meanwhile. */
  async #take(
    folder: string,
    name: string,
    waiting: Waiting,
    now: number,
  ): Promise<{ item: SourceItem; bytes: number } | undefined> {
    const found = await find(folder, name);
    const read = found?.stamp === waiting.stamp ? await this.#item(folder, name, found) : undefined;
    const after = read ? await find(folder, name) : found;
    if (!read || after?.stamp !== waiting.stamp) {
      this.#note(name, after, now);
      return undefined;
    }
    if (read.passing) waiting.retryAt = now + RETRY_MS;
    else this.#give(name, waiting.stamp);
    return { item: read.item, bytes: after.stats?.size ?? 0 };
  }

  /** Lists the folder when it has changed, and once more when it is still, for a change in the same tick. */
  async #list(folder: string, results: string | undefined, now: number): Promise<void> {
    const last = this.#listed;
    const seen = sight(stampOf(await stat(folder)), last, now);
    const still = now - seen.since >= Math.max(this.#settings.stillMs, 1);
    if (last?.stamp === seen.stamp && last.still === still) return;
    for (const name of (await readdir(folder)).sort()) {
      if (this.#given.has(name) || this.#waiting.has(name) || IGNORED.test(name)) continue;
      if (join(folder, name) !== results) this.#unseen.add(name);
    }
    this.#listed = { ...seen, still };
  }

  /** Writing to a file leaves its folder's stamp alone, so known files are looked at in turn. */
  #nextToSweep(): string[] {
    const names = take(this.#sweep, LOOKS);
    if (names.length === LOOKS) return names;
    this.#sweep = this.#given.keys();
    return [...new Set([...names, ...take(this.#sweep, LOOKS - names.length)])];
  }

  #note(name: string, found: Found | undefined, now: number): void {
    this.#unseen.delete(name);
    const given = this.#given.get(name);
    if (given !== undefined) {
      if (given === found?.stamp) return;
      toggle(this.#sums, name, given);
      this.#given.delete(name);
    }
    if (found) this.#waiting.set(name, sight(found.stamp, this.#waiting.get(name), now));
    else this.#waiting.delete(name);
  }

  #give(name: string, stamp: string): void {
    this.#waiting.delete(name);
    this.#given.set(name, stamp);
    toggle(this.#sums, name, stamp);
  }

  #adopt(cursor: Cursor): void {
    const present: Cursor = {};
    for (const [name, { stamp }] of this.#waiting) toggle(present, name, stamp);
    for (const [name, { stamp }] of this.#waiting) {
      const bucket = bucketOf(name);
      if (present[bucket] !== cursor[bucket]) continue;
      this.#waiting.delete(name);
      this.#given.set(name, stamp);
      this.#sums[bucket] = cursor[bucket] ?? 0;
    }
    this.#surveying = false;
  }

  async #item(folder: string, name: string, found: Found): Promise<{ item: SourceItem; passing?: boolean }> {
    const setAside = (reason: string): SourceItem => ({
      id: `${name}~bad~${shortDigest(`${found.stats?.size} ${reason}`)}`,
      problem: `${name}: ${reason}`,
    });
    if (found.problem) return { item: setAside(found.problem) };
    try {
      return { item: await itemOf(join(folder, name), this.#settings.maxBytes) };
    } catch (error) {
      return { item: setAside(reasonFor(error)), passing: PASSING.test(systemCode(error) ?? "") };
    }
  }
}
