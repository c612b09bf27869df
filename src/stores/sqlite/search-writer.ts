import { setImmediate } from "node:timers/promises";
import type { Space } from "../../ports/memory.ts";
import type { ChunkToIndex, SourceToIndex } from "../../ports/search.ts";
import type { IndexRow } from "../vector-fit.ts";
import type { Sql } from "./connection.ts";
import { fieldValue } from "./search-filter.ts";

/** How long a transaction may keep the write lock and the event loop. */
const SLICE_MS = 10;
const DELETED_AT_ONCE = 32;

/** An index's terms and its vectors have tables of their own, so that it shares no statistics. */
export function indexRow(db: Sql, { tenant, name }: Space): IndexRow | undefined {
  const sql = "SELECT n, model, dimensions FROM search_indexes WHERE tenant = ? AND name = ?";
  return db.all(sql, tenant, name)[0] as IndexRow | undefined;
}

/** Inside a transaction. */
export function ensureIndex(db: Sql, index: Space): IndexRow {
  const found = indexRow(db, index);
  if (found) return found;
  const sql = "INSERT INTO search_indexes (tenant, name) VALUES (?, ?)";
  const n = Number(db.run(sql, index.tenant, index.name).lastInsertRowid);
  // The terms come folded and split, and this tokenizer leaves them as they are.
  db.run(`CREATE VIRTUAL TABLE search_terms_${n} USING fts5(terms, tokenize = ascii)`);
  return { n, model: null, dimensions: null };
}

/** Changes to one index's sources, in short transactions between which other work and other processes have a turn. */
export class SearchWriter {
  readonly #db: Sql;
  readonly #index: Space;
  #row: IndexRow = { n: 0, model: null, dimensions: null };

  constructor(db: Sql, index: Space) {
    this.#db = db;
    this.#index = index;
  }

  put(sources: readonly SourceToIndex[]): Promise<void> {
    return this.#inSlices(sources, (source) => this.#replace(source));
  }

  remove(names: readonly string[]): Promise<void> {
    return this.#inSlices(names, (name) => this.#remove(name));
  }

  /** `steps` yields wherever a transaction may end. Another process may then change anything. */
  async #inSlices<Item>(items: readonly Item[], steps: (item: Item) => Generator<void>): Promise<void> {
    const db = this.#db;
    const all = (function* (): Generator<void> {
      for (const item of items) yield* steps(item);
    })();
    for (let done = false; !done; await setImmediate()) {
      if (indexRow(db, this.#index)?.model) await db.loadVectors();
      db.transaction(false, () => {
        this.#row = ensureIndex(db, this.#index);
        const end = performance.now() + SLICE_MS;
        do done = all.next().done === true;
        while (!done && performance.now() < end);
      });
    }
  }

  *#replace({ source: name, version, note, metadata, chunks }: SourceToIndex): Generator<void> {
    const db = this.#db;
    const source = Number(
      db.value(
        `INSERT INTO search_sources (idx, name, metadata, note, writing) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET metadata = ?3, note = ?4, writing = ?5, version = NULL RETURNING n`,
        this.#row.n,
        name,
        JSON.stringify(metadata),
        note ?? null,
        version,
      ),
    );
    // Of two who write one source, the later goes on and the earlier stops.
    const isOurs = (): boolean =>
      db.value("SELECT writing FROM search_sources WHERE n = ?", source) === version;
    db.run("DELETE FROM search_fields WHERE source = ?", source);
    for (const [field, values] of Object.entries(metadata)) {
      for (const value of [values].flat())
        db.run(
          "INSERT OR IGNORE INTO search_fields VALUES (?, ?, ?, ?, ?)",
          this.#row.n,
          field,
          ...fieldValue(value),
          source,
        );
    }
    // What is gone goes first, so that old text is never found under new metadata.
    const wanted = new Set(chunks.map(({ digest }) => digest));
    const stored = db.all("SELECT id, digest FROM search_chunks WHERE source = ?", source);
    for (const { id } of stored.filter(({ digest }) => !wanted.has(String(digest)))) {
      this.#deleteChunk(Number(id));
      yield;
      if (!isOurs()) return;
    }
    for (const chunk of chunks) {
      this.#putChunk(source, chunk);
      yield;
      if (!isOurs()) return;
    }
    db.run("UPDATE search_sources SET version = writing WHERE n = ?", source);
  }

  *#remove(name: string): Generator<void> {
    const db = this.#db;
    const mark =
      "UPDATE search_sources SET version = NULL, writing = NULL WHERE idx = ? AND name = ? RETURNING n";
    const source = db.value(mark, this.#row.n, name);
    if (source === undefined) return;
    for (;;) {
      const chunks = db.all(`SELECT id FROM search_chunks WHERE source = ? LIMIT ${DELETED_AT_ONCE}`, source);
      for (const { id } of chunks) this.#deleteChunk(Number(id));
      if (chunks.length < DELETED_AT_ONCE) break;
      yield;
      if (db.value("SELECT writing FROM search_sources WHERE n = ?", source) !== null) return;
    }
    db.run("DELETE FROM search_fields WHERE source = ?", source);
    db.run("DELETE FROM search_sources WHERE n = ?", source);
    yield;
  }

  #putChunk(source: number, chunk: ChunkToIndex): void {
    const db = this.#db;
    const { n } = this.#row;
    const { digest, start, end, line, page = null, paragraph = null } = chunk;
    const place = [start, end, line, page, paragraph, source, digest];
    const moved = db.run(
      "UPDATE search_chunks SET start = ?, end = ?, line = ?, page = ?, paragraph = ? WHERE source = ? AND digest = ?",
      ...place,
    );
    if (moved.changes > 0) return;
    const { lastInsertRowid } = db.run(
      `INSERT INTO search_chunks (start, end, line, page, paragraph, source, digest, heading, text)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      ...place,
      chunk.heading,
      chunk.text,
    );
    const id = Number(lastInsertRowid);
    db.run("INSERT INTO search_unembedded VALUES (?, ?)", n, id);
    db.run(`INSERT INTO search_terms_${n} (rowid, terms) VALUES (CAST(? AS INTEGER), ?)`, id, chunk.terms);
  }

  #deleteChunk(id: number): void {
    const db = this.#db;
    const { n } = this.#row;
    db.run("DELETE FROM search_chunks WHERE id = ?", id);
    db.run(`DELETE FROM search_terms_${n} WHERE rowid = CAST(? AS INTEGER)`, id);
    if (db.run("DELETE FROM search_unembedded WHERE idx = ? AND chunk = ?", n, id).changes === 0)
      db.run(`DELETE FROM search_vectors_${n} WHERE rowid = CAST(? AS INTEGER)`, id);
  }
}
