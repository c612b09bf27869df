import type { Space } from "../../ports/memory.ts";
import type {
  Counts,
  RankedChunk,
  SearchStore,
  Selection,
  SourceRecord,
  SourceToIndex,
  Terms,
  WholeSource,
} from "../../ports/search.ts";
import { present } from "../run-rows.ts";
import { assertFits } from "../vector-fit.ts";
import type { Parameter, Sql } from "./connection.ts";
import { allowedBy } from "./search-filter.ts";
import { ensureIndex, indexRow, SearchWriter } from "./search-writer.ts";

/** Vectors are kept in blocks, and each write walks the pages of one. */
const VECTORS_IN_BLOCK = 64;
const CHUNKS_OF_INDEX = "search_chunks WHERE source IN (SELECT n FROM search_sources WHERE idx = ?1)";

/** Each term is a quoted string, so none can be read as an operator. */
function expressionOf({ terms, prefixes }: Terms): string {
  return terms.map((term) => `"${term.replaceAll('"', '""')}"${prefixes ? "*" : ""}`).join(" OR ");
}

function bytesOf({ buffer, byteOffset, byteLength }: Float32Array): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

/** Search on FTS5 and sqlite-vec. */
export class SqliteSearch implements SearchStore {
  readonly #db: Sql;

  constructor(db: Sql) {
    this.#db = db;
  }

  async indexes(): ReturnType<SearchStore["indexes"]> {
    return this.#db.all("SELECT tenant, name, model FROM search_indexes ORDER BY n").map(present<Space>);
  }

  async whole(index: Space, name: string): Promise<WholeSource | undefined> {
    const db = this.#db;
    if (indexRow(db, index)?.model) await db.loadVectors();
    const { n = 0, dimensions = null } = indexRow(db, index) ?? {};
    const sql =
      "SELECT n AS id, version, note, metadata FROM search_sources WHERE idx = ? AND name = ? AND version IS NOT NULL";
    const [{ id, metadata, ...source } = {}] = db.all(sql, n, name);
    if (id === undefined) return undefined;
    const vector =
      dimensions === null ? "NULL" : `(SELECT vector FROM search_vectors_${n} WHERE rowid = c.id)`;
    const chunks = db
      .all(
        `SELECT digest, start, end, line, page, paragraph, heading, text, ${vector} AS vector,
           (SELECT terms FROM search_terms_${n} WHERE rowid = c.id) AS terms
         FROM search_chunks AS c WHERE source = ? ORDER BY start, id`,
        id,
      )
      .map(({ vector, ...chunk }) => ({
        ...chunk,
        vector: vector && new Float32Array(Uint8Array.from(vector as Uint8Array).buffer),
      }))
      .map(present<WholeSource["chunks"][number]>);
    return { ...present<WholeSource>(source), source: name, metadata: JSON.parse(String(metadata)), chunks };
  }

  async sources(index: Space, names?: readonly string[]): Promise<SourceRecord[]> {
    const n = indexRow(this.#db, index)?.n ?? 0;
    const all = "SELECT name AS source, version, note FROM search_sources WHERE idx = ?";
    const rows = names
      ? this.#db.all(`${all} AND name IN (SELECT value FROM json_each(?))`, n, JSON.stringify(names))
      : this.#db.all(all, n);
    return rows.map(present<SourceRecord>);
  }

  put(index: Space, sources: readonly SourceToIndex[]): Promise<void> {
    return new SearchWriter(this.#db, index).put(sources);
  }

  async remove(index: Space, sources: readonly string[]): Promise<void> {
    if (indexRow(this.#db, index)) await new SearchWriter(this.#db, index).remove(sources);
  }

  async clear(index: Space): Promise<void> {
    const db = this.#db;
    for (let row = indexRow(db, index); row; row = indexRow(db, index)) {
      const { n } = row;
      await this.remove(
        index,
        (await this.sources(index)).map(({ source }) => source),
      );
      db.transaction(false, () => {
        if (db.value("SELECT 1 FROM search_sources WHERE idx = ?", n)) return;
        db.run(`DROP TABLE IF EXISTS search_terms_${n}`);
        db.run(`DROP TABLE IF EXISTS search_vectors_${n}`);
        db.run("DELETE FROM search_indexes WHERE n = ?", n);
      });
    }
  }

  async match(index: Space, terms: Terms, selection: Selection): Promise<RankedChunk[]> {
    const row = indexRow(this.#db, index);
    if (!row) return [];
    const table = `search_terms_${row.n}`;
    const allowed = allowedBy(row.n, selection);
    // The plus keeps FTS5 from running the whole query once for each allowed chunk.
    return this.#chunks(
      `SELECT rowid AS id, -bm25(${table}) AS score FROM ${table}
       WHERE ${table} MATCH ? ${allowed ? `AND +rowid IN (${allowed.sql})` : ""}
       ORDER BY score DESC, id LIMIT CAST(? AS INTEGER)`,
      [expressionOf(terms), ...(allowed?.parameters ?? []), selection.limit],
    );
  }

  async count(index: Space, terms?: Terms): Promise<Counts> {
    const n = indexRow(this.#db, index)?.n;
    if (n === undefined) return { sources: 0, chunks: 0 };
    const [counts] = terms
      ? this.#db.all(
          `SELECT count(DISTINCT source) AS sources, count(*) AS chunks FROM search_chunks
           WHERE id IN (SELECT rowid FROM search_terms_${n}(?))`,
          expressionOf(terms),
        )
      : this.#db.all(
          `SELECT count(*) AS sources, (SELECT count(*) FROM ${CHUNKS_OF_INDEX}) AS chunks
           FROM search_sources WHERE idx = ?1`,
          n,
        );
    return { sources: Number(counts?.sources), chunks: Number(counts?.chunks) };
  }

  async model(index: Space): Promise<string | undefined> {
    return indexRow(this.#db, index)?.model ?? undefined;
  }

  async useModel(index: Space, model: string): Promise<void> {
    const db = this.#db;
    await db.loadVectors();
    db.transaction(false, () => {
      const { n, model: before, dimensions } = ensureIndex(db, index);
      if (before === model) return;
      db.run("UPDATE search_indexes SET model = ?, dimensions = NULL WHERE n = ?", model, n);
      if (dimensions === null) return;
      db.run(`DROP TABLE search_vectors_${n}`);
      db.run(`INSERT OR IGNORE INTO search_unembedded SELECT ?1, id FROM ${CHUNKS_OF_INDEX}`, n);
    });
  }

  async unembedded(index: Space, after: number, limit: number): ReturnType<SearchStore["unembedded"]> {
    return this.#db
      .all(
        `SELECT id, heading, text FROM search_unembedded JOIN search_chunks ON id = chunk
         WHERE idx = ? AND chunk > ? ORDER BY chunk LIMIT CAST(? AS INTEGER)`,
        indexRow(this.#db, index)?.n ?? 0,
        after,
        limit,
      )
      .map(present<{ id: number; heading: string; text: string }>);
  }

  async embed(index: Space, model: string, vectors: Parameters<SearchStore["embed"]>[2]): Promise<void> {
    const db = this.#db;
    const length = vectors[0]?.vector.length;
    if (length === undefined) return;
    await db.loadVectors();
    db.transaction(false, () => {
      const { n, dimensions } = assertFits(index, indexRow(db, index), model, length);
      if (dimensions === null) {
        db.run(`CREATE VIRTUAL TABLE search_vectors_${n}
          USING vec0(vector float[${length}] distance_metric=cosine, chunk_size=${VECTORS_IN_BLOCK})`);
        db.run("UPDATE search_indexes SET dimensions = ? WHERE n = ?", length, n);
      }
      for (const { id, vector } of vectors) {
        if (db.run("DELETE FROM search_unembedded WHERE idx = ? AND chunk = ?", n, id).changes === 0)
          continue;
        // A vector of zeros is like no other, and its distance, which is not a number, would spoil the order.
        if (vector.some(Boolean))
          db.run(
            `INSERT INTO search_vectors_${n} (rowid, vector) VALUES (CAST(? AS INTEGER), ?)`,
            id,
            bytesOf(vector),
          );
      }
    });
  }

  async nearest(
    index: Space,
    model: string,
    vector: Float32Array,
    selection: Selection,
  ): Promise<RankedChunk[]> {
    await this.#db.loadVectors();
    const { n, dimensions } = assertFits(index, indexRow(this.#db, index), model, vector.length);
    if (dimensions === null || !vector.some(Boolean)) return [];
    const allowed = allowedBy(n, selection);
    return this.#chunks(
      `SELECT rowid AS id, 1 - distance AS score FROM search_vectors_${n}
       WHERE vector MATCH ? AND k = CAST(? AS INTEGER) ${allowed ? `AND rowid IN (${allowed.sql})` : ""}`,
      [bytesOf(vector), selection.limit, ...(allowed?.parameters ?? [])],
    );
  }

  /** The chunks that a query of ids and scores names. */
  #chunks(ranking: string, parameters: Parameter[]): RankedChunk[] {
    const sql = `WITH best AS MATERIALIZED (${ranking})
      SELECT id, name AS source, heading, text, start, end, line, page, paragraph, metadata, score
      FROM best CROSS JOIN search_chunks USING (id) CROSS JOIN search_sources ON n = search_chunks.source
      ORDER BY score DESC, name, start`;
    return this.#db
      .all(sql, ...parameters)
      .map((row) => ({ ...present<RankedChunk>(row), metadata: JSON.parse(String(row.metadata)) }));
  }
}
